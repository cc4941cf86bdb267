"""Equations 1 and 5 of the QA-kNN paper."""

from functools import lru_cache

import numpy as np

from qaknn.core.scan import Array, mean_heard


def quartiles(windows: Array) -> Array:
    """Q1, Q2 and Q3 of the first AP, then of the second, and so on, for each window.

    Only the scans that heard an AP count towards its quartiles, which are NaN if none did.
    """
    count, scans, _ = windows.shape
    ordered = np.sort(windows.transpose(0, 2, 1))  # NaN sorts last
    values: Array = ordered @ _weights(scans)
    if np.isnan(values.sum()):
        heard = np.isfinite(ordered).sum(axis=2)
        for size in set(heard.ravel().tolist()) - {0, scans}:
            values[heard == size] = ordered[heard == size, :size] @ _weights(size)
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
    # Qi lies at the position (n - 1) · i / 4, counted from 0
    positions = (size - 1) * np.array([0.25, 0.5, 0.75])
    return np.maximum(1 - np.abs(np.arange(size)[:, None] - positions), 0)
