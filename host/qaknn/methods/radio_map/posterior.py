"""From a weight for each spot to one position and its radius."""

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.radio_map.grid import Grid

_ON_AN_RP = 0.1  # the chance beforehand that the WSTA is exactly on one
_LEAST_RADIUS_M = 0.2  # this close to an RP, the levels are still those of the RP


def log_prior(grid: Grid) -> Array:
    rps = np.full(len(grid.home), _ON_AN_RP / len(grid.home))
    return np.log(np.concatenate([(1 - _ON_AN_RP) * grid.chance, rps]))


def normalised(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def geometric_median(grid: Grid, weights: Array) -> complex:
    """The point with the least expected error. Unlike the mean, a far small peak cannot drag it."""
    likely = weights > 1e-4 * weights.max()
    spots, weights = _as_complex(grid.xy[likely]), weights[likely]
    point = weights @ spots / weights.sum()
    for _ in range(30):
        pull = weights / (np.abs(spots - point) + 1e-9)
        before, point = point, pull @ spots / pull.sum()
        if abs(point - before) < 2e-3 * grid.step_m:
            break
    return complex(point)


def radius_m(grid: Grid, weights: Array, point: complex) -> float:
    """The circle round the point that holds nine tenths of the weight."""
    apart_m = np.abs(_as_complex(grid.xy) - point)
    order = apart_m.argsort()
    return max(float(apart_m[order[weights[order].cumsum().searchsorted(0.9)]]), _LEAST_RADIUS_M)


def _as_complex(xy: Array) -> Array:
    return xy.view(complex)[:, 0]
