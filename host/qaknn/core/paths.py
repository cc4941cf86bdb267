"""Scans that were taken on the move."""

import math
from collections.abc import Iterator

import numpy as np

from qaknn.core.scan import Array

_LONGEST_PIECE_M = 1.5  # about the spacing of RPs, so that its middle can stand for all of it


def pieces(xy: Array, most_scans: int) -> Iterator[slice]:
    """A path cut into runs of scans that are close enough together to count as one stay."""
    spots = xy.tolist()
    start = 0
    for row, spot in enumerate(spots):
        if row - start == most_scans or math.dist(spot, spots[start]) > _LONGEST_PIECE_M:
            yield slice(start, row)
            start = row
    yield slice(start, len(spots))


def distances_along_m(xy: Array) -> Array:
    """From the start of a path to each of its spots."""
    return np.cumsum([0, *np.hypot(*np.diff(xy, axis=0).T)])
