"""A column of times, however a logger or a spreadsheet wrote them."""

import math
import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from dateutil import parser

from qaknn.core.errors import TableError
from qaknn.core.scan import DAY_S, Array
from qaknn.exchange import cells
from qaknn.exchange.headings import SECONDS_PER_UNIT
from qaknn.exchange.roles import column_option
from qaknn.exchange.table import Table

_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)\2\d\d(?:\d\d)?(?!\d)")
_YEAR_AT_EITHER_END = re.compile(r"(?<![\d-])\d\d-\d\d-\d\d(?![\d-])")
_WHOLE_DATE = re.compile(
    r"\d{4}([/.-])\d\d?\1\d|^\d{8}|(?=.*\b\d{4}\b)(?=.*[a-z]{3})|\d-[a-z]{3}-\d", re.I
)
_CLOCK = re.compile(r"(.*?)[ T_-]?(?<!\d)(\d{1,3}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?![\d:.,])(.*)")
_DIGITS_OF_A_MOMENT = re.compile(r"(20\d{6})[ T_-]?(\d\d)(\d\d)(\d\d)(\d{3})?")
_SPREADSHEET_DAY_OF_1970 = 25_569
_EPOCH_S = (1e9, 4e9)  # from 2001 to 2096
_ENOUGH_TO_TELL = 8


def read_times(table: Table, column: int) -> Array:
    """In seconds, with NaN where a cell is blank. A moment without an offset is taken as UTC."""
    title = table.headings[column]
    unit_s = SECONDS_PER_UNIT.get(title.unit)
    advice = f"Give the unit, as with {column_option(title, 'time:ms')} or time:s."
    mark = table.thousands_mark(column, None if unit_s is None else unit_s < 1, advice)
    day_first = _is_day_first(table, column)
    moments = set()

    def meaning(text: str) -> float:
        count = cells.number(text.replace(mark, ""), title.unit if unit_s else "s")
        if not (math.isnan(count) or _DIGITS_OF_A_MOMENT.fullmatch(text)):
            return count * (unit_s or 1)
        moments.add(text)
        return _moment(text, day_first)

    times = table.parse(column, meaning, "seconds, or a moment written as 2026-12-31 14:05:09")
    if all(map(cells.is_blank, moments)):
        return times if unit_s else _by_size(table, column, times)
    return _with_days(table, times) if np.nanmax(times) < DAY_S else times


def _by_size(table: Table, column: int, counts: Array) -> Array:
    """Counted from 1970 or 1900, its size gives a time's unit away."""
    for per_second in (1e9, 1e6, 1e3):
        fits = (counts > _EPOCH_S[0] * per_second) & (counts < _EPOCH_S[1] * per_second)
        if not fits.any():
            continue
        problem = "is not in the unit of the other times. Correct that cell, or empty it."
        table.refuse(np.isfinite(counts) & ~fits, column, problem)
        return counts / per_second
    if _are_clocks_without_colons(counts):
        title = table.headings[column]
        raise TableError(
            f"{table.path}: {title.text!r} looks like hours, minutes and seconds run together. "
            f"Write them as 13:10:05, or if they are seconds, add {column_option(title, 'time:s')}."
        )
    if _are_spreadsheet_days(counts):
        return ((counts - _SPREADSHEET_DAY_OF_1970) * DAY_S).round(3)
    return counts


def _with_days(table: Table, clock_s: Array) -> Array:
    """Times of day, on the days of a date column, or else running on past midnight."""
    column = table.find("date")
    if column is None:
        is_next_day = np.diff(clock_s, prepend=np.nan) < -0.9 * DAY_S
        return clock_s + DAY_S * np.cumsum(is_next_day)
    day_first = _is_day_first(table, column)
    days_s = table.parse(column, lambda text: _moment(text, day_first), "a date such as 2026-12-31")
    return days_s // DAY_S * DAY_S + clock_s


def _moment(text: str, day_first: bool) -> float:
    """The seconds are taken off and added again, so that a minute's scans share one parse."""
    if digits := _DIGITS_OF_A_MOMENT.fullmatch(text):
        text = "{} {}:{}:{}.{}".format(*digits.groups("0"))
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return _parsed(text, "", day_first)
    before, hours, minutes, seconds, after = clock.groups("")
    if not before and not after:  # alone, 12:30 may be minutes and seconds
        return int(hours) * 3600 + int(minutes) * 60 + cells.number(seconds)
    minute_s = _parsed(before, f" {hours}:{minutes} {after}", day_first)
    return round(minute_s + float(seconds.replace(",", ".") or 0), 6)


@lru_cache(maxsize=4096)
def _parsed(date: str, clock: str, day_first: bool) -> float:
    text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", date + clock)  # the parser would turn the sign round
    is_numeric = bool(_NUMERIC_DATE.search(text))
    if not (is_numeric or _WHOLE_DATE.search(text) or (clock and not date)):
        return math.nan
    try:
        moment = parser.parse(
            text,
            default=datetime(1970, 1, 1),
            dayfirst=day_first and is_numeric,
            tzinfos=lambda _, offset_s: offset_s,  # a name such as CST fits several zones
        )
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, ArithmeticError):
        return math.nan


def _is_day_first(table: Table, column: int) -> bool:
    title = table.headings[column]
    is_declared = title.unit in ("dmy", "mdy")
    options = f"{column_option(title, f'{title.role}:dmy')} or {title.role}:mdy"
    dates = {word: date for word in table.distinct(column) if (date := _NUMERIC_DATE.search(word))}
    short = [word for word in dates if _YEAR_AT_EITHER_END.search(word)]
    if short and not is_declared:
        problem = f"could have the year first or last. Write it as 2026-12-31, or say {options}."
        raise table.word_error(short[0], column, problem)
    day_first = [word for word, date in dates.items() if int(date[1]) > 12]
    month_first = [word for word, date in dates.items() if int(date[3]) > 12]
    unclear = [word for word, date in dates.items() if int(date[1]) != int(date[3])]
    is_day_first = title.unit == "dmy" if is_declared else bool(day_first)
    if contrary := month_first if is_day_first else day_first:
        problem = "has the day and the month the other way round. Write it as 2026-12-31 14:05:09."
        raise table.word_error(contrary[0], column, problem)
    if day_first or month_first or not unclear or is_declared:
        return is_day_first
    if dates[unclear[0]][2] == ".":
        return True
    problem = f"could have the day or the month first. Say which, with {options}."
    raise table.word_error(unclear[0], column, problem)


def _are_clocks_without_colons(values: Array) -> bool:
    """Such as 131005. Counts of seconds would not all miss the last 40 of each hundred."""
    moments = np.unique(values[np.isfinite(values)])
    if len(moments) < _ENOUGH_TO_TELL or not 10_000 <= moments[0] < moments[-1] < 240_000:
        return False
    is_valid = (moments % 100 < 60).all() and (moments // 100 % 100 < 60).all()
    return bool(is_valid and np.ptp(moments // 100) > 0)


def _are_spreadsheet_days(values: Array) -> bool:
    """Days since 1900 could pass for seconds, but no radio scans within 5 ms."""
    moments = np.unique(values[np.isfinite(values)])
    if len(moments) < 2 or not 36_500 < moments[0] < moments[-1] < 73_000:
        return False
    return bool(np.median(np.diff(moments)) < 0.005)
