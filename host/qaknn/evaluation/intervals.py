"""Confidence intervals that resample places, since the windows of one place err alike."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

from qaknn.core.scan import Array
from qaknn.core.survey import Place, distances_along_m, xy_of
from qaknn.evaluation.trials import STRETCH_M

Interval = tuple[float, float]

FEWEST_PLACES = 6  # five would all favour one of two equal methods more often than 1 time in 20
_CONFIDENCE = 0.95
_BATCHES = 20
_RESAMPLES_IN_A_BATCH = 100


def place_numbers(truth: Sequence[Place], on_walks: bool) -> Array:
    """A number for each fix, shared by those of one RP, or of one stretch of a walk."""
    numbers: dict[Place | int, int] = {}
    along_m = distances_along_m(xy_of(truth))
    keys = [
        place if place.is_rp and not on_walks else int(walked_m // STRETCH_M)
        for place, walked_m in zip(truth, along_m, strict=True)
    ]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def interval_of_mean(values: Array, places: Array) -> Interval | None:
    """A 95% bootstrap interval, which draws whole places. None if they are too few."""
    totals = np.bincount(places, values)
    counts = np.bincount(places)
    n = len(counts)
    if n < FEWEST_PLACES:
        return None
    rng = np.random.default_rng(0)
    means = []
    for _ in range(_BATCHES):
        drawn = rng.integers(n, size=(_RESAMPLES_IN_A_BATCH, n))
        means.append(totals[drawn].sum(axis=1) / counts[drawn].sum(axis=1))
    # Plain percentiles are too narrow with few places, so they are expanded (Hesterberg, 2015):
    # tail = Φ(sqrt(n / (n - 1)) · t(0.025, n - 1))
    tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, (1 - _CONFIDENCE) / 2))
    low, high = np.quantile(means, [tail, 1 - tail]).tolist()
    return low, high
