"""CSV that opens in a spreadsheet and reads back the same."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from qaknn.core.scan import is_date
from qaknn.exchange.cells import FORMULA_STARTS

Cell = str | float | None

BOM = "\ufeff"  # without it Excel reads UTF-8 as a Windows code page


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_written, row) for row in rows)
    return buffer.getvalue()


def _written(cell: Cell) -> str:
    if isinstance(cell, str):
        return "'" + cell if cell.lstrip("'").startswith(FORMULA_STARTS) else cell
    return "" if cell is None or math.isnan(cell) else f"{cell:.15g}"


def time_cell(seconds: float) -> Cell:
    if not is_date(seconds):
        return seconds
    return datetime.fromtimestamp(round(seconds, 3), UTC).isoformat(timespec="milliseconds")
