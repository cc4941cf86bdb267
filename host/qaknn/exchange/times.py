"""A column of times, however a logger or a spreadsheet wrote them."""

import math
import re
from collections.abc import Callable
from datetime import UTC
from functools import partial

import numpy as np
from dateutil import parser

from qaknn.core.scan import Array
from qaknn.exchange import cells
from qaknn.exchange.headings import SECONDS_PER_UNIT
from qaknn.exchange.table import Table

_NUMERIC_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d\d(?:\d\d)?(?!\d)")
_NAMED_MONTH = re.compile(r"(?=.*\b\d{4}\b)(?=.*[a-z]{3})", re.IGNORECASE)
_DAY_S = 86_400
_SPREADSHEET_DAY_OF_1970 = 25_569


def read_times(table: Table, column: int) -> Array:
    """In seconds, with NaN where a cell is blank. A moment without a zone is taken as UTC."""
    meaning: Callable[[str], float] = partial(_seconds, day_first=_is_day_first(table, column))
    values = table.parse(column, meaning, "seconds, or a moment written as 2026-12-31 14:05:09")
    if (unit := table.headings[column].unit) in SECONDS_PER_UNIT:
        return values * SECONDS_PER_UNIT[unit]
    for per_second in (1e9, 1e6, 1e3):  # counted from 1970, its size gives a time's unit away
        if (values > 1e8 * per_second).any():
            return values / per_second
    if _are_spreadsheet_days(values):
        return ((values - _SPREADSHEET_DAY_OF_1970) * _DAY_S).round(3)
    return values


def _seconds(text: str, day_first: bool) -> float:
    plain = cells.seconds(text)
    if not math.isnan(plain) or not (_NUMERIC_DATE.match(text) or _NAMED_MONTH.match(text)):
        return plain
    try:
        moment = parser.parse(text, dayfirst=day_first)
    except (ValueError, OverflowError):
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _is_day_first(table: Table, column: int) -> bool:
    dates = [(row, _NUMERIC_DATE.match(text)) for row, text in enumerate(table.texts(column))]
    parts = [(row, int(date[1]), date[2], int(date[3])) for row, date in dates if date]
    if any(first > 12 or mark == "." for _, first, mark, _ in parts):
        return True
    unclear = [row for row, first, _, second in parts if first != second]
    if unclear and all(second <= 12 for *_, second in parts):
        raise table.error(
            unclear[0],
            column,
            "could have the day or the month first. Format the column as 2026-12-31 14:05:09, "
            f"or leave it out with --ignore {table.headings[column].text}.",
        )
    return False


def _are_spreadsheet_days(values: Array) -> bool:
    """Days since 1900 could pass for seconds, but no radio scans within 5 ms."""
    moments = np.unique(values[np.isfinite(values)])
    if len(moments) < 2 or not 36_500 < moments[0] < moments[-1] < 73_000:
        return False
    return bool(np.median(np.diff(moments)) < 0.005)
