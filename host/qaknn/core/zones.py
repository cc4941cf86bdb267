"""Which named zone a position is in."""

from collections.abc import Sequence

import numpy as np

from qaknn.core.layout import Layout
from qaknn.core.names import Floor
from qaknn.core.scan import Array


class Zones:
    """Polygons come first, the smallest winning. Elsewhere the nearest RP's label counts."""

    def __init__(self, layout: Layout) -> None:
        polygons = [(name, zone.floor, np.array(zone.polygon)) for name, zone in layout.outlines()]
        self._polygons = sorted(polygons, key=lambda entry: _area(entry[2]))
        rps = [rp for rp in layout.rps.values() if not rp.test]
        self._rps = rps if any(rp.zone for rp in rps) else []
        self._rp_xy = np.array([(rp.x, rp.y) for rp in self._rps]).reshape(-1, 2)
        self._rp_floors = np.array([rp.floor for rp in self._rps], object)

    def __bool__(self) -> bool:
        return bool(self._polygons or self._rps)

    def at(self, x: float, y: float, floor: Floor) -> str | None:
        for name, polygon_floor, corners in self._polygons:
            if polygon_floor in (None, floor) and _contains(corners.tolist(), x, y):
                return name
        if not self._rps:
            return None
        apart_m = np.where(self._rp_floors == floor, np.hypot(*(self._rp_xy - (x, y)).T), np.inf)
        return self._rps[apart_m.argmin()].zone if apart_m.min() < np.inf else None


def _area(corners: Array) -> float:
    """The shoelace formula."""
    x, y = corners.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


def _contains(corners: Sequence[Sequence[float]], x: float, y: float) -> bool:
    inside = False
    for (x0, y0), (x1, y1) in zip(corners, [*corners[1:], corners[0]], strict=True):
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
    return inside
