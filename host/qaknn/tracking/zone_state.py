"""Which zone a WSTA is said to be in. docs/methods.md has the reasons."""

import math
from collections.abc import Mapping

from qaknn.core.fix import NO_MATCH, Fix
from qaknn.core.scan import FAST_SCAN_S
from qaknn.methods.method import MAX_GAP_S

ZoneProbabilities = Mapping[str | None, float]  # None is "in no zone"

_IGNORED_ODDS = 1.5  # a WSTA in a doorway keeps its zone
_MOST_ODDS = 30.0  # no single fix is trusted further
_MOST_STEADY_ODDS = 1000.0  # enough for one scan to change the zone
_EVIDENCE_TO_CHANGE = 3.0  # half a second of sure fast scans, or two plain scans

# Flap damping, since in a home each change is a row in a database, and may switch a lamp.
_FREE_CHANGES = 3
_MOST_DOUBLINGS = 8
_HALF_LIFE_S = 4 * 3600.0
# A change is a real move if the new zone stays this much likelier, or the WSTA has gone this far.
_SURE_ODDS = 9.0
_SURE_STEADY_ODDS = 40.0  # as a lucky peak lasts for several fixes
_SURE_DISTANCE_M = 2.0


class ZoneState:
    """The zone changes soon when another is far likelier, and late when it is just so."""

    def __init__(self) -> None:
        self.zone: str | None = None
        self.has_begun = False
        self._time = -math.inf
        self._evidence = 0.0
        self._sure_evidence = 0.0
        self._doubtful_changes = 0.0
        self._mean_xy = 0j  # of the fixes that bore the zone out
        self._positions = 0

    def reconsider(self) -> None:
        """Let the next fix decide by itself whether the zone is outweighed."""
        self._time = -math.inf

    def update(
        self, fix: Fix, probabilities: ZoneProbabilities | None, are_steady: bool = False
    ) -> str | None:
        """A fix that has no probabilities is no news. Steady ones outlast a fade by themselves."""
        if probabilities is None:
            return self.zone
        step_s = self._step_s(fix.time)
        self._doubtful_changes *= 0.5 ** (step_s / _HALF_LIFE_S)
        xy = None
        if fix.x is not None and fix.y is not None and fix.status != NO_MATCH:
            xy = complex(fix.x, fix.y)
        if not self.has_begun:
            self.has_begun = True
            self.zone = likeliest(probabilities) if xy is None else fix.zone

        odds = self._odds_against(probabilities, _MOST_STEADY_ODDS if are_steady else _MOST_ODDS)
        # One wild fix changes nothing.
        is_confirmed = are_steady or self._evidence > 0 or step_s > MAX_GAP_S
        self._evidence = _cusum(self._evidence, odds / _IGNORED_ODDS, step_s)
        sure_odds = _SURE_STEADY_ODDS if are_steady else _SURE_ODDS
        self._sure_evidence = _cusum(self._sure_evidence, odds / sure_odds, step_s)
        if odds <= _IGNORED_ODDS and xy is not None:
            self._positions += 1
            self._mean_xy += (xy - self._mean_xy) / self._positions
        if odds > _IGNORED_ODDS and is_confirmed and self._evidence >= _EVIDENCE_TO_CHANGE:
            self._change_unless_damped(likeliest(probabilities), xy)
        return self.zone

    def _change_unless_damped(self, zone: str | None, xy: complex | None) -> None:
        moved_m = abs(xy - self._mean_xy) if xy is not None and self._positions else 0.0
        if self._sure_evidence >= _EVIDENCE_TO_CHANGE or moved_m >= _SURE_DISTANCE_M:
            self._doubtful_changes = 0.0  # they were of another place
        else:
            doublings = min(self._doubtful_changes - _FREE_CHANGES, _MOST_DOUBLINGS)
            if self._evidence < _EVIDENCE_TO_CHANGE * 2**doublings:
                return
            self._doubtful_changes += 1
        self.zone = zone
        self._evidence = 0.0
        self._sure_evidence = 0.0
        self._mean_xy = xy or 0j
        self._positions = int(xy is not None)

    def _step_s(self, time: float | None) -> float:
        """Endless if the clock was set back, or there is none."""
        before = self._time
        self._time = math.nan if time is None else time
        step_s = self._time - before
        if step_s == 0:  # the clock is too coarse for the scans
            return FAST_SCAN_S
        return step_s if step_s > 0 else math.inf

    def _odds_against(self, probabilities: ZoneProbabilities, most: float) -> float:
        rival = max((p for zone, p in probabilities.items() if zone != self.zone), default=0.0)
        held = probabilities.get(self.zone, 0.0)
        return max(rival, held / most) / max(held, rival / most)


def _cusum(evidence: float, ratio: float, step_s: float) -> float:
    # Page's CUSUM: g <- max(g + ln(ratio) sqrt(dt), 0). With the root, quick scans count for less
    # each, as they largely repeat each other.
    return max(0.0, evidence + math.log(ratio) * math.sqrt(step_s))


def likeliest(probabilities: ZoneProbabilities) -> str | None:
    return max(probabilities, key=probabilities.__getitem__)
