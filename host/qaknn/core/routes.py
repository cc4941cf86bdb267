"""Where to go next: the order of the RPs, and a route to walk."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from qaknn.core.assembly import Snapshot, area_of
from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout
from qaknn.core.layout_changes import floor_for, is_on_floors
from qaknn.core.limits import MAX_SPAN_M
from qaknn.core.names import Floor, listing
from qaknn.core.scan import Array
from qaknn.core.zones import contains

Xy = tuple[float, float]

_FIRST_LAP_RPS = 5  # on each floor: about the middle and the four corners
_FEWEST_RPS_FOR_A_ROUTE = 4
_LANE_M = 1.5
_MOST_LANES = 12
_STRAIGHT_M = 0.05  # a spot that is this close to a leg needs no corner of its own


def helpful_order(snapshot: Snapshot, names: Collection[str]) -> list[str]:
    """These RPs in laps, each of which covers the whole site and doubles the RPs so far.

    The order follows from the layout alone, so it is the same after a capture or a break.
    Test points teach the methods nothing, and come last.
    """
    wanted = set(names)
    rps = snapshot.layout.rps
    ordered: list[str] = []
    for is_test in (False, True):
        group = [name for name, rp in rps.items() if rp.test == is_test]
        if not wanted.isdisjoint(group):
            places = tuple((rps[name].x, rps[name].y, rps[name].floor) for name in group)
            ordered += [group[index] for index in _in_laps(places)]
    return [name for name in ordered if name in wanted]


@lru_cache(maxsize=4)
def _in_laps(places: tuple[tuple[float, float, Floor], ...]) -> tuple[int, ...]:
    xy = np.array([place[:2] for place in places])
    by_floor: dict[Floor, list[int]] = {}
    for index, (_, _, floor) in enumerate(places):
        by_floor.setdefault(floor, []).append(index)
    floors = [np.array(indices)[_spread_out(xy[indices])] for indices in by_floor.values()]

    order: list[int] = []
    start = 0
    end = _FIRST_LAP_RPS
    while len(order) < len(places):
        for floor_rps in floors:
            lap = np.sort(floor_rps[start:end])
            here = xy[order[-1]] if order else xy.min(axis=0)
            order += lap[_tour(xy[lap], here)].tolist()
        floors.reverse()  # the next lap begins on the floor where this one ended
        start = end
        end *= 2
    return tuple(order)


def _spread_out(xy: Array) -> list[int]:
    """Farthest-point sampling, from the middle: each is the farthest from all before it."""
    xy = np.asfortranarray(xy)
    gaps_m2 = np.full(len(xy), np.inf)
    order = [int(_apart_m2(xy, xy.mean(axis=0)).argmin())]
    while len(order) < len(xy):
        np.minimum(gaps_m2, _apart_m2(xy, xy[order[-1]]), out=gaps_m2)
        gaps_m2[order[-1]] = -1
        order.append(int(gaps_m2.argmax()))
    return order


def _tour(xy: Array, here: Array) -> list[int]:
    """Always on to the nearest spot that is left."""
    left = np.array(xy, float, order="F")
    order = []
    for _ in range(len(xy)):
        nearest = int(_apart_m2(left, here).argmin())
        order.append(nearest)
        here = xy[nearest]
        left[nearest] = np.inf
    return order


def _apart_m2(xy: Array, spot: Array) -> Array:
    """Rounded, so that equal steps of a grid tie, and the earlier spot wins."""
    return np.round((xy[:, 0] - spot[0]) ** 2 + (xy[:, 1] - spot[1]) ** 2, 3)


def walked_floor(layout: Layout, floor: Floor) -> Floor:
    """The floor of a walk, which need not be named where there is only one."""
    floor = floor_for(layout, floor)
    floors = layout.floors() if is_on_floors(layout) else []
    if floor in (floors or [None]):
        return floor
    if not floors:
        raise SiteError(f"There is no floor {floor}, as the site has no floors. Leave it out.")
    raise SiteError(f"Choose the floor of the walk from {listing(floors)}.")


def checked_route(layout: Layout, route: Sequence[Sequence[float]]) -> list[Xy]:
    corners = [(float(x), float(y)) for x, y in route]
    if len(set(corners)) < 2:
        raise SiteError("A route needs at least two corners in different places. Add another.")
    site_corner = layout.bounds()[:2]
    for x, y in corners:
        if not math.dist((x, y), site_corner) <= MAX_SPAN_M:
            raise SiteError(f"The corner {x:g},{y:g} is far from the site. Give it in metres.")
    return corners


def suggested_route(layout: Layout, floor: Floor = None) -> list[Xy]:
    """The corners of a walk to and fro, over the RPs, or else the drawn zones, or else the room.

    RPs are preferred because they are known to be within reach, and may be marked on the floor.
    """
    floor = walked_floor(layout, floor)
    area = area_of(layout, [floor])
    rps = list(dict.fromkeys((rp.x, rp.y) for rp in area.rps if rp.floor == floor))
    zones = [zone.polygon for _, zone in layout.outlines() if zone.floor in (None, floor)]
    outlines = zones or [list(each.corners) for each in area.outlines if each.floor == floor]
    groups = [rps]
    if outlines and len(rps) < _FEWEST_RPS_FOR_A_ROUTE:
        groups = [list(_lanes(outline)) for outline in outlines]

    spots: list[Xy] = []
    for group in filter(None, groups):
        xy = np.array(group)
        here = np.array(spots[-1]) if spots else xy.min(axis=0)
        spots += [group[index] for index in _tour(xy, here)]
    if len(set(spots)) < 2:
        raise SiteError(
            "The site has no room, drawn zone or RPs from which to suggest a route. "
            "Give the route's corners, or survey the zones by name."
        )
    return _corners(spots)


def _lanes(outline: Sequence[Xy]) -> Iterator[Xy]:
    """Spots in lanes along the longer side. They lie closer along a lane, so a tour keeps to it."""
    low = np.min(outline, axis=0)
    size_m = np.ptp(outline, axis=0)
    lane_m = max(_LANE_M, size_m.min() / _MOST_LANES)
    counts = np.maximum(np.round(size_m / lane_m), 1).astype(int)
    counts[size_m.argmax()] *= 2
    for row, column in np.ndindex(counts[1], counts[0]):
        x, y = (low + size_m * (column + 0.5, row + 0.5) / counts).round(1).tolist()
        if contains(outline, x, y):
            yield x, y


def _corners(spots: Sequence[Xy]) -> list[Xy]:
    """Without the spots that a straight leg passes anyway."""
    corners = [spots[0]]
    for spot, following in pairwise(spots[1:]):
        before = complex(*spot) - complex(*corners[-1])
        leg = complex(*following) - complex(*corners[-1])
        # In units of the leg: the real part runs along it, and the imaginary part across.
        share = before / leg if leg else math.inf
        if not (0 <= share.real <= 1 and abs(share.imag * leg) <= _STRAIGHT_M):
            corners.append(spot)
    return [*corners, spots[-1]]
