"""The answer: a position with its radius and status."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from qaknn.core.names import Floor

NO_SIGNAL = "no-signal"
NO_MATCH = "no-match"
LOST = "lost"

Covariance = tuple[tuple[float, float], tuple[float, float]]  # of x and y


@dataclass(frozen=True)
class Finding:
    """A change to the APs since the survey, for which fixes allow from then on."""

    kind: Literal["swapped", "shifted", "moved"]
    aps: tuple[str, ...]  # two if they were swapped, and else one
    shift_db: float | None = None  # of a shifted AP
    x: float | None = None  # roughly where a moved AP is now
    y: float | None = None


@dataclass(frozen=True, kw_only=True)
class Fix:
    point: str | None = None
    time: float | None = None
    wsta: str | None = None
    x: float | None = None
    y: float | None = None
    radius_m: float | None = None
    floor: Floor = None
    zone: str | None = None
    status: str
    method: str
    dead_aps: tuple[str, ...] = ()
    shifted_aps: Mapping[str, float] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
