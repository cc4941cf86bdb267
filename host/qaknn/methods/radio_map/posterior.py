"""From a weight for each spot to a floor, a position on it, and how sure that is."""

import numpy as np

from qaknn.core.fix import Belief
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.methods.method import Estimate
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.grid import Grid

_MOST_ITERATIONS = 30
_TOLERANCE_STEPS = 1e-2
NEGLIGIBLE = 1e-4  # spots with less of the best one's weight are left out, for speed


def point_estimate(
    grid: Grid, floors: tuple[Floor, ...], weights: Array, outside: Array | None = None
) -> Estimate:
    """The point is always inside the area. The circle allows for the weights `outside` too."""
    belief = Belief(grid.inside_xy, grid.floor[grid.inside], floors, grid.step_m, weights)
    likely = np.flatnonzero(weights > NEGLIGIBLE * weights.max())
    spots = grid.xy.view(complex)[likely, 0]
    shares = weights[likely] / weights[likely].sum()
    floor = int(np.bincount(grid.floor[likely], shares).argmax()) if len(floors) > 1 else 0
    on_floor = grid.floor[likely] == floor
    point = _geometric_median(spots[on_floor], shares[on_floor], grid.step_m)
    point = _within_the_floor(grid, floor, point, spots[on_floor])
    if outside is not None and outside.sum() > settings.OUTSIDE_CHANCE:
        # The share that the circle may miss already covers the chance before any scan.
        outside = outside * (1 - settings.OUTSIDE_CHANCE / outside.sum())
        spots = np.concatenate([spots, grid.xy.view(complex)[grid.outside, 0]])
        shares = np.concatenate([(1 - outside.sum()) * shares, outside])
    apart = spots - point
    distances_m = np.abs(apart)
    order = distances_m.argsort()
    radius_m = distances_m[order[shares[order].cumsum().searchsorted(settings.CIRCLE_SHARE)]]
    # E[(x - fix)(x - fix)'], with at least the spread that the least radius stands for
    errors_m = apart.view(float).reshape(-1, 2)
    least_m2 = (settings.SAME_FADING_M / settings.RADIUS_IN_SIGMAS) ** 2
    (xx, xy), (_, yy) = ((errors_m.T * shares) @ errors_m).tolist()
    return Estimate(
        x=point.real,
        y=point.imag,
        floor=floors[floor],
        radius_m=max(float(radius_m), settings.SAME_FADING_M),
        covariance_m2=((xx + least_m2, xy), (xy, yy + least_m2)),
        belief=belief,
    )


def _geometric_median(spots: Array, weights: Array, step_m: float) -> complex:
    """The point with the least expected error. Unlike the mean, a far small peak cannot drag it."""
    x = np.ascontiguousarray(spots.real)
    y = np.ascontiguousarray(spots.imag)
    pull = weights
    point = complex(np.inf)
    for _ in range(_MOST_ITERATIONS):
        # Weiszfeld: p <- sum(w s / |s - p|) / sum(w / |s - p|)
        before = point
        point = complex(pull @ x, pull @ y) / float(pull.sum())
        if abs(point - before) < _TOLERANCE_STEPS * step_m:
            break
        pull = weights / np.sqrt((x - point.real) ** 2 + (y - point.imag) ** 2 + 1e-18)
    return point


def _within_the_floor(grid: Grid, floor: int, point: complex, likely: Array) -> complex:
    """Between two wings the median may lie outdoors. Then the nearest likely spot stands in."""
    nearest = complex(likely[np.abs(likely - point).argmin()])
    if abs(nearest - point) <= grid.step_m:
        return point
    cells = grid.xy.view(complex)[grid.inside, 0][grid.floor[grid.inside] == floor]
    return point if np.abs(cells - point).min() <= grid.step_m else nearest
