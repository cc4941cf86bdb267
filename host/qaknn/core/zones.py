"""Which named zone a position is in."""

from collections.abc import Sequence

import numpy as np

from qaknn.core.fix import Belief
from qaknn.core.layout import Ap, Layout, Rp
from qaknn.core.names import Floor
from qaknn.core.scan import Array

_SPOTS_AT_ONCE = 256


class Zones:
    """Polygons come first, the smallest winning. Elsewhere the nearest RP's label counts.

    Where a receiver's zone has neither, the receivers with a position count as RPs.
    """

    def __init__(self, layout: Layout) -> None:
        polygons = [(name, zone.floor, np.array(zone.polygon)) for name, zone in layout.outlines()]
        self._polygons = sorted(polygons, key=lambda entry: _area(entry[2]))
        rps = [rp for rp in layout.rps.values() if not rp.test]
        self._rps: list[Rp | Ap] = [*rps] if any(rp.zone for rp in rps) else []
        receivers = [ap for ap in layout.aps.values() if ap.receiver and ap.x is not None]
        if {ap.zone for ap in receivers if ap.zone} - layout.placed_zones():
            self._rps += receivers
        self._rp_xy = np.array([(rp.x, rp.y) for rp in self._rps]).reshape(-1, 2)
        self._rp_floors = np.array([rp.floor for rp in self._rps], object)
        self._names = layout.zone_names()
        self._floors = {name: {z.floor for z in each} for name, each in layout.zones.items()}
        # The zones that a position can be in. The others are only a name.
        self.placed = {name for name, _, _ in polygons} | {p.zone for p in self._rps if p.zone}
        self._numbered: tuple[Array, Array] | None = None  # a method's spots, and their zones

    def __bool__(self) -> bool:
        return bool(self._polygons or self._rps)

    def at(self, x: float, y: float, floor: Floor) -> str | None:
        for name, polygon_floor, corners in self._polygons:
            if polygon_floor in (None, floor) and contains(corners.tolist(), x, y):
                return name
        if not self._rps:
            return None
        apart_m = np.where(self._rp_floors == floor, np.hypot(*(self._rp_xy - (x, y)).T), np.inf)
        return self._rps[apart_m.argmin()].zone if apart_m.min() < np.inf else None

    def probabilities(self, belief: Belief) -> dict[str | None, float]:
        """Of each zone, and under None of being in no zone."""
        # P(zone) = the sum of the weights of its spots
        totals = np.bincount(self._known_numbers(belief), belief.weights, len(self._names) + 1)
        return dict(zip([*self._names, None], totals.tolist(), strict=True))

    def floor_of(self, zone: str | None) -> Floor:
        """None unless the layout has the zone on just one floor."""
        floors = self._floors.get(zone or "", set())
        return next(iter(floors)) if len(floors) == 1 else None

    def nearest_spot(
        self, zone: str, belief: Belief, x: float, y: float
    ) -> tuple[float, float, Floor] | None:
        """Of the belief's spots in the zone, on the floor where the zone is likeliest.

        A zone that is only a name may be wherever no other is.
        """
        number = self._names.index(zone) if zone in self.placed else len(self._names)
        spots = np.flatnonzero(self._known_numbers(belief) == number)
        if not len(spots):
            return None
        floor_index = belief.floor_index[spots[belief.weights[spots].argmax()]]
        spots = spots[belief.floor_index[spots] == floor_index]
        xy = belief.xy[spots]
        x, y = xy[np.hypot(*(xy - (x, y)).T).argmin()].tolist()
        return round(x, 6), round(y, 6), belief.floors[floor_index]

    def _known_numbers(self, belief: Belief) -> Array:
        known = self._numbered
        if known is None or known[0] is not belief.xy:
            known = self._numbered = belief.xy, self._numbers(belief)
        return known[1]

    def _numbers(self, belief: Belief) -> Array:
        """What `at` gives for each spot, as a place among the names, or one past them."""
        nowhere = len(self._names)
        number_of = {name: number for number, name in enumerate(self._names)}
        labels = np.array([number_of.get(rp.zone or "", nowhere) for rp in self._rps], int)
        numbers = np.full(len(belief.xy), nowhere)
        for floor_index, floor in enumerate(belief.floors):
            spots = np.flatnonzero(belief.floor_index == floor_index)
            for name, polygon_floor, corners in self._polygons:
                if polygon_floor in (None, floor):
                    inside = contains(corners.tolist(), *belief.xy[spots].T)
                    inside = np.broadcast_to(inside, spots.shape)
                    numbers[spots[inside]] = number_of[name]
                    spots = spots[~inside]
            rps = np.flatnonzero(self._rp_floors == floor)
            rp_x, rp_y = self._rp_xy[rps].T
            for start in range(0, len(spots) if len(rps) else 0, _SPOTS_AT_ONCE):
                some = spots[start : start + _SPOTS_AT_ONCE]
                apart_m2 = (belief.xy[some, :1] - rp_x) ** 2 + (belief.xy[some, 1:] - rp_y) ** 2
                numbers[some] = labels[rps[apart_m2.argmin(axis=1)]]
        return numbers


def _area(corners: Array) -> float:
    """The shoelace formula."""
    x, y = corners.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


def contains(
    corners: Sequence[Sequence[float]], x: float | Array, y: float | Array
) -> bool | Array:
    """The even-odd rule, for one position or many."""
    inside: bool | Array = False
    for (x0, y0), (x1, y1) in zip(corners, [*corners[1:], corners[0]], strict=True):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
