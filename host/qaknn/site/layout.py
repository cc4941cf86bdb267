"""What site.toml holds, and the rules that it must keep."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from qaknn.limits import MAX_APS, MAX_NAME_LENGTH, MAX_RPS, MAX_SPAN_M
from qaknn.scans import Floor
from qaknn.tables import cells
from qaknn.tables.headings import heading

FORMAT = 1

Bounds = tuple[float, float, float, float]  # left, bottom, right, top

_JOINERS = dict.fromkeys((0x200C, 0x200D))  # invisible, but Persian and emoji need them


def _name(text: str) -> str:
    if not text or len(text) > MAX_NAME_LENGTH:
        raise ValueError(f"a name needs 1 to {MAX_NAME_LENGTH} characters")
    if not text.translate(_JOINERS).isprintable() or text != " ".join(text.split()):
        raise ValueError("a name cannot have control characters or stray spaces")
    return text


def _ap_name(text: str) -> str:
    if heading(text).role not in (None, "other") or cells.number(text, "dbm") < 0:
        raise ValueError("that name would be taken for another column in a capture")
    return text


def _bssid(text: str) -> str:
    if address := cells.bssid(text):
        return address
    raise ValueError("a BSSID looks like 5e:cf:7f:01:02:03")


Name = Annotated[str, AfterValidator(_name)]
Metres = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Length = Annotated[Metres, Field(gt=0, le=MAX_SPAN_M)]
Channel = Annotated[int, Field(ge=1, le=14, strict=True)]
FloorName = Annotated[Floor, BeforeValidator(lambda f: None if f is None else cells.floor(str(f)))]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Room(Section):
    width_m: Length | None = None
    depth_m: Length | None = None
    wsta_height_m: Metres | None = None


class Radio(Section):
    channel: Annotated[Channel, Field(le=13)] = 4
    standard: Annotated[str, Field(pattern="^[bgn]$")] = "g"
    txpower_dbm: Annotated[float, Field(ge=0, le=20.5)] = 17


class Network(Section):
    http_port: Annotated[int, Field(ge=1, le=65535)] = 80
    announce_port: Annotated[int, Field(ge=1024, le=65535)] = 47474


class Locating(Section):
    method: str = "radio-map"
    k: Annotated[int, Field(ge=1)] | None = None
    window: Annotated[int, Field(ge=1, le=1000)] = 10
    scans_per_capture: Annotated[int, Field(ge=1, le=100_000)] = 60


class PathLoss(Section):
    """For trilateration, in place of the model that it would fit to the survey."""

    level_1m_dbm: Annotated[float, Field(ge=-130, le=0)]
    exponent: Annotated[float, Field(ge=0.5, le=10)]


class Ap(Section):
    x: Metres | None = None
    y: Metres | None = None
    z: Metres | None = None
    floor: FloorName = None
    bssid: Annotated[str, AfterValidator(_bssid)] | None = None
    channel: Channel | None = None
    existing: bool = False  # the building's own, so not one that we flash

    @model_validator(mode="after")
    def _whole_position(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise ValueError("give both x and y, or neither")
        return self


class Rp(Section):
    x: Metres
    y: Metres
    floor: FloorName = None
    zone: Name | None = None
    test: bool = False  # surveyed to measure the error, and kept from every method


class Zone(Section):
    polygon: Annotated[list[tuple[Metres, Metres]], Field(min_length=3, max_length=1000)]
    floor: FloorName = None


class Wsta(Section):
    address: str | None = None
    board: str | None = None  # the station's MAC, by which flashing knows the board again


class Plan(Section):
    """A picture of a floor, placed by its lower left corner."""

    x: Metres = 0
    y: Metres = 0
    width_m: Length
    floor: FloorName = None


class Layout(Section):
    format: int
    room: Room = Room()
    radio: Radio = Radio()
    network: Network = Network()
    locating: Locating = Locating()
    path_loss: PathLoss | None = None
    aps: Annotated[
        dict[Annotated[Name, AfterValidator(_ap_name)], Ap], Field(max_length=MAX_APS)
    ] = {}
    rps: Annotated[dict[Name, Rp], Field(max_length=MAX_RPS)] = {}
    zones: dict[Name, Zone] = {}
    wstas: dict[Name, Wsta] = {}
    plans: dict[Annotated[str, Field(pattern=r"^[\w-][\w .-]*\.(png|jpe?g|webp)$")], Plan] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _refuse_twins("aps", "name", map(cells.name_key, self.aps))
        _refuse_twins("aps", "bssid", (ap.bssid for ap in self.aps.values() if ap.bssid))
        _refuse_twins("rps", "name", map(cells.name_key, self.rps))
        unplaced = [name for name, rp in self.rps.items() if rp.floor is None]
        if 0 < len(unplaced) < len(self.rps):
            raise ValueError(f"rps.{unplaced[0]} has no floor, though other RPs have one")
        self._refuse_sprawl()
        return self

    def _refuse_sprawl(self) -> None:
        for axis in (0, 1):
            spots = sorted((spot[axis], key) for key, _, spot in self._spots())
            if spots and spots[-1][0] - spots[0][0] > MAX_SPAN_M:
                middle = spots[len(spots) // 2][0]
                value, key = max(spots[0], spots[-1], key=lambda spot: abs(spot[0] - middle))
                raise ValueError(
                    f"{key} has {'xy'[axis]} = {value:g}, which makes the site wider than the "
                    f"limit of {MAX_SPAN_M:g} m: coordinates are in metres"
                )

    def _spots(self) -> list[tuple[str, Floor, tuple[float, float]]]:
        spots = [(f"rps.{name}", rp.floor, (rp.x, rp.y)) for name, rp in self.rps.items()]
        for name, ap in self.aps.items():
            if ap.x is not None and ap.y is not None:
                spots.append((f"aps.{name}", ap.floor, (ap.x, ap.y)))
        for name, zone in self.zones.items():
            spots += [(f"zones.{name}", zone.floor, corner) for corner in zone.polygon]
        return spots

    def bounds(self) -> Bounds:
        """The rectangle round the room and everything that is placed in it."""
        spots = [spot for _, _, spot in self._spots()]
        if self.room.width_m and self.room.depth_m:
            spots += [(0, 0), (self.room.width_m, self.room.depth_m)]
        xs, ys = zip(*spots or [(0, 0), (5, 5)], strict=True)
        return min(xs), min(ys), max(max(xs), min(xs) + 1), max(max(ys), min(ys) + 1)

    @cached_property
    def ap_spellings(self) -> dict[str, str]:
        """An AP's name, by the key of its name or of its BSSID."""
        by_bssid = {ap.bssid: name for name, ap in self.aps.items() if ap.bssid}
        return by_bssid | {cells.name_key(name): name for name in self.aps}

    def ap_named(self, spelling: str) -> str:
        return self.ap_spellings.get(cells.name_key(spelling.strip()), spelling)

    def channels(self) -> list[int]:
        """Where the APs are. Empty, for every channel, if an existing AP's is not known."""
        aps = [ap for ap in self.aps.values() if ap.bssid]
        if any(ap.existing and not ap.channel for ap in aps):
            return []
        return sorted({ap.channel or self.radio.channel for ap in aps})

    @cached_property
    def rp_spellings(self) -> dict[str, str]:
        return {cells.name_key(name): name for name in self.rps}


def _refuse_twins(section: str, what: str, keys: Iterable[str]) -> None:
    for key, times in Counter(keys).most_common(1):
        if times > 1:
            raise ValueError(f"two entries of {section} have the {what} {key}")
