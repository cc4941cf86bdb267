"""Values that stand for "not heard", such as -100 or -1, and would pass for levels."""

from collections.abc import Iterator

import numpy as np

from qaknn.core.scan import Array
from qaknn.exchange.cells import LOUDEST_USUAL_DBM

_WEAKEST_USUAL_DBM = -115
_LOUDEST_DBM = -3
_APART_DB = 10
_USUAL_FLOOR_DBM = -99
_NEAR_DB = 3  # some radios count in steps of 2 or 3
_FAR_MORE = 5  # times as many
_FEWEST_COPIES = 8
_WEAK_DBM = -90
_FEWEST_ORDINARY_COPIES = 30
_FEWEST_LEVELS = 10  # any fewer do not show how levels are spread
_MOST_PEAKS = 2  # with more, the levels simply do not vary


def suspects(levels_dbm: Array, aps: Array, has_marker: bool) -> Iterator[tuple[float, str]]:
    """Each such value among the readings, with the reason. `aps` has the AP of each reading.

    If the file `has_marker` already, its weakest level is more likely to be what it seems.
    """
    values, counts = np.unique(levels_dbm, return_counts=True)
    is_usual = (values >= _WEAKEST_USUAL_DBM) & (values <= LOUDEST_USUAL_DBM)
    # A tag that touches its receiver does give the odd -7, or even -1.
    is_impossible = (values > _LOUDEST_DBM) | (values < _WEAKEST_USUAL_DBM)
    share = counts / counts.sum()
    is_common = (share > 0.05) | (is_impossible & ((share > 0.005) | (counts >= 3)))
    for value in values[~is_usual & is_common].tolist():
        if np.abs(values[is_usual] - value).min(initial=np.inf) >= _APART_DB:
            yield value, "is far from any level that a radio reports"
    common = "is far more common than the levels next to it"
    if len(values) > 1 and values[0] <= _USUAL_FLOOR_DBM and not has_marker:
        is_apart = values[1] - values[0] >= 5 and counts[0] >= 3
        if is_apart or counts[0] >= 20 * counts[1]:
            yield float(values[0]), common
    peaks = _peaks(values, counts)
    if len(peaks) <= _MOST_PEAKS and len(values) >= _FEWEST_LEVELS:
        # Some phones pile their weak levels up on one value, and leave out what they miss.
        by_ap = np.bincount(aps)
        missed = (by_ap.max() - by_ap[by_ap > 0]).sum()
        for value, count in peaks.items():
            is_ordinary = _WEAK_DBM < value <= LOUDEST_USUAL_DBM
            if count < (max(10 * missed, _FEWEST_ORDINARY_COPIES) if is_ordinary else missed):
                continue
            if _aps_that_leap_to(value, levels_dbm, aps) >= (2 if is_ordinary else 1):
                yield value, common


def _peaks(values: Array, counts: Array) -> dict[float, int]:
    """Levels scatter, so one that is common has common neighbours."""
    whole_db = np.round(-values).astype(int) + _NEAR_DB
    histogram = np.bincount(whole_db, counts)
    peaks = {}
    for index in np.flatnonzero(counts >= _FEWEST_COPIES):
        around = histogram[whole_db[index] - _NEAR_DB : whole_db[index] + _NEAR_DB + 1].copy()
        around[_NEAR_DB] -= counts[index]
        if counts[index] >= _FAR_MORE * around.max():
            peaks[float(values[index])] = int(counts[index])
    return peaks


def _aps_that_leap_to(value: float, levels_dbm: Array, aps: Array) -> int:
    """An AP that is merely steady has its other levels near the value."""
    apart_db = np.abs(levels_dbm - value)
    at = np.bincount(aps, apart_db == 0)
    near = np.bincount(aps, (apart_db > 0) & (apart_db <= _NEAR_DB))
    far = np.bincount(aps, apart_db > _NEAR_DB)
    return int(((at >= 3) & (at > 2 * near) & (far > near)).sum())
