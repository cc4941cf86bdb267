"""A Bayes filter on the grid: where the WSTA was limits where it can be now.

`GridFilter` predicts and updates. `ScanFilter` drives it from scans, whose errors are not
independent: most of a scan's error is shadowing and fading, which are fixed in space.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ive

from qaknn.core.scan import Array
from qaknn.methods.probability import softmax
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.grid import Grid

STEP_LIMITS_S = 0.01, 600.0


@dataclass(frozen=True)
class Evidence:
    """What one scan says, and how much of that the scans before it have said already."""

    log_likelihood: Array  # log L, of each spot inside
    weight: float = 1.0  # a, which tempers it: 1 once the WSTA may have reached other shadows
    correlation: float = 0.0  # r: the share of its error that those scans had too
    scans: float = 1.0  # how many whole scans it is worth, of which a tag's is a part


class GridFilter:
    """Its state is E = log(belief / prior) of every spot, and one velocity."""

    def __init__(self, grid: Grid, memory_s: float = math.inf) -> None:
        self._grid = grid
        self._memory_s = memory_s
        self._lattice = _Lattice(grid)
        x, y = grid.inside_xy.T
        self._moments = np.array([x - x[0], y - y[0], (x - x[0]) ** 2 + (y - y[0]) ** 2])
        self.reset()

    def reset(self) -> None:
        self._log_ratio = np.zeros(len(self._grid.prior))  # E
        self._belief: Array | None = None  # worked out from E when it is wanted
        self._velocity = _Velocity()

    @property
    def belief(self) -> Array:
        if self._belief is None:
            self._belief = self._belief_of(self._log_ratio)
        return self._belief

    def predict(self, dt_s: float, pace: float = 1.0) -> None:
        """Let time pass, for a WSTA that goes `pace` times as fast as a stroll."""
        # E <- exp(-(dt / memory)^2) log(moved belief / moved prior)
        kept = math.exp(-((dt_s / self._memory_s) ** 2))
        self._log_ratio = kept * np.log(self._moved(self.belief, pace * dt_s))
        self._belief = None

    def update(self, evidence: Evidence) -> Array:
        """Weigh the spots by a scan. It returns what is left in E of the earlier scans."""
        # A scan replaces as much of the earlier evidence as it repeats: E' = (1 - a r) E
        earlier = (1 - evidence.weight * evidence.correlation) * self._log_ratio
        # E <- E' + a log L
        self._log_ratio = earlier + evidence.weight * evidence.log_likelihood
        self._belief = None
        self._velocity.update(self._spread(self._belief_of(earlier)), self._spread(self.belief))
        return earlier

    def _belief_of(self, log_ratio: Array) -> Array:
        # belief = prior exp(E), scaled to add up to 1
        return softmax(self._grid.log_prior + log_ratio)

    def _moved(self, weights: Array, dt_s: float) -> Array:
        """belief / prior of each spot, after the WSTA has had this long to move."""
        grid = self._grid
        shift_m, variance_m2 = self._velocity.predict(dt_s)
        leaving = -math.expm1(-dt_s / settings.DECORRELATION_S)
        cells = len(grid.cells)
        in_cells = weights[:cells] + np.bincount(grid.home, leaving * weights[grid.rps], cells)
        stairs = min(settings.STAIRS_PER_S * dt_s, 1)
        ratio = self._lattice.moved(in_cells, shift_m, variance_m2, stairs)
        ratio += settings.JUMPS_PER_S * dt_s
        on_rps = (1 - leaving) * weights[grid.rps] / grid.prior[grid.rps]
        return np.concatenate([ratio, on_rps + leaving * ratio[grid.home]])

    def _spread(self, weights: Array) -> tuple[Array, float]:
        """The mean of a belief, and its variance along each axis."""
        x, y, squares = (self._moments @ weights).tolist()
        return np.array([x, y]), max(squares - x**2 - y**2, 0) / 2 + self._grid.step_m**2 / 12


@dataclass(frozen=True)
class FilterStep:
    """What the filter made of one scan."""

    earlier: Array  # E', from the scans before it
    evidence: Evidence
    belief: Array


class ScanFilter:
    def __init__(self, grid: Grid, radio_map: Map, memory_s: float = math.inf) -> None:
        self._filter = GridFilter(grid, memory_s)
        self._drift = LevelDrift(radio_map)
        self._time = math.inf

    def step(self, time: float, rssi_dbm: Array, log_likelihood: Array) -> FilterStep:
        dt_s = self._step_s(time)
        self._drift.add(rssi_dbm, dt_s)
        pace = self._drift.pace(dt_s)
        # a = min(pace dt / decorrelation time, 1)
        weight = min(pace * dt_s / settings.DECORRELATION_S, 1.0)
        scans = float(np.isfinite(rssi_dbm).any())
        evidence = Evidence(log_likelihood, weight, self._drift.correlation, scans)
        return self.step_with(time, evidence, pace)

    def restart(self) -> None:
        self._time = math.inf

    def step_with(self, time: float, evidence: Evidence, pace: float = 1.0) -> FilterStep:
        if time < self._time:  # the first of all, or since the clock went back
            self._filter.reset()
        else:
            self._filter.predict(self._step_s(time), pace)
        self._time = time
        earlier = self._filter.update(evidence)
        return FilterStep(earlier, evidence, self._filter.belief)

    def _step_s(self, time: float) -> float:
        shortest_s, longest_s = STEP_LIMITS_S
        elapsed_s = math.inf if time < self._time else time - self._time
        return min(max(elapsed_s, shortest_s), longest_s)


def smoothed_belief(grid: Grid, forward: FilterStep, backward: FilterStep) -> Array:
    """The two-filter smoother: from the scans before one, the scans after it, and itself."""
    weight = min(forward.evidence.weight, backward.evidence.weight)
    correlation = (forward.evidence.correlation + backward.evidence.correlation) / 2
    # E = (E' forward + E' backward + a log L) / (1 + r (1 - a)). At rest the two sides have the
    # same error, and the divisor keeps it from counting twice.
    log_ratio = forward.earlier + backward.earlier + weight * forward.evidence.log_likelihood
    return softmax(grid.log_prior + log_ratio / (1 + correlation * (1 - weight)))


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

    def predict(self, dt_s: float) -> tuple[Array, float]:
        """How far the position moves, and the variance that it gains."""
        turn_s = settings.TURN_EVERY_S
        usual = settings.SPEED_M_PER_S**2
        # F = [[1, t], [0, g]], with g = exp(-dt / T) and t = T (1 - g)
        decay = math.exp(-dt_s / turn_s)
        travel_s = turn_s * (1 - decay)
        shift_m = self._v * travel_s
        # P <- F P F' + Q
        q_xx = usual * (2 * turn_s * (dt_s - travel_s) - travel_s**2)
        gained_m2 = 2 * self._p_xv * travel_s + self._p_vv * travel_s**2 + q_xx
        self._p_xv = decay * (self._p_xv + self._p_vv * travel_s) + usual * travel_s * (1 - decay)
        self._p_vv = decay**2 * self._p_vv + usual * (1 - decay**2)
        self._v = decay * self._v
        return shift_m, gained_m2

    def update(self, before: tuple[Array, float], after: tuple[Array, float]) -> None:
        """By the mean and the variance of the belief, before and after a scan."""
        p_xx = before[1]
        p_xx_after = min(after[1], p_xx)
        # K = P_xv / P_xx, within what a correlation of 1 allows
        gain = min(self._p_xv / p_xx, math.sqrt(self._p_vv / p_xx))
        self._v = self._v + gain * (after[0] - before[0])
        self._p_vv -= gain**2 * (p_xx - p_xx_after)
        self._p_xv = gain * p_xx_after


class LevelDrift:
    """Tells rest from a stroll, and that from a brisk walk, by how the levels change."""

    def __init__(self, radio_map: Map) -> None:
        self._map_db2 = radio_map.typical_variance_db2
        self._noise_db2 = radio_map.scan_variance_db2
        self._is_unsurveyed = radio_map.is_unsurveyed
        self._quick_dbm = np.full(len(radio_map.usable), np.nan)
        self._slow_dbm = self._quick_dbm.copy()
        self._last_dbm = self._quick_dbm.copy()
        self._sparsity = radio_map.sparsity
        self._drift_db2 = 0.0
        self._jump_db2 = 0.0

    def add(self, rssi_dbm: Array, dt_s: float) -> None:
        aps = np.flatnonzero(np.isfinite(rssi_dbm))
        new = aps[np.isnan(self._quick_dbm[aps])]
        self._quick_dbm[new] = self._slow_dbm[new] = rssi_dbm[new]
        quick = -math.expm1(-dt_s / settings.DECORRELATION_S)
        slow = -math.expm1(-dt_s / settings.TURN_EVERY_S)
        self._quick_dbm[aps] += quick * (rssi_dbm[aps] - self._quick_dbm[aps])
        apart_db = self._quick_dbm[aps] - self._slow_dbm[aps]
        self._slow_dbm[aps] += slow * apart_db
        # An exponential mean with the gain a keeps a / (2 - a) of the noise's variance.
        squares_db2 = np.minimum(apart_db**2, settings.MOST_BY_CHANCE * self._map_db2)
        excess_db2 = squares_db2.sum() / max(len(aps), 1) - self._noise_db2 * quick / (2 - quick)
        self._drift_db2 += quick * (float(excess_db2) - self._drift_db2)
        # Half the squared step from the last scan is the noise's variance, plus what has changed.
        halves_db2 = (rssi_dbm - self._last_dbm) ** 2 / 2
        halves_db2 = halves_db2[np.isfinite(halves_db2)]
        self._last_dbm = rssi_dbm
        if len(halves_db2):
            most_db2 = settings.MOST_BY_CHANCE * (self._map_db2 + self._noise_db2)
            excess_db2 = np.minimum(halves_db2, most_db2).sum() / len(halves_db2) - self._noise_db2
            self._jump_db2 += quick * (float(excess_db2) - self._jump_db2)

    @property
    def correlation(self) -> float:
        """The share of a scan's error that the scans before it had too."""
        if self._is_unsurveyed:
            return 1.0  # each AP's own error follows a walker about, and may dwarf the noise
        drift = self._drift_db2 / self._map_db2
        resting = 1 - min(max(drift / settings.SAME_PLACE_SHARE, 0), 1)
        lasting = max(resting, settings.SPARSE_CORRELATION * self._sparsity)
        return lasting * self._map_db2 / (self._map_db2 + self._noise_db2)

    def pace(self, dt_s: float) -> float:
        """How many times sooner than on a stroll the WSTA seems to be reaching other fading."""
        # The share of a scan's error that is fading which the last scan did not have
        fresh = min(self._jump_db2 / (self._map_db2 + self._noise_db2), 1)
        least = 1 + (settings.MOST_PACE - 1) * self._sparsity  # people stride through large sites
        return min(max(fresh * settings.DECORRELATION_S / dt_s, least), settings.MOST_PACE)
