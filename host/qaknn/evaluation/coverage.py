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
    counts = np.maximum((high - low) // (np.prod(high - low) / _CELLS) ** 0.5, 1).astype(int)
    steps = (high - low) / counts
    xy = low + (np.indices(counts).reshape(2, -1).T + 0.5) * steps
    tree = KDTree(surveyed_xy)
    gap_m = tree.query(xy)[0]
    if not layout.room.width_m and len(surveyed_xy) > 2:  # with no walls, far away may be outdoors
        reach_m = max(2.5 * np.quantile(tree.query(surveyed_xy, 3)[0][:, 2], 0.75), steps.max())
        xy, gap_m = xy[gap_m <= reach_m], gap_m[gap_m <= reach_m]
    x, y = xy[np.minimum(cdist(xy, xy), gap_m).sum(axis=1).argmin()].round(2).tolist()
    return Coverage(steps.tolist(), xy, gap_m, (x, y))
