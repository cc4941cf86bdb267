"""A Bayes filter on the grid: where the WSTA was limits where it can be now.

The filter keeps the evidence E = log(belief / prior) of every spot. Each scan gives

    E <- kept * predicted(E) + news * log likelihood

Most of a scan's error is shadowing and fading, which are fixed in space. So a scan counts only as
far as it is news, and at rest it replaces as much of the earlier evidence as it repeats.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ive

from qaknn.core.scan import Array
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.posterior import normalised

_SHORTEST_STEP_S = 0.01
_LONGEST_STEP_S = 600.0


@dataclass(frozen=True)
class Step:
    """What the filter made of one scan."""

    earlier: Array  # the evidence of the scans before it
    news: float
    repeated: float  # the share of its error that those scans had too
    weights: Array  # the belief after it


class GridFilter:
    def __init__(self, grid: Grid, radio_map: Map, memory_s: float = math.inf) -> None:
        self._grid = grid
        self._memory_s = memory_s
        self._lattice = _Lattice(grid)
        self._drift = _Drift(radio_map)
        self._velocity = _Velocity()
        self._weights: Array | None = None
        self._time = 0.0
        x, y = grid.inside_xy.T
        self._moments = np.array([x - x[0], y - y[0], (x - x[0]) ** 2 + (y - y[0]) ** 2])

    def update(self, time: float, rssi_dbm: Array, log_likelihood: Array) -> Step:
        grid = self._grid
        step_s = min(max(time - self._time, _SHORTEST_STEP_S), _LONGEST_STEP_S)
        is_first = self._weights is None or time < self._time
        self._time = time
        self._drift.add(rssi_dbm, _LONGEST_STEP_S if is_first else step_s)
        repeated = self._drift.repeated
        if self._weights is None or is_first:
            self._velocity = _Velocity()
            self._weights = normalised(grid.log_prior + log_likelihood)
            return Step(np.zeros(len(grid.prior)), 1.0, repeated, self._weights)
        # A brisk walker reaches fresh fading sooner: this is the time that a stroll would take.
        brisk_s = min(self._drift.fresh, 1) * settings.NEWS_EVERY_S
        strolling_s = max(step_s, min(brisk_s, settings.MOST_PACE * step_s, settings.NEWS_EVERY_S))
        news = min(strolling_s / settings.NEWS_EVERY_S, 1.0)
        kept = (1 - news * repeated) * math.exp(-((step_s / self._memory_s) ** 2))
        earlier = kept * np.log(self._predicted(self._weights, strolling_s))
        log_weights = grid.log_prior + earlier
        self._weights = normalised(log_weights + news * log_likelihood)
        self._velocity.correct(self._spread(normalised(log_weights)), self._spread(self._weights))
        return Step(earlier, news, repeated, self._weights)

    def _predicted(self, weights: Array, step_s: float) -> Array:
        """belief / prior of each spot, after the WSTA has had this long to move."""
        grid = self._grid
        shift_m, variance_m2 = self._velocity.predict(step_s)
        leaving = -math.expm1(-step_s / settings.REST_ON_AN_RP_S)
        cells = len(grid.cells)
        in_cells = weights[:cells] + np.bincount(grid.home, leaving * weights[grid.rps], cells)
        stairs = min(settings.STAIRS_PER_S * step_s, 1)
        ratio = self._lattice.moved(in_cells, shift_m, variance_m2, stairs)
        ratio += settings.JUMPS_PER_S * step_s
        on_rps = (1 - leaving) * weights[grid.rps] / grid.prior[grid.rps]
        return np.concatenate([ratio, on_rps + leaving * ratio[grid.home]])

    def _spread(self, weights: Array) -> tuple[Array, float]:
        """The mean of a belief, and its variance along each axis."""
        x, y, squares = (self._moments @ weights).tolist()
        return np.array([x, y]), max(squares - x**2 - y**2, 0) / 2 + self._grid.step_m**2 / 12


def both_ways(grid: Grid, forward: Step, backward: Step, log_likelihood: Array) -> Array:
    """The belief from the scans before one, the scans after it, and itself.

    At rest the two sides tell the same story, which must not count twice.
    """
    news = min(forward.news, backward.news)
    repeated = (forward.repeated + backward.repeated) / 2
    evidence = forward.earlier + backward.earlier + news * log_likelihood
    return normalised(grid.log_prior + evidence / (1 + repeated * (1 - news)))


class _Lattice:
    """The cells as a box of floors, columns and rows, less the columns and rows that are empty."""

    def __init__(self, grid: Grid) -> None:
        self._step_m = grid.step_m
        floor, column, row = grid.cells.T
        columns, column = np.unique(column, return_inverse=True)
        rows, row = np.unique(row, return_inverse=True)
        self._apart = [np.subtract.outer(axis, axis) for axis in (columns, rows)]
        self._reach = int(max(columns[-1] - columns[0], rows[-1] - rows[0]))
        self._shape = floor.max() + 1, len(columns), len(rows)
        self._cells = np.ravel_multi_index((floor, column, row), self._shape)
        self._prior = grid.prior[: len(floor)]
        self._kernels: dict[int, tuple[Array, Array]] = {}

    def moved(self, weights: Array, shift_m: Array, variance_m2: float, stairs: float) -> Array:
        """The belief after a random step, over what that step would make of the prior."""
        level = round(4 * math.log(variance_m2 / self._step_m**2))  # so that kernels are reused
        if level not in self._kernels:
            # exp(-v) I_k(v) is a Gaussian that is exact on a lattice, however small its variance.
            offsets = np.arange(-self._reach, self._reach + 1)
            kernel = ive(offsets, min(math.exp(level / 4), 1e6))
            kernel[kernel < 1e-12] = 0  # arithmetic on the tiniest numbers is slow
            self._kernels[level] = kernel, self._blurred(self._prior, [kernel, kernel], 0)
        kernel, blurred_prior = self._kernels[level]
        offsets = np.arange(len(kernel))
        shifted = [np.interp(offsets - by, offsets, kernel) for by in shift_m / self._step_m]
        return self._blurred(weights, shifted, stairs) / blurred_prior

    def _blurred(self, weights: Array, kernels: list[Array], stairs: float) -> Array:
        box = np.zeros(self._shape)
        box.ravel()[self._cells] = weights
        if len(box) > 1:
            box += stairs * (box.mean(axis=0) - box)
        across = kernels[0][self._apart[0] + self._reach]
        along = kernels[1][self._apart[1] + self._reach]
        return (across @ box @ along.T).ravel()[self._cells]


class _Velocity:
    """One velocity v for the whole belief, so that the fix does not lag behind a walker.

    It is the velocity of a Kalman filter with the Ornstein-Uhlenbeck (Singer) motion model,
    whose position is the grid's belief. P_vv and P_xv are the same along each axis.
    """

    def __init__(self) -> None:
        self._v = np.zeros(2)
        self._p_vv = settings.SPEED_M_PER_S**2
        self._p_xv = 0.0

    def predict(self, step_s: float) -> tuple[Array, float]:
        """How far the position moves, and the variance that it gains."""
        turn_s = settings.TURN_EVERY_S
        usual = settings.SPEED_M_PER_S**2
        # F = [[1, t], [0, g]], with g = exp(-dt / T) and t = T (1 - g)
        decay = math.exp(-step_s / turn_s)
        travel_s = turn_s * (1 - decay)
        shift_m = self._v * travel_s
        # P <- F P F' + Q
        q_xx = usual * (2 * turn_s * (step_s - travel_s) - travel_s**2)
        q_xx += settings.WANDER_M2_PER_S * step_s
        gained_m2 = 2 * self._p_xv * travel_s + self._p_vv * travel_s**2 + q_xx
        self._p_xv = decay * (self._p_xv + self._p_vv * travel_s) + usual * travel_s * (1 - decay)
        self._p_vv = decay**2 * self._p_vv + usual * (1 - decay**2)
        self._v = decay * self._v
        return shift_m, gained_m2

    def correct(self, before: tuple[Array, float], after: tuple[Array, float]) -> None:
        """By the mean and the variance of the belief, before and after a scan."""
        p_xx = before[1]
        p_xx_after = min(after[1], p_xx)
        # K = P_xv / P_xx, within what a correlation of 1 allows
        gain = min(self._p_xv / p_xx, math.sqrt(self._p_vv / p_xx))
        self._v = self._v + gain * (after[0] - before[0])
        self._p_vv -= gain**2 * (p_xx - p_xx_after)
        self._p_xv = gain * p_xx_after


class _Drift:
    """Tells rest from a stroll, and that from a brisk walk, by how the levels change."""

    def __init__(self, radio_map: Map) -> None:
        self._map_db2 = radio_map.typical_variance_db2
        self._noise_db2 = radio_map.scan_variance_db2
        self._is_unsurveyed = radio_map.is_unsurveyed
        self._quick_dbm = np.full(len(radio_map.usable), np.nan)
        self._slow_dbm = self._quick_dbm.copy()
        self._last_dbm = self._quick_dbm.copy()
        self._drift_db2 = 0.0
        self._jump_db2 = 0.0

    def add(self, rssi_dbm: Array, step_s: float) -> None:
        aps = np.flatnonzero(np.isfinite(rssi_dbm))
        new = aps[np.isnan(self._quick_dbm[aps])]
        self._quick_dbm[new] = self._slow_dbm[new] = rssi_dbm[new]
        quick = -math.expm1(-step_s / settings.QUICK_MEAN_S)
        slow = -math.expm1(-step_s / settings.SLOW_MEAN_S)
        self._quick_dbm[aps] += quick * (rssi_dbm[aps] - self._quick_dbm[aps])
        apart_db = self._quick_dbm[aps] - self._slow_dbm[aps]
        self._slow_dbm[aps] += slow * apart_db
        # An exponential mean with the gain a keeps a / (2 - a) of the noise's variance.
        squares_db2 = np.minimum(apart_db**2, settings.MOST_MISFIT_PER_AP * self._map_db2)
        excess_db2 = squares_db2.sum() / max(len(aps), 1) - self._noise_db2 * quick / (2 - quick)
        self._drift_db2 += quick * (float(excess_db2) - self._drift_db2)
        # Half the squared step from the last scan is the noise's variance, plus what has changed.
        halves_db2 = (rssi_dbm - self._last_dbm) ** 2 / 2
        halves_db2 = halves_db2[np.isfinite(halves_db2)]
        self._last_dbm = rssi_dbm
        if len(halves_db2):
            most_db2 = settings.MOST_MISFIT_PER_AP * (self._map_db2 + self._noise_db2)
            excess_db2 = np.minimum(halves_db2, most_db2).sum() / len(halves_db2) - self._noise_db2
            self._jump_db2 += quick * (float(excess_db2) - self._jump_db2)

    @property
    def repeated(self) -> float:
        """The share of a scan's error that the scans before it had too."""
        if self._is_unsurveyed:
            return 1.0  # each AP's own error follows a walker about, and may dwarf the noise
        drift = self._drift_db2 / self._map_db2
        resting = 1 - min(max(drift / settings.MOVING_DRIFT_SHARE, 0), 1)
        return resting * self._map_db2 / (self._map_db2 + self._noise_db2)

    @property
    def fresh(self) -> float:
        """The share of a scan's error that is fading which the last scan did not have."""
        return self._jump_db2 / (self._map_db2 + self._noise_db2)
