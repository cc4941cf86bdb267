"""The answer: a position or a zone, with how sure it is."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from qaknn.core.names import Floor, listing
from qaknn.core.scan import Array
from qaknn.core.survey import Place

NO_SIGNAL = "no-signal"
NO_MATCH = "no-match"
LOST = "lost"

Covariance = tuple[tuple[float, float], tuple[float, float]]  # of x and y
Spot = tuple[float, float, Floor]

_MOST_PLACES_NAMED = 8


@dataclass(frozen=True, eq=False)
class Belief:
    """How likely each spot is. The spots are the same arrays in every belief of one method."""

    xy: Array
    floor_index: Array  # of each spot, among `floors`
    floors: tuple[Floor, ...]
    step_m: float  # between neighbouring spots
    weights: Array  # which add up to 1


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The k instances that voted for a fix, with the nearest first."""

    places: list[Place]
    distances_db: list[float | None]  # None where the method has no distance in dB
    aps: tuple[str, ...]
    features: Array  # of the window: equally many for each AP, and NaN if it was not heard
    nearest_features: Array
    has_quartiles: bool  # whether the features are Q1, Q2 and Q3


@dataclass(frozen=True)
class Finding:
    """A change since the survey: to APs, for which fixes allow from then on, or to places."""

    kind: Literal["swapped", "shifted", "moved", "stale"]
    aps: tuple[str, ...]  # two if they were swapped, none if the survey is stale, and else one
    shift_db: float | None = None  # of a shifted AP
    x: float | None = None  # roughly where a moved AP is now
    y: float | None = None
    spots: tuple[Spot, ...] = ()  # where the survey is stale,
    radius_m: float | None = None  # and how far round each
    places: tuple[str, ...] = ()  # what the site calls them, once it keeps the finding

    @property
    def subject(self) -> tuple[str, frozenset[str]]:
        """What stays the same while its figures are refined."""
        return self.kind, frozenset(self.aps)

    def covers(self, place: Place) -> bool:
        """Whether it calls the survey stale there."""
        return any(
            floor == place.floor and math.hypot(x - place.x, y - place.y) <= (self.radius_m or 0)
            for x, y, floor in self.spots
        )

    @property
    def summary(self) -> str:
        """For the line of a fix."""
        if self.kind == "stale":
            return "stale survey"
        if self.kind == "shifted":
            return f"{self.aps[0]} shifted {self.shift_db:+.0f} dB"
        return f"{' and '.join(self.aps)} {self.kind}"

    @property
    def sentence(self) -> str:
        if self.kind == "stale":
            places = listing(self.places or list(map(spot_name, self.spots)), _MOST_PLACES_NAMED)
            return f"The survey no longer fits what is heard near {places}."
        ap = self.aps[0]
        if self.kind == "swapped":
            return f"{ap} and {self.aps[1]} seem to have changed places."
        if self.kind == "moved":
            return f"{ap} seems to have been moved, to about ({self.x:.1f}, {self.y:.1f})."
        shift_db = self.shift_db or 0
        way = "louder" if shift_db > 0 else "weaker"
        return f"{ap} is {abs(shift_db):.0f} dB {way} than in the survey."

    @property
    def remedy(self) -> str:
        """What accepting it does."""
        return {
            "swapped": "Swap them in the site",
            "shifted": "Take its new level",
            "moved": "Take its new place",
            "stale": "Capture there again",
        }[self.kind]


def spot_name(spot: Spot) -> str:
    x, y, floor = spot
    return f"({round(x)}, {round(y)})" + ("" if floor is None else f" on floor {floor}")


@dataclass(frozen=True, kw_only=True)
class Fix:
    point: str | None = None
    time: float | None = None
    wsta: str | None = None
    x: float | None = None
    y: float | None = None
    radius_m: float | None = None
    heading: float | None = None  # with odometry: in radians, anticlockwise from x
    heading_sd: float | None = None  # its standard deviation
    floor: Floor = None
    zone: str | None = None
    status: str
    method: str
    dead_aps: tuple[str, ...] = ()
    shifted_aps: Mapping[str, float] = field(default_factory=dict)
    covariance_m2: Covariance | None = None
    zone_probability: float | None = None  # of `zone`
    zone_probabilities: Mapping[str, float] = field(default_factory=dict)  # the likeliest first
    findings: tuple[Finding, ...] = ()
    belief: Belief | None = field(default=None, compare=False, repr=False)
    neighbours: Neighbours | None = field(default=None, compare=False, repr=False)

    def as_dict(self) -> dict[str, Any]:
        """All but the belief and the neighbours, which are large."""
        content = vars(self).copy()
        del content["belief"], content["neighbours"]
        return content | {
            "shifted_aps": dict(self.shifted_aps),
            "zone_probabilities": dict(self.zone_probabilities),
            "findings": tuple(map(asdict, self.findings)),
        }
