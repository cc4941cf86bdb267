"""How far each part of a floor is from a surveyed RP, and where one more would help most."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from qaknn.core.layout import Layout
from qaknn.core.scan import Array

_CELLS = 900


@dataclass(frozen=True)
class Coverage:
    cell_m: list[float]  # width and depth
    xy: Array
    gap_m: Array
    best_next: tuple[float, float]


def coverage(layout: Layout, surveyed_xy: Array) -> Coverage:
    """The map's doubt grows with the gap, so the best next RP is the one that cuts it most."""
    low, high = np.reshape(layout.bounds(), (2, 2))
    size_m = high - low
    side_m = (np.prod(size_m) / _CELLS) ** 0.5
    counts = np.maximum(size_m // side_m, 1).astype(int)
    cell_m = size_m / counts
    xy = low + (np.indices(counts).reshape(2, -1).T + 0.5) * cell_m
    tree = KDTree(surveyed_xy)
    gap_m, _ = tree.query(xy)
    if not layout.room.width_m and len(surveyed_xy) > 2:  # with no walls, far away may be outdoors
        to_second_neighbour_m = tree.query(surveyed_xy, 3)[0][:, 2]
        reach_m = max(2.5 * np.quantile(to_second_neighbour_m, 0.75), cell_m.max())
        indoors = gap_m <= reach_m
        xy = xy[indoors]
        gap_m = gap_m[indoors]
    # With one more RP at p, the gaps add up to the sum over cells c of min(|c - p|, gap(c)).
    gaps_left_m = np.minimum(cdist(xy, xy), gap_m).sum(axis=1)
    x, y = xy[gaps_left_m.argmin()].round(2).tolist()
    return Coverage(cell_m.tolist(), xy, gap_m, (x, y))
