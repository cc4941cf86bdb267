"""CSV that opens in a spreadsheet and reads back the same."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from qaknn.core.fix import Fix
from qaknn.core.scan import is_date
from qaknn.exchange.cells import FORMULA_STARTS

Cell = str | float | None

BOM = "\ufeff"  # without it Excel reads UTF-8 as a Windows code page
FIX_COLUMNS = (
    "point",
    "time",
    "wsta",
    "x",
    "y",
    "radius_m",
    "floor",
    "zone",
    "zone_probability",
    "status",
    "method",
    "dead_aps",
)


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


def fix_cells(fix: Fix) -> list[Cell]:
    """In the order of FIX_COLUMNS."""
    cells = {name: getattr(fix, name) for name in FIX_COLUMNS}
    cells["time"] = None if fix.time is None else time_cell(fix.time)
    cells["dead_aps"] = ", ".join(fix.dead_aps)
    return list(cells.values())
