"""Walls and floors: the multi-wall model of COST 231, with a fixed loss for each that is passed."""

import numpy as np

from qaknn.core.layout import Changes, Layout, Zone
from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.core.zones import contains

WALL_DB = 3.4  # COST 231's light wall
FLOOR_DB = 18.3  # and its concrete floor
STOREY_M = 2.8
_THICKEST_WALL_M = 0.35  # outlines that are this close are the two faces of one wall
_ON_THE_WALL_M = 0.01

# Each room's floor, and its left, bottom, right and top.
_ROOMS = {
    "kitchen": (0, 0, 0, 4, 4),
    "dining room": (0, 0, 4, 4, 8),
    "hall": (0, 4, 0, 6, 8),
    "living room": (0, 6, 0, 10, 8),
    "study": (1, 0, 0, 4, 4),
    "bathroom": (1, 0, 4, 4, 8),
    "landing": (1, 4, 0, 6, 8),
    "bedroom": (1, 6, 0, 10, 8),
}
_APS = ((0, 0.3, 0.3), (0, 9.7, 4), (0, 0.3, 7.7), (1, 9.7, 0.3), (1, 0.3, 3.5), (1, 9.7, 7.7))


def house() -> Changes:
    """Eight rooms on two floors of 10 by 8 m, with six APs, and an RP every two metres."""
    spots = [(floor, x, y) for floor in (0, 1) for y in (1, 3, 5, 7) for x in (1, 3, 5, 7, 9)]
    return {
        "room": {"width_m": 10, "depth_m": 8, "wsta_height_m": 1.0},
        "aps": {
            f"AP{n}": {"x": x, "y": y, "z": 2.0, "floor": floor}
            for n, (floor, x, y) in enumerate(_APS, 1)
        },
        "rps": {
            f"RP{n}": {"x": x, "y": y, "floor": floor} for n, (floor, x, y) in enumerate(spots, 1)
        },
        "zones": {
            name: {"floor": floor, "polygon": [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]}
            for name, (floor, x0, y0, x1, y1) in _ROOMS.items()
        },
    }


class Building:
    """A layout's floors, with a wall along each zone's outline."""

    def __init__(
        self, layout: Layout, wall_db: float = WALL_DB, floor_db: float = FLOOR_DB
    ) -> None:
        self._wall_db = wall_db
        self._floor_db = floor_db
        self._floors = layout.floors() or [None]
        zones = [zone for _, zone in layout.outlines()]
        self._walls = [
            _walls([zone for zone in zones if zone.floor in (None, floor)])
            for floor in self._floors
        ]
        self.ap_storeys = np.array([self.storey(ap.floor) for ap in layout.aps.values()])

    def storey(self, floor: Floor) -> int:
        """Counted from the lowest, which is also where anything without a floor is."""
        return 0 if floor is None else self._floors.index(floor)

    def loss_db(self, ap_xy: Array, x: float, y: float, storey: int) -> Array:
        """From each AP. The walls that count are those of the WSTA's own floor."""
        walls = _crossings(np.array([x, y]), ap_xy, self._walls[storey])
        # L = the walls passed * the loss of one + the floors passed * the loss of one
        return walls * self._wall_db + np.abs(self.ap_storeys - storey) * self._floor_db


def _walls(zones: list[Zone]) -> Array:
    """The two ends of each. A zone within another, such as a desk, is no room and has none."""
    ends: list[tuple[Array, Array]] = []
    for zone in zones:
        corners = np.array(zone.polygon)
        drawn_in = corners + 0.01 * (corners.mean(axis=0) - corners)
        others = (other for other in zones if other.polygon != zone.polygon)
        if not any(np.all(contains(other.polygon, *drawn_in.T)) for other in others):
            ends += zip(corners, np.roll(corners, 1, axis=0), strict=True)
    return np.array(ends).reshape(-1, 2, 2)


def _crossings(spot: Array, ap_xy: Array, walls: Array) -> Array:
    """How many walls the straight line from the spot to each AP goes through."""
    if not len(walls):
        return np.zeros(len(ap_xy), int)
    ray = (ap_xy - spot)[:, None]
    to_wall = walls[:, 0] - spot
    wall = walls[:, 1] - walls[:, 0]
    # spot + t ray = the wall's start + u wall. Parallel lines give no finite t.
    with np.errstate(divide="ignore", invalid="ignore"):
        t = _cross(to_wall, wall) / _cross(ray, wall)
        u = _cross(to_wall, ray) / _cross(ray, wall)
        length_m = np.linalg.norm(ray, axis=2)
        along_m = t * length_m
    is_between = (along_m > _ON_THE_WALL_M) & (along_m < length_m - _ON_THE_WALL_M)
    met_m = np.sort(np.where(is_between & (u >= 0) & (u <= 1), along_m, np.nan))
    return (np.diff(met_m, prepend=-np.inf) > _THICKEST_WALL_M).sum(axis=1)


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
