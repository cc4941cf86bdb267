"""The zones' probabilities over time, for scans at any pace."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.method import FAILED_SCANS
from qaknn.methods.zones import settings
from qaknn.methods.zones.classifier import Rooms


class RoomTracker:
    """Consecutive scans are not independent, so their evidence is averaged, and not added."""

    def __init__(self, rooms: Rooms) -> None:
        self._rooms = rooms
        self._recent: deque[tuple[float, Array]] = deque(maxlen=max(settings.PRINT_SIZES))
        self._log_sum = np.zeros(len(rooms.zones) + 1)
        self._weight = 0.0
        self._failed_scans = 0

    def update(self, time: float, rssi_dbm: Array) -> Array | None:
        """What `Rooms.chances` gives, from this scan and earlier ones."""
        step_s = time - self._recent[-1][0] if self._recent else math.inf
        if not step_s >= 0:  # the clock was set back, or there is none
            self._recent.clear()
            step_s = math.inf
        self._recent.append((time, rssi_dbm))
        window = [
            scan for then, scan in self._recent if not time - then >= settings.LONGEST_PRINT_S
        ]
        chances = self._rooms.chances(np.array(window))

        # L <- k L + log P and W <- k W + 1, where k = exp(-dt / memory)
        kept = math.exp(-step_s / settings.MEMORY_S)
        self._log_sum *= kept
        self._weight *= kept
        if chances is None:
            self._failed_scans += 1
        else:
            self._failed_scans = 0
            self._log_sum += _log(chances)
            self._weight += 1
        if self._failed_scans >= FAILED_SCANS or not self._weight:
            return None
        return _normalised(self._log_sum / self._weight)


def smoothed(rooms: Rooms, times: Array, rssi_dbm: Array) -> list[Array | None]:
    """The geometric mean of a forward and a backward pass, whose lags cancel."""
    ahead = RoomTracker(rooms)
    back = RoomTracker(rooms)
    forward = list(map(ahead.update, times.tolist(), rssi_dbm))
    backward = list(map(back.update, (-times[::-1]).tolist(), rssi_dbm[::-1]))
    results = []
    for pair in zip(forward, reversed(backward), strict=True):
        logs = [_log(chances) for chances in pair if chances is not None]
        results.append(_normalised(np.mean(logs, axis=0)) if logs else None)
    return results


def steady_choice(votes: Mapping[str | None, float], present: str | None) -> str | None:
    """Hysteresis: the present zone stays until another is clearly likelier."""
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] > settings.ODDS_TO_SWITCH * votes.get(present, 0) else present


def is_settled(chance: float) -> bool:
    """Whether `steady_choice` takes a zone of this probability, whatever came before."""
    return chance > settings.ODDS_TO_SWITCH * (1 - chance)


def _log(chances: Array) -> Array:
    return np.log(np.maximum(chances, settings.LEAST_PROBABILITY / len(chances)))


def _normalised(log_chances: Array) -> Array:
    chances = np.exp(log_chances)
    return chances / chances.sum()
