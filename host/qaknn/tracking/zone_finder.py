"""What captures in zones add to a fix: the whole answer, or a second opinion on a position."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from qaknn.core.fix import NO_MATCH, Fix
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.core.zones import Zones, worth_naming
from qaknn.methods.zones.classifier import Rooms
from qaknn.methods.zones.labels import stays_by_zone
from qaknn.methods.zones.tracking import is_settled, steady_choice

ROOMS = "rooms"  # the method of a fix that has no position


class RoomFinder:
    """The captured zones compete with the rest of the site, where the position decides."""

    def __init__(self, survey: Survey, zones: Zones, gives_positions: bool) -> None:
        self.aps = survey.aps
        self._zones = zones
        mapped = stays_by_zone(survey, zones)
        captured = {zone_capture.zone for zone_capture in [*mapped, *survey.zone_captures]}
        is_covered = bool(mapped) and zones.placed <= captured and not survey.unsurveyed_rps
        self.rooms = Rooms(
            survey.zone_captures, mapped, has_blanks=gives_positions and not is_covered
        )

    def is_off_the_map(self, chances: Array | None) -> bool:
        """Whether a zone that is only a name wins. The map must learn nothing from such scans."""
        if chances is None:
            return False
        pairs = zip(self.rooms.zones, chances.tolist(), strict=False)
        return any(is_settled(chance) for zone, chance in pairs if zone not in self._zones.placed)

    def fix(self, placed: Fix, chances: Array | None, previous: Fix | None = None) -> Fix:
        """`placed` is what the position alone says. A tracker gives its `previous` fix."""
        if chances is None:
            return placed
        # The position's own zone gets all the votes for "elsewhere", as it is steady already.
        votes = self._shared_out(chances, {placed.zone: 1.0})
        if previous and previous.status in ("ok", NO_MATCH):
            zone = steady_choice(votes, previous.zone)
        else:
            zone = max(votes, key=votes.__getitem__)
        has_position = placed.x is not None and placed.status != NO_MATCH
        if zone is None and not has_position:
            return replace(placed, status=NO_MATCH)
        if has_position and zone == placed.zone and not placed.belief:
            return placed  # this method gives no probabilities

        # P(zone) = P(its captures) + P(elsewhere) P(zone | the position)
        by_position: dict[str | None, float] = {placed.zone: 1.0}
        if placed.belief:
            by_position = dict(placed.zone_probabilities.items())
        shares = self._shared_out(chances, by_position)
        if not has_position or (zone is not None and zone not in self._zones.placed):
            placed = Fix(
                time=placed.time, floor=self._zones.floor_of(zone), status="ok", method=ROOMS
            )
        elif zone is not None and zone != placed.zone:
            placed = self._moved_into(zone, placed)
        return replace(
            placed,
            zone=zone,
            zone_probability=round(shares.get(zone, 0.0), 3) if zone else None,
            zone_probabilities=worth_naming({name: p for name, p in shares.items() if name}),
        )

    def smooth(self, walk: Iterable[Fix], chances: Iterable[Array | None]) -> Iterator[Fix]:
        """As steady as a tracker, but a change is dated back to when the new zone took the lead."""
        steady = None
        undecided: list[tuple[Fix, Fix]] = []
        for placed, chance in zip(walk, chances, strict=True):
            steady = self.fix(placed, chance, previous=steady)
            leading = self.fix(placed, chance)
            undecided.append((steady, leading))
            if leading.zone == steady.zone:
                yield from (new if new.zone == steady.zone else old for old, new in undecided)
                undecided = []
        yield from (old for old, _ in undecided)

    def _shared_out(
        self, chances: Array, elsewhere: Mapping[str | None, float]
    ) -> dict[str | None, float]:
        shares: dict[str | None, float] = {}
        shares.update(zip(self.rooms.zones, chances[:-1].tolist(), strict=True))
        for zone, share in elsewhere.items():
            shares[zone] = shares.get(zone, 0.0) + float(chances[-1]) * share
        return shares

    def _moved_into(self, zone: str, fix: Fix) -> Fix:
        """The circle grows by the move, as the captures say nothing of where in the zone."""
        spot = self._zones.likeliest_spot(zone, fix.belief) if fix.belief else None
        if spot is None or fix.x is None or fix.y is None or fix.radius_m is None:
            return fix
        x, y, floor = spot
        radius_m = round(fix.radius_m + math.dist((x, y), (fix.x, fix.y)), 3)
        return replace(fix, x=x, y=y, floor=floor, radius_m=radius_m, covariance_m2=None)
