"""Which radios have failed: a dead one is silent, and a stuck one repeats one level.

Each model says only how often it expects to hear each AP where it believes the WSTA to be.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from qaknn.core.scan import Array

SURELY_IN_RANGE = 0.7  # the share of scans that should hear an AP, for it to be missed
SILENT_BY_CHANCE = 0.2  # the share that miss even an AP that the survey always heard
DEAD_BY_CHANCE = 1e-3  # the chance of so long a silence, below which it is called dead
LOOK_EVERY_S = 1.0  # quicker scans only repeat each other
SHADOW_LOOKS = 10  # a body can hide an AP for this long
STUCK_LOOKS = 30  # a phone may repeat an old reading for nearly this long
MOVED_DB = 10.0  # at a WSTA that lies still, most APs' levels keep within less

Expectation = Callable[[Array, Array], Array]  # of a window and what its scans listened for


def is_dead(expected: Array, misses: Array) -> Array:
    """For each AP, from the share of scans that should hear it, and how many in a row did not."""
    by_chance = (1 - (1 - SILENT_BY_CHANCE) * expected) ** np.maximum(misses, 0)
    return np.asarray((expected >= SURELY_IN_RANGE) & (by_chance < DEAD_BY_CHANCE))


def is_stuck(window: Array) -> Array:
    """For each AP, whether it kept one level while the others show that the WSTA moved."""
    is_constant = np.asarray((window == window[:1]).all(axis=0))
    if len(window) < STUCK_LOOKS or not is_constant.any():
        return np.zeros_like(is_constant)
    ranges_db = np.fmax.reduce(window) - np.fmin.reduce(window)
    # Every AP is a witness, but for one that is constant: the one under suspicion.
    others_db = np.sort(ranges_db[np.isfinite(ranges_db)])[1:]
    return is_constant & bool(len(others_db) and np.median(others_db) >= MOVED_DB)


class Health:
    """Of the APs as one WSTA hears them. One that has failed recovers when its reading changes."""

    def __init__(self, aps: int) -> None:
        self.failed = np.zeros(aps, bool)
        self._last_dbm = np.full(aps, np.nan)
        self._misses = np.zeros(aps)  # since it was last heard, in looks that should have heard it
        self._looks: deque[Array] = deque(maxlen=STUCK_LOOKS)
        self._looked_at = -math.inf

    def update(
        self, time: float, rssi_dbm: Array, listened: Array, expectation: Expectation | None
    ) -> None:
        """Take the next scan, and mark the APs that have `failed`."""
        is_heard = np.isfinite(rssi_dbm)
        self.failed &= ~is_heard | (rssi_dbm == self._last_dbm)
        self._last_dbm[is_heard] = rssi_dbm[is_heard]
        self._misses[is_heard] = 0
        if not 0 <= time - self._looked_at < LOOK_EVERY_S:
            self._looked_at = time
            self._looks.append(rssi_dbm)
            self.failed |= is_stuck(np.array(self._looks))
            if expectation:
                expected = expectation(rssi_dbm[None], (listened & ~self.failed)[None])
                # A scan that excuses the silence takes one back, or odd scans would add up all day.
                steps = np.where(expected >= SURELY_IN_RANGE, 1, -int(is_heard.any()))
                self._misses = np.maximum(self._misses + steps, 0)
                self.failed |= is_dead(expected, self._misses - SHADOW_LOOKS)


def failed_in_window(window: Array, listened: Array, expectation: Expectation | None) -> Array:
    """For each AP, as far as the scans from one place can tell."""
    failed = is_stuck(window)
    misses = listened.sum(axis=0) - SHADOW_LOOKS
    if expectation and (misses > 0).any():
        failed |= is_dead(expectation(window, listened & ~failed), misses)
    return failed


def failed_in_walk(
    times: Array, rssi_dbm: Array, listened: Array, expectation: Expectation | None
) -> Array:
    """For each scan and AP. A failure is dated back to the AP's last change."""
    health = Health(rssi_dbm.shape[1])
    failed = np.zeros(rssi_dbm.shape, bool)
    for row, time in enumerate(times.tolist()):
        health.update(time, rssi_dbm[row], listened[row], expectation)
        failed[row] = health.failed
    is_same = np.isclose(rssi_dbm[:-1], rssi_dbm[1:], equal_nan=True)
    for row in reversed(range(len(is_same))):
        failed[row] |= failed[row + 1] & is_same[row]
    return failed


def without(failed: Array, rssi_dbm: Array, listened: Array) -> tuple[Array, Array]:
    """The readings, as if the failed APs had not been listened for."""
    return np.where(failed, np.nan, rssi_dbm), listened & ~failed
