"""Which APs have a problem, by all that the WSTAs have heard."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from qaknn.core.fix import Finding, Fix
from qaknn.core.survey import Survey
from qaknn.live.follower import Sighting
from qaknn.mqtt.presence import Damped

_SILENCE_S = 60.0
_SILENT_FIXES = 10  # a phone that reports seldom misses a good AP now and then
_LONGEST_STEP_S = 1.0  # a pause of ours is no evidence
_SURE_SHARE = 0.9  # of the scans in each capture
_SURE_DBM = -75.0  # a weaker AP may be hidden by a closed door


@dataclass
class _Absence:
    """How long an AP has been missed since it was last heard."""

    seconds: float = 0.0
    fixes: int = 0


class ApHealth:
    """An AP is silent once it has been missed for long enough, and until any WSTA hears it."""

    def __init__(self) -> None:
        self._aps: Collection[str] = ()
        self._sure: dict[str | None, set[str]] = {}
        self._absences: dict[str, _Absence] = {}
        self._is_silent: dict[str, Damped[bool]] = {}
        self._counted: set[tuple[str | None, float | None]] = set()  # the fixes of the last update
        self._updated_at = -math.inf

    def learn(self, aps: Collection[str], survey: Survey | None) -> None:
        self._aps = aps
        self._sure = _surely_heard(survey) if survey else {}
        self._absences = {ap: gone for ap, gone in self._absences.items() if ap in aps}
        self._is_silent = {ap: silent for ap, silent in self._is_silent.items() if ap in aps}

    def update(self, sightings: Sequence[Sighting], now: float) -> None:
        step_s = min(now - self._updated_at, _LONGEST_STEP_S)
        self._updated_at = now
        fixes = [sighting.fix for sighting in sightings if sighting.fix.status == "ok"]
        new_fixes = [fix for fix in fixes if (fix.wsta, fix.time) not in self._counted]
        self._counted = {(fix.wsta, fix.time) for fix in fixes}
        newly_expected = self._expected(new_fixes)
        for ap in self._expected(fixes):
            absence = self._absences.setdefault(ap, _Absence())
            absence.seconds += step_s
            absence.fixes += ap in newly_expected
        for sighting in sightings:
            for ap in sighting.rssi_dbm:
                self._absences.pop(ap, None)

        silent = {
            ap
            for ap, absence in self._absences.items()
            if absence.seconds >= _SILENCE_S and absence.fixes >= _SILENT_FIXES
        }
        for ap in silent.union(self._is_silent):
            self._is_silent.setdefault(ap, Damped(False, now)).offer(ap in silent, now)

    def problems(self, findings: Sequence[Finding]) -> dict[str, str]:
        """The reason for each."""
        changed = {ap: finding.kind for finding in findings for ap in finding.aps}
        silent = {ap: "silent" for ap, is_silent in self._is_silent.items() if is_silent.value}
        return dict(sorted((changed | silent).items()))

    def _expected(self, fixes: Sequence[Fix]) -> set[str]:
        aps: set[str] = set()
        for fix in fixes:
            aps.update(fix.dead_aps, self._sure.get(fix.zone, ()), self._sure.get(None, ()))
        return {ap for ap in aps if ap in self._aps}


def _surely_heard(survey: Survey) -> dict[str | None, set[str]]:
    """The APs that every capture heard well: in each zone by name, and under None, anywhere.

    They stand in for `dead_aps`, which only one method gives, and only with positions.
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
