"""What the text of one cell means."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from qaknn.core.fix import Fix
from qaknn.core.names import Floor, floor_named, plain
from qaknn.core.scan import WEAKEST_DBM, is_date

FORMULA_STARTS = ("=", "+", "-", "@")
NOT_ASKED = "not asked"  # in an AP's column, where an empty cell would mean not heard
LOUDEST_USUAL_DBM = -10
NO_STATES = {"unknown", "unavailable"}  # as Home Assistant writes "not heard"

_BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "not heard"}
_BLANKS |= NO_STATES
_LONGEST_BLANK = max(map(len, _BLANKS))
_INVISIBLE = str.maketrans(dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\x1a"))
_DECIMAL = re.compile(r"-?\d{1,20}\.\d+", re.ASCII)  # an hour of poses has a million, all unlike
_NUMBER = re.compile(r"'?([+-]?) ?((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?) ?([a-z]*)", re.ASCII)
# Thousands marks that cannot be decimal ones: 1 250, 1'250, 1,250.5, 1.250,5 and 1,250,000.
_GROUPED = re.compile(
    r"-?[1-9]\d{0,2}(?:([ '’])\d{3}(?:\1\d{3})*|([.,])\d{3}(?:(?:\2\d{3})+|(?=(?!\2)[.,]\d)))(?!\d)"
)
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


@lru_cache(maxsize=16384)
def tidy(cell: str) -> str:
    """The cell without stray spacing, or the apostrophe that keeps it text in a spreadsheet."""
    if _DECIMAL.fullmatch(cell):
        return cell
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())
    guarded = text.startswith("'") and text.lstrip("'").startswith(FORMULA_STARTS)
    return text[1:] if guarded else text


def is_blank(text: str) -> bool:
    return len(text) <= _LONGEST_BLANK and not text[-1:].isdigit() and plain(text) in _BLANKS


def is_not_asked(text: str) -> bool:
    return len(text) == len(NOT_ASKED) and plain(text) == NOT_ASKED


@lru_cache(maxsize=4096)
def number(text: str, unit: str = "") -> float:
    """The number in a cell, which may end in `unit`. NaN if there is none."""
    if _DECIMAL.fullmatch(text):
        return float(text)
    text = plain(text)
    if grouped := _GROUPED.match(text):
        text = grouped[0].replace(grouped[1] or grouped[2], "") + text[grouped.end() :]
    match = _NUMBER.fullmatch(text)
    if not match or match[3] not in ("", unit):
        return math.nan
    value = float(match[1] + match[2].replace(",", "."))
    return value if math.isfinite(value) else math.nan


def is_level(value: Any) -> Any:
    """Whether a number, or each of an array, is like a level in dBm."""
    return (value >= WEAKEST_DBM) & (value <= LOUDEST_USUAL_DBM)


def floor(text: str) -> Floor:
    return None if is_blank(text) else floor_named(text)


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


def fix_cells(fix: Fix, columns: Sequence[str] = FIX_COLUMNS) -> list[Cell]:
    cells = {name: getattr(fix, name) for name in columns}
    cells["time"] = None if fix.time is None else time_cell(fix.time)
    cells["dead_aps"] = ", ".join(fix.dead_aps)
    return list(cells.values())
