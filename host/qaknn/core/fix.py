"""The answer: a position with its radius and status."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from qaknn.core.names import Floor

NO_SIGNAL = "no-signal"
LOST = "lost"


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
