"""How loud a tag has lately been at each receiver. A body only ever weakens it, so peaks count."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qaknn.core.scan import WEAKEST_DBM, Array

_MEMORY_S = 32.0  # a weaker reading closes 12% of the gap after 0.5 s, and 26% after 3 s
_FALL_DB_PER_S = 6.0  # once a receiver is overdue
_FIRST_INTERVAL_S = 2.0
_LONGEST_INTERVAL_S = 6.0  # ESPresense's is 5 s, and longer ones are only lost packets
_QUICKER = 0.15  # the weight of an interval that is shorter than usual, which may be a burst
_LEAD = 0.25  # of the time that a receiver averages over. A half would undo its lag, but is noisy.

_USUAL_STEP_S = 0.5  # for scans that have no times
_LONGEST_STEP_S = 3.0  # while no receiver hears the tag, none of them is overdue
_FORGOTTEN_S = 60.0
# A receiver that is only waiting for its turn is asked sooner, if the tag is heard this often.
_OFFLINE_S = 15.0
_OFTEN_S = 10.0


@dataclass(slots=True)
class _Peak:
    level_dbm: float = -math.inf
    reading_dbm: float = math.nan
    silent_s: float = math.inf
    unasked_s: float = 0.0
    interval_s: float = _FIRST_INTERVAL_S

    def now_dbm(self) -> float:
        overdue_s = max(self.silent_s - self.interval_s, 0.0)
        return self.level_dbm - _FALL_DB_PER_S * overdue_s

    def hear(self, rssi_dbm: float, average_s: float) -> None:
        if self.silent_s < average_s:
            # A mean has no peaks, and lags: level = r + lead dr/dt
            slope = (rssi_dbm - self.reading_dbm) / max(self.silent_s, _FIRST_INTERVAL_S)
            self.level_dbm = rssi_dbm + _LEAD * average_s * slope
        else:
            # level <- r + max(level - r, 0) exp(-sqrt(dt / memory))
            kept = math.exp(-math.sqrt(self.silent_s / _MEMORY_S))
            self.level_dbm = rssi_dbm + max(self.now_dbm() - rssi_dbm, 0.0) * kept
        if self.silent_s < math.inf:
            last_s = min(self.silent_s, _LONGEST_INTERVAL_S)
            self.interval_s = last_s + (1 - _QUICKER) * max(self.interval_s - last_s, 0.0)
        self.reading_dbm = rssi_dbm
        self.silent_s = 0.0


class Peaks:
    """Of one tag. A level rises at once, sinks slowly, and falls fast when its readings stop."""

    def __init__(self) -> None:
        self._peaks: dict[str, _Peak] = {}  # by name, so that they outlast a change to the site
        self._time = math.nan

    def update(
        self, time: float, rssi_dbm: Array, listened: Array, average_s: Mapping[str, float]
    ) -> tuple[Array, Array]:
        """Each receiver's level, and whether it is online. `average_s` names the columns."""
        step_s = _USUAL_STEP_S if math.isnan(time - self._time) else time - self._time
        self._time = time
        if not 0 <= step_s < _FORGOTTEN_S:
            self._peaks.clear()
        levels_dbm = []
        is_online = []
        for name, dbm, is_asked in zip(average_s, rssi_dbm.tolist(), listened, strict=True):
            peak = self._peaks.get(name) or self._peaks.setdefault(name, _Peak())
            peak.silent_s += min(abs(step_s), _LONGEST_STEP_S)
            peak.unasked_s = 0.0 if is_asked or step_s > _OFTEN_S else peak.unasked_s + step_s
            if not math.isnan(dbm):
                peak.hear(dbm, average_s[name])
            levels_dbm.append(max(peak.now_dbm(), WEAKEST_DBM))
            is_online.append(peak.unasked_s < _OFFLINE_S)
        return np.array(levels_dbm), np.array(is_online)
