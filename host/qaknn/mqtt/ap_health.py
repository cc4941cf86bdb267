"""Which APs have a problem, by all that the WSTAs have heard."""

from collections.abc import Collection, Sequence

import numpy as np

from qaknn.core.fix import Finding
from qaknn.core.survey import Survey
from qaknn.engine.follower import Sighting

_SILENCE_S = 60.0
_SURE_SHARE = 0.9  # of the scans in each capture
_SURE_DBM = -80.0  # a weaker AP may be hidden by a closed door


class ApHealth:
    """An AP is silent once it has been missed for a minute, and until any WSTA hears it."""

    def __init__(self) -> None:
        self._aps: Collection[str] = ()
        self._sure: dict[str | None, set[str]] = {}
        self._missed_s: dict[str, float] = {}
        self._updated_at: float | None = None

    def learn(self, aps: Collection[str], survey: Survey | None) -> None:
        self._aps = aps
        self._sure = _surely_heard(survey) if survey else {}
        self._missed_s = {ap: time_s for ap, time_s in self._missed_s.items() if ap in aps}

    def update(self, sightings: Sequence[Sighting], now: float) -> None:
        # A pause of ours is no evidence.
        step_s = 0.0 if self._updated_at is None else min(now - self._updated_at, 1.0)
        self._updated_at = now
        missed: set[str] = set()
        for sighting in sightings:
            fix = sighting.fix
            if fix.status == "ok":
                missed.update(fix.dead_aps, self._sure.get(fix.zone, ()), self._sure.get(None, ()))
        for ap in missed.intersection(self._aps):
            self._missed_s[ap] = self._missed_s.get(ap, 0.0) + step_s
        for sighting in sightings:
            for ap in sighting.rssi_dbm:
                self._missed_s.pop(ap, None)

    def problems(self, findings: Sequence[Finding]) -> dict[str, str]:
        """The reason for each."""
        changed = {ap: finding.kind for finding in findings for ap in finding.aps}
        silent = [ap for ap, time_s in self._missed_s.items() if time_s >= _SILENCE_S]
        return dict(sorted((changed | dict.fromkeys(silent, "silent")).items()))


def _surely_heard(survey: Survey) -> dict[str | None, set[str]]:
    """The APs that every capture heard well: in each zone by name, and under None, anywhere.

    They stand in for `dead_aps`, which only one method gives, and only with positions.
    """
    sure: dict[str | None, np.ndarray] = {}
    captures = [(None, stay.rssi_dbm) for stay in survey.stays]
    for zone, rssi_dbm in [*captures, *((visit.zone, visit.rssi_dbm) for visit in survey.visits)]:
        is_sure = (rssi_dbm >= _SURE_DBM).sum(axis=0) >= _SURE_SHARE * len(rssi_dbm)
        for key in {zone, None}:
            sure[key] = sure.get(key, True) & is_sure
    return {key: {survey.aps[ap] for ap in np.flatnonzero(mask)} for key, mask in sure.items()}
