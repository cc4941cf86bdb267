"""The spots that a fix can be at: a fine grid over the area of each floor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from qaknn.core.scan import Array
from qaknn.core.survey import BEYOND_THE_APS_M, Place, Survey, rectangle
from qaknn.core.zones import contains
from qaknn.methods.radio_map import settings

_MOST_CELLS = 6_000  # a fix costs time in proportion
_MOST_CELLS_FOR_TAGS = 1_600  # which come by the dozen, and are never placed more finely
_MOST_BOX_CELLS = 250_000  # with those that are far from any place, for the memory they take
_SPOTS_OUTSIDE = 200  # of each floor. Levels change slowly out there.


@dataclass(frozen=True)
class Grid:
    """Spots are the cells, then the RPs that are known exactly, and then some spots outside."""

    spacing_m: float  # between neighbouring places
    step_m: float  # between cells
    cells: Array  # the floor, column and row of each
    places: Array  # of the survey, for each RP among the spots
    home: Array  # the cell of each of those RPs
    xy: Array
    floor: Array
    prior: Array  # of the cells and the RPs, which make up the inside

    @cached_property
    def rps(self) -> slice:
        return slice(len(self.cells), len(self.prior))

    @cached_property
    def inside(self) -> slice:
        return slice(len(self.prior))

    @cached_property
    def inside_xy(self) -> Array:
        return self.xy[self.inside]

    @cached_property
    def log_prior(self) -> Array:
        return np.log(self.prior)

    @cached_property
    def outside(self) -> slice:
        return slice(len(self.prior), None)


@dataclass(frozen=True)
class _FloorShape:
    """What is known of one floor's shape. Any of the three may be empty."""

    rps: KDTree  # surveyed or not
    walked: KDTree
    outlines: list[Array]
    is_for_tags: bool  # which go wherever there are receivers, however little has been surveyed

    def bounds(self, spacing_m: float) -> Array:
        """The lower left corner and the upper right."""
        spots = [*self.outlines]
        margins_m = settings.MARGIN_SPACINGS * spacing_m, settings.PATH_REACH_M
        for tree, margin_m in zip((self.rps, self.walked), margins_m, strict=True):
            spots += [tree.data - margin_m, tree.data + margin_m]
        xy = np.concatenate(spots)
        return np.array([xy.min(axis=0), xy.max(axis=0)])


def make_grid(survey: Survey) -> Grid:
    floors = _floors(survey)
    spacing_m = _spacing_m(floors)
    most_cells = _MOST_CELLS_FOR_TAGS * len(floors) if survey.is_of_tags else _MOST_CELLS
    step_m, cells, cells_xy, chance = _cells(floors, spacing_m, min(most_cells, _MOST_CELLS))
    is_rp = np.array([place.is_rp for place in survey.places], bool)
    is_known = survey.readings.max(axis=1) >= settings.ENOUGH_READINGS
    # A tag is never put down just as it was held, so to a tag no RP is known exactly.
    places = np.flatnonzero(is_rp & is_known & (not survey.is_of_tags))
    # As a third coordinate, the site's size keeps floors from being neighbours.
    storey_m = np.ptp(cells_xy, axis=0).sum() + step_m
    _, home = KDTree(np.column_stack([cells_xy, cells[:, 0] * storey_m])).query(
        np.column_stack([survey.xy, survey.floor_index * storey_m])[places]
    )
    on_rps = np.full(
        len(places), settings.CHANCE_ON_AN_RP / max(is_rp.sum(), len(survey.area.rps), 1)
    )
    numbers = np.unique(cells[:, 0])
    outside_xy = np.concatenate([_outside(cells_xy[cells[:, 0] == n], step_m) for n in numbers])
    outside_floor = np.repeat(numbers, _SPOTS_OUTSIDE)
    return Grid(
        spacing_m=spacing_m,
        step_m=step_m,
        cells=cells,
        places=places,
        home=home,
        xy=np.concatenate([cells_xy, survey.xy[places], outside_xy]),
        floor=np.concatenate([cells[:, 0], survey.floor_index[places], outside_floor]),
        prior=np.concatenate([(1 - on_rps.sum()) * chance / chance.sum(), on_rps]),
    )


def rp_spacing_m(survey: Survey) -> float:
    return _spacing_m(_floors(survey))


def clusters(xy: Array, radius_m: float) -> Array:
    """A number for each point, shared with those within the radius of its cluster's first."""
    cluster = np.full(len(xy), -1)
    tree = KDTree(xy)
    count = 0
    for point in range(len(xy)):
        if cluster[point] < 0:
            near = np.array(tree.query_ball_point(xy[point], radius_m))
            cluster[near[cluster[near] < 0]] = count
            count += 1
    return cluster


def _floors(survey: Survey) -> list[_FloorShape]:
    floors = []
    for name in survey.floors:
        places = [place for place in (*survey.places, *survey.area.rps) if place.floor == name]
        rps = _tree([place for place in places if place.is_rp])
        walked = _tree([place for place in places if not place.is_rp])
        outlines = [np.array(corners) for floor, corners in survey.area.outlines if floor == name]
        if survey.is_of_tags and not outlines:
            outlines = _round_the_aps(survey.ap_xyz[:, :2])
        floors.append(_FloorShape(rps, walked, outlines, survey.is_of_tags))
    return floors


def _round_the_aps(xy: Array) -> list[Array]:
    xs, ys = xy[np.isfinite(xy[:, 0])].T.tolist()
    return [np.array(rectangle(xs, ys, BEYOND_THE_APS_M))] if xs else []


def _tree(places: list[Place]) -> KDTree:
    xy = np.array(list(dict.fromkeys((place.x, place.y) for place in places))).reshape(-1, 2)
    _, firsts = np.unique(clusters(xy, settings.SAME_FADING_M), return_index=True)
    return KDTree(xy[firsts])


def _spacing_m(floors: list[_FloorShape]) -> float:
    """The second nearest RP counts, so that RPs in close pairs do not shrink it."""
    size_m = max(np.ptp(floor.bounds(0), axis=0).max() for floor in floors)
    assumed_m = (
        float(min(size_m / settings.SPACINGS_ACROSS, settings.MOST_ASSUMED_SPACING_M)) or 1.0
    )
    trees = [floor.rps for floor in floors if floor.rps.n > 1]
    if not trees:
        return assumed_m
    gaps_m = [tree.query(tree.data, [min(tree.n, 3)])[0][:, 0] for tree in trees]
    spacing_m = float(np.quantile(np.concatenate(gaps_m), 0.75))
    # A few RPs far apart must not make the grid coarser than it was with none.
    is_bounded = all(floor.is_for_tags and floor.outlines for floor in floors)
    return min(spacing_m, assumed_m) if is_bounded else spacing_m


def _cells(
    floors: list[_FloorShape], spacing_m: float, most: int
) -> tuple[float, Array, Array, Array]:
    """The step, and the index, position and chance of each cell in the area."""
    corners = np.concatenate([floor.bounds(spacing_m) for floor in floors])
    low = corners.min(axis=0)
    high = corners.max(axis=0)
    step_m = max(
        spacing_m / settings.CELLS_PER_SPACING,
        (len(floors) * (high - low).prod() / _MOST_BOX_CELLS) ** 0.5,
    )
    while True:
        shape = np.maximum(np.round((high - low) / step_m), 1).astype(int)
        box = np.indices(shape).reshape(2, -1).T
        box_xy = (low + high) / 2 + (box - (shape - 1) / 2) * step_m
        chance = np.array([_chance(floor, box_xy, spacing_m, step_m) for floor in floors])
        floor, index = np.nonzero(chance)
        if len(index) <= max(most, len(floors)):
            cells = np.column_stack([floor, box[index]])
            return float(step_m), cells, box_xy[index], chance[floor, index]
        step_m *= max(1.05, (len(index) / most) ** 0.5)


def _chance(floor: _FloorShape, xy: Array, spacing_m: float, step_m: float) -> Array:
    """RPs and walks show where people go. The rest of an outline is possible too."""
    chance = _chance_by_rps(floor.rps, xy, spacing_m, step_m)
    off_path_m, _ = floor.walked.query(xy, distance_upper_bound=max(settings.PATH_REACH_M, step_m))
    on_path = np.exp(-((off_path_m / max(settings.WALK_CELL_M, step_m)) ** 2) / 2)
    off_path = settings.CHANCE_IN_A_GAP * np.exp(-2 * off_path_m / settings.PATH_REACH_M)
    chance = np.maximum.reduce([chance, on_path, off_path])
    elsewhere = settings.CHANCE_IN_A_GAP if floor.rps.n or floor.walked.n else 1
    for corners in floor.outlines:
        inside = np.broadcast_to(contains(corners.tolist(), *xy.T), len(xy)).copy()
        # An outline that is smaller than a cell gets the nearest.
        inside[np.abs(xy - corners.mean(axis=0)).sum(axis=1).argmin()] |= not inside.any()
        # That a tag is seldom where nobody surveyed is only believed as the survey grows.
        unsurveyed = np.mean(chance[inside] == 0) if floor.is_for_tags and inside.any() else 0
        chance[inside] = chance[inside].clip(max(elsewhere, unsurveyed))
    return chance


def _chance_by_rps(tree: KDTree, xy: Array, spacing_m: float, step_m: float) -> Array:
    margin_m = max(settings.MARGIN_SPACINGS * spacing_m, step_m / 2) + 1e-9
    in_bounds = ((xy >= tree.mins - margin_m) & (xy <= tree.maxes + margin_m)).all(axis=1)
    reach_m = max(settings.REACH_SPACINGS * spacing_m, settings.LEAST_REACH_M, 0.75 * step_m)
    apart_m, _ = tree.query(xy, distance_upper_bound=reach_m)
    is_likely = apart_m <= spacing_m  # a wider gap is more often furniture than floor
    return np.where(is_likely, 1, settings.CHANCE_IN_A_GAP) * (in_bounds & np.isfinite(apart_m))


def _outside(cells_xy: Array, step_m: float) -> Array:
    """Equally likely spots round the area and in its gaps, most of them close to it."""
    margin_m = 5 * settings.OUTSIDE_M + 2 * step_m
    low = cells_xy.min(axis=0) - margin_m
    high = cells_xy.max(axis=0) + margin_m
    xy = np.random.default_rng(0).uniform(low, high, (50 * _SPOTS_OUTSIDE, 2))
    apart_m, _ = KDTree(cells_xy).query(xy)
    is_outside = apart_m > max(step_m, settings.LEAST_REACH_M)
    chances = np.cumsum(np.exp(-apart_m / settings.OUTSIDE_M) * is_outside)
    return xy[chances.searchsorted(np.linspace(0, chances[-1], _SPOTS_OUTSIDE + 2)[1:-1])]
