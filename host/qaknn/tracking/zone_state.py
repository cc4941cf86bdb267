"""Keeps a WSTA at rest on a boundary from swapping zones all day."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from qaknn.core.fix import NO_MATCH, Fix
from qaknn.core.zones import Zones
from qaknn.methods.method import MAX_GAP_S

# A fix counts against the present zone as far as its own zone is likelier by more than this.
_LEAD_IGNORED = 0.4
_EVIDENCE_TO_LEAVE_S = 0.3
_LONGEST_SCAN_S = 0.45  # so that one slow scan alone cannot change the zone
# All the space outside the zones would otherwise outweigh a small zone with the WSTA in it.
_WEIGHT_OF_NO_ZONE = 0.5

# For methods that have no belief
_DIRECTIONS = [(math.cos(turn * math.pi / 4), math.sin(turn * math.pi / 4)) for turn in range(8)]


@dataclass(frozen=True)
class _Departure:
    """Fixes clear of the zone by a share of their radius, for so many scans and so long."""

    share_of_radius: float
    scans: int
    seconds: float


_DEPARTURES = (_Departure(0.8, 2, 0.5), _Departure(0.4, 4, 1.0), _Departure(0.1, 10, 3.0))
_LEAST_RADIUS_M = 0.75  # also for methods that give none


class ZoneFilter:
    """The zone changes soon when another is far likelier, and late when it is just so."""

    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._zone: str | None = None
        self._last_time = -math.inf
        self._evidence_s = 0.0
        self._runs: dict[_Departure, tuple[float, int]] = {}  # when each began, and its scans

    def redraw(self, zones: Zones, names: Collection[str]) -> None:
        """Go by these zones from now on. If the present one is gone, the next fix decides."""
        self._zones = zones
        if self._zone is not None and self._zone not in names:
            self._last_time = -math.inf

    def update(self, time: float, fix: Fix) -> str | None:
        if fix.x is None or fix.y is None or fix.status == NO_MATCH or not self._zones:
            return None
        step_s = time - self._last_time
        self._last_time = time
        if not 0 <= step_s <= MAX_GAP_S:
            changes = True
        elif fix.belief is not None:
            changes = self._is_outweighed(step_s, fix)
        else:
            changes = fix.zone == self._zone or self._has_left(time, fix.x, fix.y, fix)
        if changes:
            self._zone = fix.zone
            self._evidence_s = 0.0
            self._runs = {}
        return self._zone

    def _is_outweighed(self, step_s: float, fix: Fix) -> bool:
        # Page's CUSUM: g <- max(g + (P(the fix's zone) - P(the present zone) - margin) dt, 0)
        weight = _WEIGHT_OF_NO_ZONE if self._zone is None else 1
        lead = _probability(fix, fix.zone) - weight * _probability(fix, self._zone)
        gained_s = (lead - _LEAD_IGNORED) * min(step_s, _LONGEST_SCAN_S)
        self._evidence_s = max(self._evidence_s + gained_s, 0)
        return self._evidence_s >= _EVIDENCE_TO_LEAVE_S

    def _has_left(self, time: float, x: float, y: float, fix: Fix) -> bool:
        for rule in _DEPARTURES:
            since, scans = self._runs.pop(rule, (time, 0))
            margin_m = rule.share_of_radius * max(fix.radius_m or 0, _LEAST_RADIUS_M)
            around = ((x + margin_m * dx, y + margin_m * dy) for dx, dy in _DIRECTIONS)
            if all(self._zones.at(*spot, fix.floor) != self._zone for spot in around):
                self._runs[rule] = since, scans + 1
                if scans + 1 >= rule.scans and time - since >= rule.seconds:
                    return True
        return False


def _probability(fix: Fix, zone: str | None) -> float:
    if zone is None:
        return 1 - sum(fix.zone_probabilities.values())
    return fix.zone_probabilities.get(zone, 0)
