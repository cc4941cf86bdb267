"""Where a survey is weak: the gaps between its RPs, and RPs that the APs cannot tell apart."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from qaknn.core.layout import Bounds, Layout
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey
from qaknn.methods.blunders import fingerprints_of, rps_alone, summed_squares_db2
from qaknn.methods.radio_map.grid import rp_spacing_m

_CELLS = 900
_MOST_PAIRS = 8
_PLACES_AT_ONCE = 64  # each is compared with all later ones
_APART_SPACINGS = 1.5  # neighbours are meant to look alike


@dataclass(frozen=True)
class Coverage:
    cell_m: list[float]  # width and depth
    xy: Array
    gap_m: Array
    best_next: tuple[float, float]


def bounds_with(layout: Layout, xy: Array) -> Bounds:
    """Round the layout and these spots, since a walk is no part of the layout."""
    if layout.has_a_map or layout.room.walls or not len(xy):
        xy = np.vstack([xy, np.reshape(layout.bounds(), (2, 2))])
    left, bottom = xy.min(axis=0)
    width, depth = np.ptp(xy, axis=0).clip(1)
    return left, bottom, left + width, bottom + depth


def coverage(layout: Layout, surveyed_xy: Array) -> Coverage:
    """The map is less sure in a wider gap, so the best next RP is the one that cuts gaps most."""
    low, high = np.reshape(bounds_with(layout, surveyed_xy), (2, 2))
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


@dataclass(frozen=True)
class LookAlike:
    first: Place
    second: Place
    apart_m: float
    difference_db: float  # RMS, over the APs that both asked for and either hears

    @property
    def name(self) -> str:
        ends = self.first, self.second
        if self.first.floor == self.second.floor:
            return " and ".join(end.name for end in ends)
        return " and ".join(f"{end.name} (floor {end.floor})" for end in ends)


def find_look_alikes(survey: Survey) -> list[LookAlike]:
    """The most alike first."""
    survey = rps_alone(survey)
    if len(survey.places) < 3:
        return []
    least_apart_m = _APART_SPACINGS * rp_spacing_m(survey)
    listened = survey.chances > 0
    fingerprints = fingerprints_of(survey, survey.means_dbm, listened)
    silent = (listened & (survey.readings == 0)).astype(float)
    asked = listened.sum(axis=1)
    pairs = []
    for start in range(0, len(fingerprints), _PLACES_AT_ONCE):
        some = slice(start, start + _PLACES_AT_ONCE)
        squares_db2, shared = summed_squares_db2(fingerprints[some], fingerprints[start:])
        # Rounded, so that pairs that are equally alike on paper tie here, and the earlier wins.
        means_db2 = squares_db2.round(6) / (shared - silent[some] @ silent[start:].T).clip(1)
        apart_m = cdist(survey.xy[some], survey.xy[start:])
        # Agreeing on under half of their APs says little: shared >= (a + b - shared) / 2
        comparable = 3 * shared >= asked[some, None] + asked[start:]
        means_db2[~np.triu(comparable & (apart_m > least_apart_m))] = np.inf
        for row, best in enumerate(means_db2.argmin(axis=1).tolist()):
            if math.isfinite(mean_db2 := means_db2[row, best]):
                ends = survey.places[start + row], survey.places[start + best]
                pairs.append(LookAlike(*ends, float(apart_m[row, best]), math.sqrt(mean_db2)))
    return sorted(pairs, key=lambda pair: pair.difference_db)[:_MOST_PAIRS]
