"""Equations 1 and 5 of the QA-kNN paper."""

import numpy as np

from qaknn.scans import Array

_FRACTIONS = np.array([0.25, 0.5, 0.75])[:, None]


def quartiles(windows: Array) -> Array:
    """Q1, Q2 and Q3 of the first AP, then of the second, and so on, for each window.

    Only the scans that heard an AP count towards its quartiles, which are NaN if none did.
    """
    count, scans, aps = windows.shape
    ordered = np.sort(windows, axis=1).ravel()  # NaN sorts last
    last = np.maximum(np.isfinite(windows).sum(axis=1, keepdims=True) - 1, 0)
    position = last * _FRACTIONS
    below = position.astype(int)
    first = np.arange(count)[:, None, None] * (scans * aps) + np.arange(aps)
    lower = ordered[first + below * aps]
    upper = ordered[first + np.minimum(below + 1, last) * aps]
    values: Array = lower + (upper - lower) * (position - below)
    return values.transpose(0, 2, 1).reshape(count, 3 * aps)
