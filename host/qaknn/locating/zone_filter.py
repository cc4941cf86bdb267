"""Keeps a WSTA at rest on a boundary from swapping zones all day."""

import math

from qaknn.locating.fix import Fix
from qaknn.methods.method import MAX_GAP_S
from qaknn.site.zones import Zones

_DWELL_S = 1.0
_MARGIN_M = 0.3
_MARGIN_OF_RADIUS = 0.4
_DIRECTIONS = [(math.cos(turn * math.pi / 4), math.sin(turn * math.pi / 4)) for turn in range(8)]


class ZoneFilter:
    """The zone changes once the position has stayed clear of it, by a margin, for a moment."""

    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._zone: str | None = None
        self._last_time = -math.inf
        self._left_at: float | None = None

    def update(self, time: float, fix: Fix) -> str | None:
        if fix.x is None or fix.y is None or not self._zones:
            return None
        starting = not 0 <= time - self._last_time <= MAX_GAP_S
        self._last_time = time
        if starting:
            self._zone, self._left_at = fix.zone, None
        elif fix.zone == self._zone or self._is_near(fix.x, fix.y, fix):
            self._left_at = None
        elif self._left_at is None:
            self._left_at = time
        elif time - self._left_at >= _DWELL_S:
            self._zone, self._left_at = fix.zone, None
        return self._zone

    def _is_near(self, x: float, y: float, fix: Fix) -> bool:
        margin_m = max(_MARGIN_M, _MARGIN_OF_RADIUS * (fix.radius_m or 0))
        around = ((x + margin_m * dx, y + margin_m * dy) for dx, dy in _DIRECTIONS)
        return any(self._zones.at(*spot, fix.floor) == self._zone for spot in around)
