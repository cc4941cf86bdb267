"""A Bayes filter on the grid: where the WSTA was limits where it can be now."""

import numpy as np
from scipy.ndimage import correlate1d
from scipy.special import ive

from qaknn.core.scan import Array
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.posterior import log_prior, normalised

_WANDER_M2_PER_S = 0.75  # along each axis
_STAIRS_PER_S = 0.05  # to the same spot of any floor
_JUMPS_PER_S = 0.002  # to anywhere, so that a wrong belief is never final
# Shadows are fixed in space, so scans in quick succession mostly repeat each other's error.
_NEWS_EVERY_S = 2.0


class GridFilter:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._log_prior = grid, log_prior(grid)
        self._cells, self._shape = tuple(grid.cells.T), tuple(grid.cells.max(axis=0) + 1)
        self._cell_of_spot = np.concatenate([np.arange(len(grid.cells)), grid.home])
        self._belief: Array | None = None
        self._time = 0.0

    def update(self, time: float, log_likelihood: Array) -> Array:
        """Take one scan's evidence, and return the log prior that earlier scans gave it."""
        step_s, self._time = time - self._time, time
        if self._belief is None or step_s < 0:
            prior, news = self._log_prior, 1.0
        else:
            prior = self._log_prior + np.log(self._spread(self._belief, step_s))[self._cell_of_spot]
            news = min(max(step_s, 0.01) / _NEWS_EVERY_S, 1.0)
        self._belief = np.bincount(self._cell_of_spot, normalised(prior + news * log_likelihood))
        return prior

    def _spread(self, belief: Array, step_s: float) -> Array:
        # In a long gap a walker keeps going, and so gets farther than a random walk would.
        variance = min(_WANDER_M2_PER_S * step_s * max(step_s, 1) / self._grid.step_m**2, 1e6)
        reach = min(int(3 * variance**0.5) + 1, max(self._shape[1:]))
        kernel = ive(np.arange(-reach, reach + 1), variance)  # a Gaussian, exact on a lattice
        box = np.zeros(self._shape)
        box[self._cells] = belief
        box += min(_STAIRS_PER_S * step_s, 1) * box.mean(axis=0)
        spread = correlate1d(correlate1d(box, kernel, 1), kernel, 2)[self._cells]
        return spread / spread.sum() + _JUMPS_PER_S * max(step_s, 0.01) / len(belief)
