"""Fixes made calm enough for a home, where every change is a database row and may switch a lamp."""

import math
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from qaknn.core.fix import LOST, NO_MATCH, NO_SIGNAL, Fix
from qaknn.core.names import Floor
from qaknn.live.follower import Sighting

GRACE_S = 60.0

_NOWHERE = (None, None)
_POSITION_EVERY_S = 10.0
_POSITION_STEP_M = 0.5
_FREE_CHANGES = 3
_FIRST_HOLD_S = 5.0
_LONGEST_HOLD_S = 1200.0
_HALF_LIFE_S = 4 * 3600.0
# A change of zone is no flapping if the method is this sure, or the WSTA has gone this far.
_SURE_PROBABILITY = 0.9
_SURE_DISTANCE_M = 2.0

Value = TypeVar("Value")


class Damped(Generic[Value]):
    """Flap damping: the more a value has changed of late, the longer the next change must last."""

    def __init__(self, value: Value, now: float) -> None:
        self.value = value
        self._changes = 0.0
        self._lead_s = 0.0  # by how long other values have outlasted this one
        self._offered_at = now

    def offer(self, value: Value, now: float, is_sure: bool = False) -> None:
        step_s = now - self._offered_at
        self._offered_at = now
        self._changes *= 0.5 ** (step_s / _HALF_LIFE_S)
        if value == self.value:
            self._lead_s = max(self._lead_s - step_s, 0.0)
            return
        self._lead_s += step_s
        # hold = first hold * (2 ^ (changes - free changes) - 1)
        hold_s = _FIRST_HOLD_S * (2 ** min(self._changes - _FREE_CHANGES, 20) - 1)
        if is_sure or self._lead_s >= min(hold_s, _LONGEST_HOLD_S):
            self.value = value
            self._changes += not is_sure
            self._lead_s = 0.0


class Presence:
    """One WSTA. Times are in seconds, by any one clock."""

    def __init__(self, grace_s: float, now: float) -> None:
        self.home: bool | None = None  # unknown until it is heard, or the grace is over
        self.last_seen: dict[str, str | None] | None = None
        self._grace_s = grace_s
        self._heard_at = now
        self._located_at = now
        self._status = Damped(LOST, now)
        self._place: Damped[tuple[str | None, Floor]] = Damped(_NOWHERE, now)
        self._entry: Fix | None = None  # the fix with which the place last changed
        self._position: Fix | None = None
        self._positioned_at = -math.inf
        self._last_time = 0.0  # of the last fix in a zone

    @property
    def zone(self) -> str | None:
        return self._place.value[0]

    def update(self, sighting: Sighting, now: float) -> None:
        fix = sighting.fix
        self._status.offer(fix.status, now, is_sure=LOST in (fix.status, self._status.value))

        # At the start, a WSTA that seldom reports gets the time for its first report.
        patience_s = self._grace_s + (sighting.fresh_s if self.home is None else 0)
        if sighting.rssi_dbm and fix.status not in (LOST, NO_SIGNAL):
            self.home = True
            self._heard_at = now
        elif now - self._heard_at >= patience_s:
            self.home = False

        if fix.status != NO_MATCH and (fix.zone or fix.x is not None):
            self._located_at = now
            self._enter(fix, now)
            self._move(fix, now)
        elif now - self._located_at >= self._grace_s:
            self._place.offer(_NOWHERE, now, is_sure=True)
            self._entry = None
            self._position = None
        self._remember(fix)

    def as_dict(self) -> dict[str, Any]:
        zone, floor = self._place.value
        metres = {key: getattr(self._position, key, None) for key in ("x", "y", "radius_m")}
        return {
            "home": self.home,
            "status": self._status.value,
            "zone": zone,
            "floor": floor,
            **{key: None if value is None else round(value, 1) for key, value in metres.items()},
        }

    def _enter(self, fix: Fix, now: float) -> None:
        before = self._place.value
        is_sure = (
            self._entry is None
            or (fix.zone_probability or 0) >= _SURE_PROBABILITY
            or _distance_m(self._entry, fix) >= _SURE_DISTANCE_M
        )
        self._place.offer((fix.zone, fix.floor), now, is_sure)
        if self._entry is None or self._place.value != before:
            self._entry = fix

    def _move(self, fix: Fix, now: float) -> None:
        shown = self._position
        if (
            shown is None
            or (shown.x is None) != (fix.x is None)
            or (
                now - self._positioned_at >= _POSITION_EVERY_S
                and _distance_m(shown, fix) >= max(_POSITION_STEP_M, (fix.radius_m or 0) / 2)
            )
        ):
            self._position = fix
            self._positioned_at = now

    def _remember(self, fix: Fix) -> None:
        if self.zone:
            self.last_seen = {"zone": self.zone, "until": None}
            if fix.zone == self.zone:
                self._last_time = fix.time or 0.0
        elif self.last_seen and not self.last_seen["until"]:
            until = datetime.fromtimestamp(self._last_time, UTC).isoformat(timespec="seconds")
            self.last_seen = self.last_seen | {"until": until}


def _distance_m(one: Fix, other: Fix) -> float:
    if one.x is None or one.y is None or other.x is None or other.y is None:
        return 0.0
    return math.hypot(one.x - other.x, one.y - other.y)
