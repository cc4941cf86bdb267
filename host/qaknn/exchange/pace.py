"""Whether a file's times advance as scans do, and what to do where they do not."""

import logging
import math
import re

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.scan import DAY_S, Array, is_date
from qaknn.exchange import cells
from qaknn.exchange.headings import SECONDS_PER_UNIT
from qaknn.exchange.mixtures import changes_db
from qaknn.exchange.roles import column_option
from qaknn.exchange.table import Table, numbered

log = logging.getLogger(__name__)

COARSE_TICK_S = 2

_SIX_DIGITS = re.compile(r"\d(?:[.,]\d{1,5})?E\+\d\d", re.I)
_SLOW_STEP_S = 20
_UNLIKELY_STEP_S = 100
_SLOW_DATE_STEP_S = 950
_PART_OF_A_DAY = 0.001
_FAST_STEP_S = 0.14  # just under a board's fast scan
_TOO_FAST_STEP_S = 0.045
_FAR_DB = 3
_LONGEST_TICK_S = 60
_ENOUGH_SCANS = 8
_ENOUGH_TO_COMPARE = 60  # among fewer scans, a fade that drifts passes for a long way
_MOST_RESTARTS = 0.2  # of the steps. Any more that go backwards, and the rows are out of order.


def check_pace(
    table: Table, column: int, times: Array, are_poses: bool = False, receiver: Array | None = None
) -> None:
    """A count since a board started is as often in milliseconds as in seconds.

    A phone may well scan once a minute, but a robot logs its poses far more often. Where a row
    is one reading, the pace is that of its `receiver`.
    """
    title = table.headings[column]
    point = table.find("point")
    is_moving = point is None
    wstas = table.keys("wsta") if receiver is None else numbered([table.keys("wsta"), receiver])
    order = np.lexsort([times, wstas])
    is_step = np.diff(wstas[order]) == 0
    if point is not None:  # the way to the next point takes any time
        is_step &= np.diff(table.codes[order, point]) == 0
    steps = np.diff(times[order])[is_step]
    words = table.distinct(column)
    if is_moving and 2 * (steps == 0).sum() > len(steps) and all(map(_SIX_DIGITS.fullmatch, words)):
        problem = "has been rounded by a spreadsheet. Use the file as it was first saved."
        raise table.error(0, column, problem)
    steps = steps[steps > 0]
    if title.unit in SECONDS_PER_UNIT or len(steps) < 2:
        return
    step = float(np.median(steps))
    latest = np.nanmax(times)
    # Weeks in milliseconds pass for a date in seconds, but then the scans are far apart.
    slow_s = (_SLOW_DATE_STEP_S if is_moving else DAY_S) if is_date(latest) else _SLOW_STEP_S
    is_part_of_a_day = latest < 1 and step < _PART_OF_A_DAY
    if (step < slow_s and not is_part_of_a_day) or not _are_counts(table, column):
        return
    rises = f"{title.text!r} rises by about {step:g} from row to row"
    option = column_option(title, "time:days" if is_part_of_a_day else "time:ms")
    advice = f"as with {option}, or time:s, time:us or time:ns"
    # A recording or an export is in seconds.
    is_our_form = any(each.text == "wsta" for each in table.headings)
    is_unlikely = are_poses or is_part_of_a_day or (step >= _UNLIKELY_STEP_S and not is_our_form)
    _doubt_seconds(table, rises, advice, is_unlikely)


def check_walking_pace(table: Table, times: Array, rssi_dbm: Array) -> None:
    """Of one WSTA on the move, which a wrong clock would hold back or put in the wrong place."""
    column = table.require("time")
    title = table.headings[column]
    steps = np.diff(np.sort(times[np.isfinite(times)]))
    if len(steps) < _ENOUGH_SCANS:
        return
    step = float(np.median(steps))
    if not step:
        raise TableError(
            f"{table.path}: most scans have the same {title.text!r} as the one before, so their "
            "pace is unknown. Give each its time to the second, as in the file as first saved."
        )
    is_unlikely = step < _TOO_FAST_STEP_S or _goes_far_in_a_second(rssi_dbm, step)
    if not (is_unlikely or step < _FAST_STEP_S):
        return
    has_unit = title.unit in SECONDS_PER_UNIT or is_date(np.nanmax(times))
    if has_unit or not _are_counts(table, column):
        return
    rises = f"{title.text!r} rises by about {step:.2g} from scan to scan"
    advice = f"as with {column_option(title, 'time:min')}, or time:s or time:h"
    _doubt_seconds(table, rises, advice, is_unlikely)


def _goes_far_in_a_second(rssi_dbm: Array, step_s: float) -> bool:
    """Scans a second apart are nearly as alike as successive ones. Those a minute apart are not."""
    lag = round(1 / step_s)
    rows = np.arange(len(rssi_dbm) - lag)
    if lag < 2 or len(rows) < _ENOUGH_TO_COMPARE:
        return False
    # The lower quartile, since a few sudden moves prove nothing.
    near_db, far_db = (np.quantile(changes_db(rssi_dbm, rows, rows + n), 0.25) for n in (1, lag))
    return bool(far_db - near_db > _FAR_DB)


def is_one_clock(times: Array, steps_s: Array) -> bool:
    """Whether rows can be sorted by time. Not if logs whose clocks each start anew were joined."""
    restarts = (steps_s < 0).sum()
    is_shuffled = restarts > max(1, _MOST_RESTARTS * len(times))
    return not np.isnan(times).any() and bool(is_shuffled or not restarts or is_date(times.min()))


def tick_s(times: Array) -> float:
    """The step of a clock so coarse that scans share their times, or 0 if they seldom do."""
    steps_s = np.diff(np.sort(times))
    if 4 * (steps_s == 0).sum() <= len(steps_s) or not (steps_s > 0).any():
        return 0.0
    return float(np.quantile(steps_s[steps_s > 0], 0.5, method="lower"))


def spread(times: Array) -> Array:
    """One WSTA's times, with those that a coarse clock made equal set evenly over their tick."""
    tick = tick_s(times)
    if not 0 < tick <= _LONGEST_TICK_S:
        return times
    ticks, of_scan, counts = np.unique(times, return_inverse=True, return_counts=True)
    rank = np.empty(len(times))
    rank[np.argsort(of_scan, kind="stable")] = np.arange(len(times))
    rank -= (np.cumsum(counts) - counts)[of_scan]
    # A recording starts and ends within a tick, which then has fewer scans at the same pace.
    gaps_s = np.diff(ticks, prepend=-np.inf, append=np.inf)
    is_first = gaps_s[:-1] > 1.5 * tick
    is_whole = ~is_first & (gaps_s[1:] <= 1.5 * tick)
    usual = np.median(counts[is_whole]) if is_whole.any() else counts.max()
    slots = np.where(is_whole, counts, np.maximum(counts, usual))
    rank += np.where(is_first, slots - counts, 0)[of_scan]
    return (times + np.minimum(tick, gaps_s[1:])[of_scan] * rank / slots[of_scan]).round(3)


def _are_counts(table: Table, column: int) -> bool:
    return not any(math.isnan(cells.number(word)) for word in table.distinct(column))


def _doubt_seconds(table: Table, rises: str, advice: str, is_unlikely: bool) -> None:
    if is_unlikely:
        raise TableError(
            f"{table.path}: {rises}, so it may not be seconds. Give its unit, {advice}."
        )
    log.warning(
        "%s: %s, taken as seconds. If not, give its unit, %s.", table.path.name, rises, advice
    )
