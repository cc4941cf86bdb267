"""The spots that a fix can be at: a fine grid over the surveyed part of each floor."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from qaknn.core.scan import Array
from qaknn.core.survey import Survey

_CELLS_PER_SPACING = 4
_REACH = 2.5  # spacings from the nearest RP
_LIKELY_REACH = 1.1  # a wider gap in the survey is more often a wall or a table than floor
_CHANCE_IN_A_GAP = 0.2
_MARGIN = 0.5  # spacings beyond the outermost RPs
_MOST_CELLS = 6_000
_MOST_BOX_CELLS = 250_000  # with those that are far from any RP


@dataclass(frozen=True)
class Grid:
    """Spots are the cells, and then the RPs themselves."""

    spacing_m: float  # between neighbouring RPs
    step_m: float
    cells: Array  # the floor, row and column of each
    chance: Array  # that the WSTA is in each cell, before any scan
    xy: Array
    floor: Array
    home: Array  # the cell nearest to each RP

    @property
    def rps(self) -> slice:
        return slice(len(self.cells), None)


def make_grid(survey: Survey) -> Grid:
    trees = _floor_trees(survey)
    spacing_m = _spacing_m(trees)
    low, high = survey.xy.min(axis=0), survey.xy.max(axis=0)
    size_m = high - low + 2 * _MARGIN * spacing_m
    step_m = max(
        spacing_m / _CELLS_PER_SPACING, (len(trees) * size_m.prod() / _MOST_BOX_CELLS) ** 0.5
    )
    while True:
        shape = np.maximum(np.round(size_m / step_m), 1).astype(int)
        box = np.indices(shape).reshape(2, -1).T
        box_xy = (low + high) / 2 + (box - (shape - 1) / 2) * step_m
        chance = np.array([_chance(tree, box_xy, spacing_m, step_m) for tree in trees])
        kept = chance > 0
        if kept.sum() <= max(_MOST_CELLS, len(trees)):
            break
        step_m *= max(1.05, (kept.sum() / _MOST_CELLS) ** 0.5)
    floor, index = np.nonzero(kept)
    apart = size_m.sum()  # as a third coordinate, this keeps floors from being neighbours
    home = KDTree(np.column_stack([box_xy[index], floor * apart])).query(
        np.column_stack([survey.xy, survey.floor_index * apart])
    )[1]
    return Grid(
        spacing_m,
        float(step_m),
        np.column_stack([floor, box[index]]),
        chance[kept] / chance.sum(),
        np.concatenate([box_xy[index], survey.xy]),
        np.concatenate([floor, survey.floor_index]),
        home,
    )


def rp_spacing_m(survey: Survey) -> float:
    return _spacing_m(_floor_trees(survey))


def _floor_trees(survey: Survey) -> list[KDTree]:
    floors = range(survey.floor_index.max() + 1)
    return [KDTree(survey.xy[survey.floor_index == floor]) for floor in floors]


def _spacing_m(trees: list[KDTree]) -> float:
    """The second nearest RP counts, so that RPs in close pairs do not shrink it."""
    gaps = np.concatenate([tree.query(tree.data, [min(tree.n, 3)])[0][:, 0] for tree in trees])
    return max(float(np.quantile(gaps[gaps > 0], 0.75)), 0.1) if gaps.any() else 1.0


def _chance(tree: KDTree, xy: Array, spacing_m: float, step_m: float) -> Array:
    margin_m = max(_MARGIN * spacing_m, step_m / 2) + 1e-9
    inside = ((xy >= tree.mins - margin_m) & (xy <= tree.maxes + margin_m)).all(axis=1)
    reach_m = max(_REACH * spacing_m, 0.75 * step_m)
    apart_m = tree.query(xy, distance_upper_bound=reach_m)[0]
    chance = np.where(apart_m <= _LIKELY_REACH * spacing_m, 1, _CHANCE_IN_A_GAP)
    return chance * (inside & np.isfinite(apart_m))
