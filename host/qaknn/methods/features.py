"""What a window is reduced to, and how two such summaries are compared."""

import math
from functools import lru_cache

import numpy as np

from qaknn.core.scan import Array, mean_heard


def quartiles(windows: Array) -> Array:
    """Q1, Q2 and Q3 of the first AP, then of the second, and so on, for each window.

    These are equations 1 and 5 of the QA-kNN paper.
    Only the scans that heard an AP count towards its quartiles, which are NaN if none did.
    """
    count, scans, _ = windows.shape
    by_ap = windows.transpose(0, 2, 1)
    if not math.isnan(windows.sum()):
        return (np.sort(by_ap) @ _weights(scans)).reshape(count, -1)
    readings = np.isfinite(windows).sum(axis=1)
    is_heard = readings > 0
    ordered = np.sort(by_ap[is_heard])  # NaN sorts last
    positions = _positions(readings[is_heard][:, None])
    rows = np.arange(len(ordered))[:, None]
    below = ordered[rows, positions.astype(int)]
    above = ordered[rows, np.ceil(positions).astype(int)]
    values = np.full((*readings.shape, 3), np.nan)
    values[is_heard] = (1 - positions % 1) * below + positions % 1 * above
    return values.reshape(count, -1)


def fenced_mean(scans: Array) -> Array:
    """Each AP's mean, with readings far outside its quartiles pulled in to Tukey's fences."""
    if len(scans) == 1:
        return scans[0]
    low, _, high = quartiles(scans[None]).reshape(-1, 3).T
    reach_db = 3 * (high - low) + 3
    return mean_heard(scans.clip(low - reach_db, high + reach_db))


@lru_cache(maxsize=256)
def _weights(size: int) -> Array:
    """A quartile of sorted readings lies between two of them, and weighs each by its nearness."""
    return np.maximum(1 - np.abs(np.arange(size)[:, None] - _positions(size)), 0)


def _positions(readings: int | Array) -> Array:
    # Qi lies at the position (n - 1) · i / 4, counted from 0
    return (readings - 1) * np.array([0.25, 0.5, 0.75])


def powed(levels_dbm: Array, silence_dbm: float, power: float = np.e) -> Array:
    """Levels as strengths from 0 to 1, after Torres-Sospedra and others (2015). Unheard is 0."""
    # s = ((RSSI - silence) / -silence)^power
    return np.fmax((levels_dbm - silence_dbm) / -silence_dbm, 0) ** power


def sorensen_distance(shared: Array, total: Array) -> Array:
    """From Σ min(a, b) and Σ a + Σ b, so that only the APs that both heard are visited."""
    # d = Σ|a - b| / Σ(a + b) = 1 - 2 Σ min(a, b) / Σ(a + b)
    return 1 - 2 * shared / np.maximum(total, 1e-30)
