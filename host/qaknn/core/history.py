"""Where WSTAs have been. Times are seconds since 1970."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeVar

from qaknn.core.names import Floor


@dataclass(slots=True)
class Span:
    """A time in which a WSTA's fix stayed much the same. What no span covers is a gap."""

    wsta: str
    start: float
    end: float
    x: float | None
    y: float | None
    radius_m: float | None
    floor: Floor
    zone: str | None
    status: str

    def as_dict(self) -> dict[str, Any]:
        return {  # spelled out, which is quicker than a loop, for millions of them
            "wsta": self.wsta,
            "start": self.start,
            "end": self.end,
            "x": self.x,
            "y": self.y,
            "radius_m": self.radius_m,
            "floor": self.floor,
            "zone": self.zone,
            "status": self.status,
        }


@dataclass(slots=True)
class Visit:
    """One stay of one WSTA in one zone."""

    wsta: str
    zone: str
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return round(1000 * (self.end - self.start)) / 1000  # far quicker than round(..., 3)

    def as_dict(self) -> dict[str, Any]:
        return {
            "wsta": self.wsta,
            "zone": self.zone,
            "start": self.start,
            "end": self.end,
            "seconds": self.seconds,
        }


SpanOrVisit = TypeVar("SpanOrVisit", Span, Visit)


@dataclass(frozen=True)
class ZoneEvent:
    """The start or the end of a visit."""

    event: Literal["enter", "leave"]
    wsta: str
    zone: str
    time: float
    seconds: float | None = None  # that the visit lasted, once it is over

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
