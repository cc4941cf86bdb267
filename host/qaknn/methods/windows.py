"""Cutting a survey into windows, the same number at every place."""

from collections.abc import Iterator
from statistics import median_low

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import Stay, Survey


def consecutive(rssi_dbm: Array, size: int) -> Array:
    """Whole windows that do not overlap. Fewer scans than one window make one short window."""
    count = len(rssi_dbm) // size
    if not count:
        padding = np.full((size - len(rssi_dbm), rssi_dbm.shape[1]), np.nan)
        return np.concatenate([rssi_dbm, padding])[None]
    return rssi_dbm[: count * size].reshape(count, size, -1).astype(float, copy=False)


def balanced(survey: Survey) -> Iterator[Array]:
    """Each place's windows, as many as the median place has.

    Cutting every place down to the shortest would let one interrupted capture waste the survey.
    So a longer stay gives an even sample, and a shorter one gives windows that overlap.
    """
    size, by_place = survey.window, survey.stays_by_place
    count = median_low(_whole_windows(stays, size) for stays in by_place.values())
    for place, stays in by_place.items():
        if _whole_windows(stays, size) >= count:
            windows = np.concatenate([consecutive(stay.rssi_dbm, size) for stay in stays])
            yield windows[np.linspace(0, len(windows) - 1, count).round().astype(int)]
        else:
            scans = survey.scans_at(place)
            starts = np.linspace(0, max(len(scans) - size, 0), count).round().astype(int)
            yield np.concatenate([consecutive(scans[at : at + size], size) for at in starts])


def _whole_windows(stays: list[Stay], size: int) -> int:
    return sum(max(len(stay.rssi_dbm) // size, 1) for stay in stays)
