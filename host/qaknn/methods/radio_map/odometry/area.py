"""The grid as particles see it: they lie between its cells, and may leave it."""

import numpy as np

from qaknn.core.fix import Belief
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.methods.probability import softmax
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.grid import Grid

_LONGEST_STRETCH_M = 3.0  # where it is now says nothing of where it drove before that


class GridArea:
    """Positions have a row of x and a row of y. Floors go by their numbers."""

    def __init__(self, grid: Grid, floors: tuple[Floor, ...]) -> None:
        from scipy.ndimage import distance_transform_edt  # slow to load, and only for odometry

        self.grid = grid
        self.floors = floors
        self._xy = np.ascontiguousarray(grid.inside_xy.T)
        self._floor = grid.floor[grid.inside]
        self._origin = self._xy[:, :1] - grid.step_m * grid.cells[0, 1:, None]
        boxes = np.full(grid.cells.max(axis=0) + 1, -1)
        boxes[tuple(grid.cells.T)] = np.arange(len(grid.cells))
        self._nearest = [
            box[tuple(distance_transform_edt(box < 0, return_distances=False, return_indices=True))]
            for box in boxes
        ]
        prior = grid.prior[: len(grid.cells)]
        self._log_prior = np.log(prior / prior.max())

    def cells(self, floor: int, xy: Array) -> Array:
        """The nearest to each position."""
        nearest = self._nearest[floor]
        steps = np.rint((xy - self._origin) / self.grid.step_m).astype(int)
        return nearest.take(np.ravel_multi_index(tuple(steps), nearest.shape, mode="clip"))

    def is_outside(self, floor: int, xy: Array) -> bool:
        column = xy[:, None]
        return bool(self.outside_m(self.cells(floor, column), column) > settings.LEAST_REACH_M)

    def log_prior(self, cells: Array, xy: Array, travel_m: float) -> Array:
        """Of driving so far there. It is flat well outside, so that nothing pulls back."""
        outside = np.minimum(self.outside_m(cells, xy) / settings.LEAST_REACH_M, 1)
        per_m = settings.ROUTE_WEIGHT * self._log_prior[cells] - settings.OUTSIDE_COST * outside
        return np.asarray(min(travel_m, _LONGEST_STRETCH_M) * per_m)

    def belief(self, floor: int, xy: Array, covariance_m2: Array) -> Belief:
        """A Gaussian, on the cells of that floor."""
        apart_m = self._xy - xy[:, None]
        squares = (np.linalg.inv(covariance_m2) @ apart_m * apart_m).sum(axis=0)
        squares[self._floor != floor] = np.inf
        squares[self.grid.rps] = np.inf
        weights = softmax(-squares / 2)
        return Belief(self.grid.inside_xy, self._floor, self.floors, self.grid.step_m, weights)

    def outside_m(self, cells: Array, xy: Array) -> Array:
        """How far each position is outside its cell."""
        apart_m = np.sqrt(np.square(xy - self._xy.take(cells, axis=1)).sum(axis=0))
        return np.maximum(apart_m - self.grid.step_m, 0)
