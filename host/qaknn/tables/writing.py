"""CSV that opens in a spreadsheet and reads back the same."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from qaknn.tables.cells import FORMULA_STARTS

Cell = str | float | None

BOM = "\ufeff"  # without it Excel reads UTF-8 as a Windows code page
_EARLIEST_DATE_S = 1e9  # smaller times count from the start of a recording, not from 1970


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_written, row) for row in rows)
    return buffer.getvalue()


def _written(cell: Cell) -> str:
    if isinstance(cell, str):
        return "'" + cell if cell.lstrip("'").startswith(FORMULA_STARTS) else cell
    return "" if cell is None or math.isnan(cell) else f"{cell:.15g}"


def is_date(seconds: float) -> bool:
    return _EARLIEST_DATE_S < seconds < 100 * _EARLIEST_DATE_S


def time_cell(seconds: float) -> Cell:
    if not is_date(seconds):
        return seconds
    return datetime.fromtimestamp(round(seconds, 3), UTC).isoformat(timespec="milliseconds")
