"""Joins a position with the captures in zones, and gives each fix its zone."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress, groupby, islice

import numpy as np

from qaknn.core.fix import NO_MATCH, Fix
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.core.zones import Zones
from qaknn.methods.health import Expectation
from qaknn.methods.zones.classifier import ZoneClassifier
from qaknn.methods.zones.fingerprints import hears
from qaknn.methods.zones.labels import stays_by_zone
from qaknn.methods.zones.receivers import ReceiverClassifier
from qaknn.tracking.zone_state import ZoneProbabilities, ZoneState, likeliest

ROOMS = "rooms"  # the method of a fix that has no position

_WORTH_NAMING = 0.01
_OFF_THE_MAP = 2 / 3
_MOST_DATED_BACK = 500  # fixes, whose beliefs wait in memory
_HELD_ODDS = 3.0  # for the zone that a tracked tag has been in, which its last levels do not know
_POSITION_IS_WRONG = 0.02  # the share that it leaves to each zone of a receiver or a capture

# For methods with no belief: the odds against a zone, by how many radii a position is clear of it.
_ODDS_BY_CLEARANCE = {0.1: 1.9, 0.4: 3.0, 0.8: 6.0}
_LEAST_RADIUS_M = 0.75  # also for methods that give none
_DIRECTIONS = [(math.cos(turn * math.pi / 4), math.sin(turn * math.pi / 4)) for turn in range(8)]


class ZoneFinder:
    """The captured zones compete with the rest of the site, where the position decides.

    It takes a fix as the position alone gives it, and `classified`, which is what the
    `classifier` makes of the same scans. There is a classifier if zones were captured by name.
    """

    def __init__(
        self,
        aps: tuple[str, ...],
        zones: Zones,
        classifier: ZoneClassifier | ReceiverClassifier | None,
        expectation: Expectation | None = None,
    ) -> None:
        self.aps = aps  # the classifier's columns
        self.classifier = classifier
        self.expectation = expectation
        self._zones = zones
        self._captured = classifier.zones if classifier else ()
        self._is_steady = isinstance(classifier, ReceiverClassifier)

    def settle(self, fix: Fix, classified: Array | None, state: ZoneState | None = None) -> Fix:
        """With the zone that a WSTA's `state` now holds, or else with the likeliest."""
        state = state or ZoneState()
        probabilities = self._probabilities(fix, classified, state)
        zone = state.update(fix, probabilities, self._is_steady)
        return self._in_zone(zone, fix, probabilities)

    def smooth(self, walk: Iterable[Fix], classified: Iterable[Array | None]) -> Iterator[Fix]:
        """As steady as a tracker, but a change is dated back to when the new zone took the lead."""
        state = ZoneState()

        def tracked() -> Iterator[tuple[Fix, ZoneProbabilities | None, str | None]]:
            for fix, each in zip(walk, classified, strict=True):
                probabilities = self._probabilities(fix, each, state)
                yield fix, probabilities, state.update(fix, probabilities, self._is_steady)

        for _, same_leader in groupby(tracked(), lambda step: step[1] and likeliest(step[1])):
            while steps := list(islice(same_leader, _MOST_DATED_BACK)):
                _, _, zone = steps[-1]
                for fix, probabilities, _ in steps:
                    yield self._in_zone(zone, fix, probabilities)

    def is_off_the_map(self, classified: Array | None) -> bool:
        """Whether a zone that is only a name wins. The map must learn nothing from such scans."""
        if classified is None:
            return False
        pairs = zip(self._captured, classified.tolist(), strict=False)
        return any(p > _OFF_THE_MAP and self.is_only_a_name(zone) for zone, p in pairs)

    def is_only_a_name(self, zone: str | None) -> bool:
        return zone is not None and zone not in self._zones.placed

    def _probabilities(
        self, fix: Fix, classified: Array | None, state: ZoneState
    ) -> ZoneProbabilities | None:
        by_position = self._by_position(fix, state)
        if classified is None:
            return by_position
        *captured, elsewhere = classified.tolist()
        return self._joined(
            dict(zip(self._captured, captured, strict=True)), elsewhere, by_position
        )

    def _joined(
        self, captured: dict[str, float], elsewhere: float, by_position: ZoneProbabilities | None
    ) -> ZoneProbabilities:
        # P(zone) = P(its captures) + P(elsewhere) P(zone | the position)
        joined: dict[str | None, float] = dict(captured.items())
        for zone, probability in (by_position or {None: 1.0}).items():
            joined[zone] = joined.get(zone, 0.0) + elsewhere * probability
        return joined

    def _by_position(self, fix: Fix, state: ZoneState) -> ZoneProbabilities | None:
        if fix.x is None or fix.y is None or fix.status == NO_MATCH or not self._zones:
            return None
        if fix.belief:
            return self._zones.probabilities(fix.belief)
        if fix.zone == state.zone or not state.has_begun:
            return {fix.zone: 1.0}
        radius_m = max(fix.radius_m or 0, _LEAST_RADIUS_M)
        odds = 1.0
        for radii, if_clear in _ODDS_BY_CLEARANCE.items():
            reach_m = radii * radius_m
            ring = ((fix.x + reach_m * dx, fix.y + reach_m * dy) for dx, dy in _DIRECTIONS)
            if any(self._zones.at(x, y, fix.floor) == state.zone for x, y in ring):
                break
            odds = if_clear
        return {fix.zone: odds / (odds + 1), state.zone: 1 / (odds + 1)}

    def _in_zone(self, zone: str | None, fix: Fix, probabilities: ZoneProbabilities | None) -> Fix:
        if probabilities is None:
            return fix
        has_position = fix.x is not None and fix.status != NO_MATCH
        if zone is None and not has_position:
            return replace(fix, status=NO_MATCH)
        if not has_position or self.is_only_a_name(zone):
            floor = self._zones.floor_of(zone)
            fix = Fix(time=fix.time, floor=floor, status="ok", method=ROOMS, dead_aps=fix.dead_aps)
        elif not fix.belief and (zone == fix.zone or zone not in self._captured):
            return replace(fix, zone=zone)  # the odds by clearance are too rough to be shown
        elif zone is not None and zone != fix.zone:
            fix = self._moved_into(zone, fix)
        if self._is_steady and fix.time is not None:
            probabilities = _with_prior(probabilities, zone)
        named = [(name, p) for name, p in probabilities.items() if name and p >= _WORTH_NAMING]
        named.sort(key=lambda pair: -pair[1])
        return replace(
            fix,
            zone=zone,
            zone_probability=round(probabilities.get(zone, 0.0), 3) if zone else None,
            zone_probabilities={name: round(p, 3) for name, p in named},
        )

    def _moved_into(self, zone: str, fix: Fix) -> Fix:
        """So that the dot agrees with the zone. The error that is claimed grows by the move."""
        if not fix.belief or fix.x is None or fix.y is None:
            return fix
        if fix.zone is None and zone not in self._zones.placed:
            return fix
        spot = self._zones.nearest_spot(zone, fix.belief, fix.x, fix.y)
        if spot is None:
            return fix
        x, y, floor = spot
        if fix.heading is not None and floor == fix.floor:
            return fix  # a robot steers by its pose, which must not stick at each door
        move_m = (x - fix.x, y - fix.y)
        if fix.covariance_m2:
            # C <- C + d d'
            (xx, xy), (_, yy) = (np.outer(move_m, move_m) + fix.covariance_m2).round(6).tolist()
            fix = replace(fix, covariance_m2=((xx, xy), (xy, yy)))
        radius_m = round((fix.radius_m or 0) + math.hypot(*move_m), 3)
        return replace(fix, x=x, y=y, floor=floor, radius_m=radius_m)


def _with_prior(probabilities: ZoneProbabilities, held: str | None) -> ZoneProbabilities:
    weights = {zone: p * (_HELD_ODDS if zone == held else 1) for zone, p in probabilities.items()}
    total = sum(weights.values())
    return {zone: weight / total for zone, weight in weights.items()}


class TagZoneFinder(ZoneFinder):
    """For tags, whose receivers' zones count as captured."""

    def __init__(self, survey: Survey, zones: Zones, classifier: ReceiverClassifier) -> None:
        super().__init__(survey.aps, zones, classifier if classifier.zones else None)
        # With no survey, the position knows nothing of a receiver that is not placed.
        is_mapped = np.isfinite(survey.ap_xyz[:, 0]) | survey.hears_anything
        mapped = compress(survey.receivers, is_mapped)
        self._of_receivers = {receiver.zone for receiver in mapped if receiver}

    def is_only_a_name(self, zone: str | None) -> bool:
        return super().is_only_a_name(zone) and zone not in self._of_receivers

    def _joined(
        self, captured: dict[str, float], elsewhere: float, by_position: ZoneProbabilities | None
    ) -> ZoneProbabilities:
        """The receivers rule zones out, and the position chooses among those that are left."""
        if not by_position:
            return super()._joined(captured, elsewhere, None)
        # P(zone | both) ~ P(zone | the position) sqrt(P(zone | the receivers) / max(P)).
        # The root is taken as both go by the same readings.
        best = max(elsewhere, *captured.values())
        weights = dict(by_position)
        for zone in self._zones.placed.intersection(captured):
            weight = weights.get(zone, 0.0) + _POSITION_IS_WRONG
            weights[zone] = weight * math.sqrt(max(captured[zone], elsewhere) / best)
        total = sum(weights.values())
        unplaced = {zone: p for zone, p in captured.items() if zone not in self._zones.placed}
        on_the_map = {zone: weight / total for zone, weight in weights.items()}
        return super()._joined(unplaced, 1 - sum(unplaced.values()), on_the_map)


class Finders:
    """A site may have WSTAs that hear its APs, and tags that its receivers hear."""

    def __init__(self, survey: Survey, zones: Zones, gives_positions: bool) -> None:
        self._receivers = ReceiverClassifier(survey)
        self.of_tags = TagZoneFinder(survey, zones, self._receivers)
        captures = [c for c in survey.zone_captures if not self._receivers.knows(c.rssi_dbm)]
        self.of_wstas = ZoneFinder(survey.aps, zones, None)
        is_needed = not gives_positions and not self._receivers.zones
        if is_needed or any(hears(capture.rssi_dbm) for capture in captures):
            mapped = stays_by_zone(survey, zones)
            captured = {capture.zone for capture in [*mapped, *captures]}
            is_covered = bool(mapped) and zones.placed <= captured and not survey.unsurveyed_rps
            wifi = survey.of_kind(receivers=False) if survey.is_mixed else survey
            has_elsewhere = gives_positions and wifi.gives_positions and not is_covered
            classifier = ZoneClassifier(captures, mapped, has_elsewhere)
            self.of_wstas = ZoneFinder(survey.aps, zones, classifier, classifier.expected_shares)

    def of(self, rssi_dbm: Array) -> ZoneFinder:
        """The one for these scans."""
        return self.of_tags if self._receivers.knows(rssi_dbm) else self.of_wstas
