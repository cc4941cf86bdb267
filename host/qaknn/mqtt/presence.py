"""Which WSTAs and APs are there, told calmly: in a home, every change is a row in a database."""

import math
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

import numpy as np

from qaknn.core.fix import LOST, NO_MATCH, NO_SIGNAL, Finding, Fix
from qaknn.core.names import Floor
from qaknn.core.survey import Survey
from qaknn.tracking.pipeline import Sighting

GRACE_S = 60.0

_POSITION_EVERY_S = 10.0
_POSITION_STEP_M = 0.5
_SURE_DISTANCE_M = 2.0  # after so long a way, a change of floor is no flapping

_FREE_CHANGES = 3
_FIRST_HOLD_S = 5.0
_LONGEST_HOLD_S = 1200.0
_HALF_LIFE_S = 4 * 3600.0

_SILENCE_S = 60.0
_SILENT_FIXES = 10  # a phone that reports seldom misses a good AP now and then
_LONGEST_STEP_S = 1.0  # a pause of ours is no evidence
_SURE_SHARE = 0.9  # of the scans in each capture
_SURE_DBM = -75.0  # a weaker AP may be hidden by a closed door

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
        self.zone: str | None = None
        self.last_seen: dict[str, str | None] | None = None
        self._grace_s = grace_s
        self._heard_at = now
        self._located_at = now
        self._status = Damped(LOST, now)
        self._floor: Damped[Floor] = Damped(None, now)
        self._entry: Fix | None = None  # the fix with which the zone or the floor last changed
        self._position: Fix | None = None
        self._positioned_at = -math.inf
        self._last_time = 0.0  # of the last fix in a zone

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
            self.zone = None
            self._floor.offer(None, now, is_sure=True)
            self._entry = None
            self._position = None
        self._remember(fix)

    def as_dict(self) -> dict[str, Any]:
        metres = {key: getattr(self._position, key, None) for key in ("x", "y", "radius_m")}
        return {
            "home": self.home,
            "status": self._status.value,
            "zone": self.zone,
            "floor": self._floor.value,
            **{key: None if value is None else round(value, 1) for key, value in metres.items()},
        }

    def _enter(self, fix: Fix, now: float) -> None:
        """The tracker has settled the zone, but not the floor."""
        floor_before = self._floor.value
        is_new_zone = self._entry is None or fix.zone != self.zone
        has_walked = self._entry is not None and _distance_m(self._entry, fix) >= _SURE_DISTANCE_M
        self.zone = fix.zone
        self._floor.offer(fix.floor, now, is_sure=is_new_zone or has_walked)
        if is_new_zone or self._floor.value != floor_before:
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


@dataclass
class _Absence:
    """How long an AP has been missed since it was last heard and believed."""

    seconds: float = 0.0
    fixes: int = 0
    reason: str = "silent"


class ApHealth:
    """An AP has failed once it has been missed for long enough, and until any WSTA hears it.

    One that is heard while the fix calls it dead is stuck, and that does not count as hearing it.
    """

    def __init__(self) -> None:
        self._aps: Collection[str] = ()
        self._sure: dict[str | None, set[str]] = {}
        self._absences: dict[str, _Absence] = {}
        self._failures: dict[str, Damped[str | None]] = {}
        self._offline: Set[str] = frozenset()
        self._counted: set[tuple[str | None, float | None]] = set()  # the scans of the last update
        self._updated_at = -math.inf

    def learn(self, aps: Collection[str], survey: Survey | None) -> None:
        self._aps = aps
        self._sure = _surely_heard(survey) if survey else {}
        self._absences = {ap: gone for ap, gone in self._absences.items() if ap in aps}
        self._failures = {ap: failure for ap, failure in self._failures.items() if ap in aps}

    def update(
        self, sightings: Sequence[Sighting], now: float, offline: Set[str] = frozenset()
    ) -> None:
        """`offline` has the receivers that are known to be."""
        step_s = min(now - self._updated_at, _LONGEST_STEP_S)
        self._updated_at = now
        scanning = [each for each in sightings if each.fix.status == "ok" and not each.trouble]
        by_scan = {_last_scan(each): each.fix for each in scanning}
        fixes = list(by_scan.values())
        new_fixes = [fix for scan, fix in by_scan.items() if scan not in self._counted]
        self._counted = set(by_scan)
        newly_expected = self._expected(new_fixes)
        for ap in self._offline - offline:
            self._absences.pop(ap, None)
        self._offline = offline
        for ap in self._expected(fixes) | offline:
            absence = self._absences.setdefault(ap, _Absence())
            absence.seconds += step_s
            absence.fixes += ap in newly_expected
        for sighting in sightings:
            for ap in (self._absences.keys() & sighting.rssi_dbm.keys()) - offline:
                if ap in sighting.fix.dead_aps:
                    self._absences[ap].reason = "stuck"
                else:
                    del self._absences[ap]

        failed = {
            ap: "offline" if ap in offline else absence.reason
            for ap, absence in self._absences.items()
            if absence.seconds >= _SILENCE_S and (absence.fixes >= _SILENT_FIXES or ap in offline)
        }
        for ap in failed.keys() | self._failures.keys():
            self._failures.setdefault(ap, Damped(None, now)).offer(failed.get(ap), now)

    def problems(self, findings: Sequence[Finding]) -> dict[str, str]:
        """The reason for each."""
        changed = {ap: finding.kind for finding in findings for ap in finding.aps}
        failed = {ap: failure.value for ap, failure in self._failures.items() if failure.value}
        return dict(sorted((changed | failed).items()))

    def _expected(self, fixes: Sequence[Fix]) -> set[str]:
        aps: set[str] = set()
        for fix in fixes:
            aps.update(fix.dead_aps, self._sure.get(fix.zone, ()), self._sure.get(None, ()))
        return {ap for ap in aps if ap in self._aps}


def _last_scan(sighting: Sighting) -> tuple[str | None, float | None]:
    """Odometry makes many fixes from one scan, which are no new evidence of an AP's silence."""
    scans = sighting.recent_scans
    return sighting.fix.wsta, scans[-1].time if scans else sighting.fix.time


def _surely_heard(survey: Survey) -> dict[str | None, set[str]]:
    """The APs that every capture heard well: in each zone by name, and under None, anywhere.

    They add to `dead_aps`, which has silent APs only with radio-map or with captured zones.
    """
    sure: dict[str | None, np.ndarray] = {}
    captures = [(None, stay.rssi_dbm) for stay in survey.stays]
    for zone, rssi_dbm in [
        *captures,
        *((zone_capture.zone, zone_capture.rssi_dbm) for zone_capture in survey.zone_captures),
    ]:
        is_sure = (rssi_dbm >= _SURE_DBM).sum(axis=0) >= _SURE_SHARE * len(rssi_dbm)
        for key in {zone, None}:
            sure[key] = sure.get(key, True) & is_sure
    return {key: {survey.aps[ap] for ap in np.flatnonzero(mask)} for key, mask in sure.items()}
