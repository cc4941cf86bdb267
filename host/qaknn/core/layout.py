"""What site.toml holds, and the rules that it must keep."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from qaknn.core.capture import Column
from qaknn.core.limits import (
    MAX_APS,
    MAX_INTERVAL_S,
    MAX_NAME_LENGTH,
    MAX_RPS,
    MAX_SPAN_M,
    MAX_TAGS,
    MAX_WINDOW,
)
from qaknn.core.mistakes import entry_named
from qaknn.core.names import Floor, bssid, floor_named, name_key
from qaknn.core.reading import IDENTITY_FORMS, identity_of, irk_in

FORMAT = 2
SAME_PLACE_M = 0.005
PUSHED = "pushed"  # the address of a WSTA that sends its scans to the server

# section -> key -> value. A table is merged into the entry of that name, and None removes a key.
Changes = Mapping[str, Mapping[str, Any]]

Bounds = tuple[float, float, float, float]  # left, bottom, right, top

_JOINERS = dict.fromkeys((0x200C, 0x200D))  # invisible, but Persian and emoji need them


def _name(text: str) -> str:
    if not text or len(text) > MAX_NAME_LENGTH:
        raise ValueError(f"a name needs 1 to {MAX_NAME_LENGTH} characters")
    if not text.translate(_JOINERS).isprintable() or text != " ".join(text.split()):
        raise ValueError("a name cannot have control characters or stray spaces")
    return text


def _bssid(text: str) -> str:
    if address := bssid(text):
        return address
    raise ValueError("a BSSID looks like 5e:cf:7f:01:02:03")


def _identity(text: str) -> str:
    if irk_in(text):
        raise ValueError("an IRK is a secret: take it out, and give it to `qaknn tag SITE add`")
    if identity := identity_of(text):
        return identity
    raise ValueError(f"a tag is {IDENTITY_FORMS}")


Name = Annotated[str, AfterValidator(_name)]
Metres = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Length = Annotated[Metres, Field(gt=0, le=MAX_SPAN_M)]
Channel = Annotated[int, Field(ge=1, le=14, strict=True)]
FloorName = Annotated[Floor, BeforeValidator(floor_named)]
ApId = Annotated[str, Field(pattern=r"^[0-9a-z]{1,32}$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Room(Section):
    x: Metres = 0  # of the lower left corner of its walls
    y: Metres = 0
    width_m: Length | None = None
    depth_m: Length | None = None
    wsta_height_m: Metres | None = None
    floors: list[FloorName] = []  # needed only for a floor that has nothing on it yet

    @property
    def walls(self) -> Bounds | None:
        if not (self.width_m and self.depth_m):
            return None
        return self.x, self.y, self.x + self.width_m, self.y + self.depth_m


class RadioSettings(Section):
    channel: Annotated[Channel, Field(le=13)] = 4
    standard: Annotated[str, Field(pattern="^[bgn]$")] = "g"
    txpower_dbm: Annotated[float, Field(ge=0, le=20.5)] = 17


class NetworkSettings(Section):
    http_port: Annotated[int, Field(ge=1, le=65535)] = 80
    announce_port: Annotated[int, Field(ge=1024, le=65535)] = 47474


class Locating(Section):
    method: str = "radio-map"
    k: Annotated[int, Field(ge=1)] | None = None
    window: Annotated[int, Field(ge=1, le=MAX_WINDOW)] = 10
    scans_per_capture: Annotated[int, Field(ge=1, le=100_000)] = 10


class HistorySettings(Section):
    days: Annotated[float, Field(ge=0, le=36_500, strict=True)] = 30  # with 0 none is kept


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
    receiver: Name | None = None  # if it listens for tags: the id under which it reports
    zone: Name | None = None  # the room that a receiver stands in
    average_s: Annotated[float, Field(gt=0, le=600)] | None = None  # if it reports means
    id: ApId | None = None  # by which captures know it. It is written at its first capture.
    old_ids: list[ApId] = []  # under which it has readings that are to be redone
    # Former ids whose readings still hold, each with the dB that the AP has gained since.
    shifts_db: list[tuple[ApId, Annotated[float, Field(allow_inf_nan=False)]]] = []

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
    """With no polygon it is only a name, which captures in the zone give a meaning."""

    polygon: Annotated[list[tuple[Metres, Metres]], Field(min_length=3, max_length=1000)] = []
    floor: FloorName = None


class WstaEntry(Section):
    address: str | None = None
    board: str | None = None  # the station's MAC, by which flashing knows the board again
    interval_s: Annotated[float, Field(gt=0, le=MAX_INTERVAL_S, strict=True)] | None = None
    tag: Annotated[str, AfterValidator(_identity)] | None = None  # if receivers hear it

    @model_validator(mode="before")
    @classmethod
    def _a_tag_has_no_address(cls, entry: Any) -> Any:
        is_tag = isinstance(entry, dict) and entry.get("tag")
        return entry | {"address": PUSHED} if is_tag else entry


class BoardRecord(Section):
    """What flashing last put on a board. Secrets appear only as marks that show a change."""

    chip: str
    bssid: str | None = None  # an AP's, which ties the record to its entry
    name: str | None = None  # a WSTA's
    firmware: str | None = None  # none while an update is under way
    site: str | None = None
    standard: str | None = None
    channel: int | None = None
    txpower_dbm: float | None = None
    ap_key: str | None = None
    router: str | None = None  # none until it has joined
    http_port: int | None = None
    announce_port: int | None = None
    server: str | None = None  # to which a receiver reports, as HOST:PORT
    push_token: str | None = None
    tag: str | None = None  # a tag's identity, which ties the record to its entry


class Plan(Section):
    """A picture of a floor, placed by its lower left corner."""

    x: Metres = 0
    y: Metres = 0
    width_m: Length
    floor: FloorName = None


def _as_list(entry: Any) -> Any:
    return entry if isinstance(entry, list) else [entry]


class Layout(Section):
    format: int = FORMAT
    room: Room = Room()
    radio: RadioSettings = RadioSettings()
    network: NetworkSettings = NetworkSettings()
    locating: Locating = Locating()
    history: HistorySettings = HistorySettings()
    path_loss: PathLoss | None = None
    aps: Annotated[dict[Name, Ap], Field(max_length=MAX_APS)] = {}
    retired_aps: dict[Name, Ap] = {}  # neither asked for nor used, though captures have them
    rps: Annotated[dict[Name, Rp], Field(max_length=MAX_RPS)] = {}
    zones: dict[Name, Annotated[list[Zone], BeforeValidator(_as_list)]] = {}  # one for each floor
    wstas: dict[Name, WstaEntry] = {}
    boards: dict[str, BoardRecord] = {}  # by the station's MAC
    plans: dict[Annotated[str, Field(pattern=r"^[\w-][\w .-]*\.(png|jpe?g|webp)$")], Plan] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _refuse_twins("APs", "name", map(name_key, self.aps))
        _refuse_twins("APs", "bssid", (ap.bssid for ap in self.aps.values() if ap.bssid))
        _refuse_twins("APs", "id", self.written_ap_ids(), "take it out of the newer one")
        _refuse_twins("receivers", "id", (name_key(each) for each in self.receivers.values()))
        _refuse_twins("tags", "identity", self.tags.values())
        if len(self.tags) > MAX_TAGS:
            raise ValueError(f"there are more tags than the limit of {MAX_TAGS}: remove some")
        _refuse_twins("RPs", "name", map(name_key, self.rps))
        for name, outlines in self.zones.items():
            _refuse_twins(f"outlines of {name}", "floor", (str(zone.floor) for zone in outlines))
        floorless = [name for name, rp in self.rps.items() if rp.floor is None]
        if 0 < len(floorless) < len(self.rps):
            raise ValueError(f"{entry_named('rps', floorless[0])} needs a floor, as others have")
        self._refuse_sprawl()
        return self

    def _refuse_sprawl(self) -> None:
        for axis, axis_name in enumerate("xy"):
            spots = sorted((spot[axis], key) for key, spot in self._spots())
            if spots and spots[-1][0] - spots[0][0] > MAX_SPAN_M:
                middle = spots[len(spots) // 2][0]
                value, key = max(spots[0], spots[-1], key=lambda spot: abs(spot[0] - middle))
                raise ValueError(
                    f"{entry_named(*key)} has {axis_name} = {value:g}, which makes the site wider "
                    f"than the limit of {MAX_SPAN_M:g} m: give coordinates in metres"
                )

    def _spots(self) -> Iterator[tuple[tuple[str, str], tuple[float, float]]]:
        for name, rp in self.rps.items():
            yield ("rps", name), (rp.x, rp.y)
        for name, ap in self.aps.items():
            if ap.x is not None and ap.y is not None:
                yield ("aps", name), (ap.x, ap.y)
        for name, zone in self.outlines():
            for corner in zone.polygon:
                yield ("zones", name), corner

    def bounds(self) -> Bounds:
        """The rectangle round the room and everything that is placed in it."""
        spots = [spot for _, spot in self._spots()]
        if walls := self.room.walls:
            spots += [walls[:2], walls[2:]]
        xs, ys = zip(*spots or [(0, 0), (5, 5)], strict=True)
        return min(xs), min(ys), max(max(xs), min(xs) + 1), max(max(ys), min(ys) + 1)

    def outlines(self) -> list[tuple[str, Zone]]:
        """Every zone that is drawn, with its name, which may recur on another floor."""
        return [(name, zone) for name, zone in self.named_zones() if zone.polygon]

    def named_zones(self) -> list[tuple[str, Zone]]:
        """The same, with the zones that are only a name."""
        return [(name, zone) for name, entries in self.zones.items() for zone in entries]

    def zone_names(self) -> list[str]:
        """Of the site's zones, and of those that are only labels of RPs or receivers."""
        labels = [rp.zone for rp in self.rps.values() if rp.zone]
        labels += [ap.zone for ap in self.aps.values() if ap.zone]
        return list(dict.fromkeys([*self.zones, *labels]))

    def placed_zones(self) -> set[str]:
        """Those with an outline or an RP. The others are only a name."""
        return {*dict(self.outlines()), *(rp.zone for rp in self.rps.values() if rp.zone)}

    def with_locating(self, **settings: Any) -> Self:
        return self.model_copy(update={"locating": self.locating.model_copy(update=settings)})

    def floors(self) -> list[Floor]:
        """Numbered floors from the bottom, and then named ones. Empty if the site has none."""
        placed: list[Rp | Ap | Zone | Plan] = [*self.rps.values(), *self.aps.values()]
        placed += [zone for _, zone in self.named_zones()]
        placed += self.plans.values()
        floors = {*self.room.floors, *(thing.floor for thing in placed)} - {None}
        return sorted(floors, key=lambda floor: (isinstance(floor, str), floor))

    def channels(self) -> list[int]:
        """Where the APs are. Empty, for every channel, if an existing AP's is not known."""
        aps = [ap for ap in self.aps.values() if ap.bssid]
        if any(ap.existing and not ap.channel for ap in aps):
            return []
        return sorted({ap.channel or self.radio.channel for ap in aps})

    @cached_property
    def bssids(self) -> tuple[str, ...]:
        """The radios to listen for."""
        return tuple(ap.bssid for ap in self.aps.values() if ap.bssid)

    @cached_property
    def receivers(self) -> dict[str, str]:
        """The APs that listen for tags, each with the id under which it reports."""
        return {name: ap.receiver for name, ap in self.aps.items() if ap.receiver}

    @cached_property
    def tags(self) -> dict[str, str]:
        """The WSTAs that receivers hear, each with its identity."""
        return {name: wsta.tag for name, wsta in self.wstas.items() if wsta.tag}

    def aps_of(self, wsta: str) -> list[str]:
        """The receivers for a tag, and the others for a WSTA that scans."""
        return [name for name in self.aps if (name in self.receivers) == (wsta in self.tags)]

    @cached_property
    def has_a_map(self) -> bool:
        return any(self._spots())

    def receiver_named(self, spelling: str) -> str | None:
        """By its id or its name."""
        return self._receiver_spellings.get(name_key(spelling))

    @cached_property
    def _receiver_spellings(self) -> dict[str, str]:
        by_id = {name_key(each): name for name, each in self.receivers.items()}
        return {name_key(name): name for name in self.receivers} | by_id

    @cached_property
    def rp_spellings(self) -> dict[str, str]:
        return {name_key(name): name for name in self.rps}

    @cached_property
    def ap_spellings(self) -> dict[str, str]:
        """An AP's name, by the key of its name, its BSSID or its id as a receiver."""
        by_bssid = {ap.bssid: name for name, ap in self.aps.items() if ap.bssid}
        return by_bssid | self._receiver_spellings | {name_key(name): name for name in self.aps}

    def ap_named(self, spelling: str) -> str:
        return self.ap_spellings.get(name_key(spelling.strip()), spelling)

    def by_name(self, rssi_dbm: Mapping[str, float]) -> dict[str, float]:
        """A scan's levels under the names of the site's APs. Other networks are left out."""
        named = {self.ap_named(radio): level for radio, level in rssi_dbm.items()}
        return {ap: level for ap, level in named.items() if ap in self.aps}

    def restorable_aps(self) -> dict[str, Ap]:
        """The retired ones, but for those whose name a newer AP has."""
        return {name: ap for name, ap in self.retired_aps.items() if name not in self.aps}

    def written_ap_ids(self) -> list[str]:
        aps = [*self.aps.values(), *self.retired_aps.values()]
        return [ap_id for ap in aps for ap_id in (ap.id, *ap.old_ids, *dict(ap.shifts_db)) if ap_id]

    def taken_ap_ids(self) -> set[str]:
        """With those that will be written at an AP's first capture."""
        return {*self.written_ap_ids(), *(column.ap_id for column in self.columns.values())}

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Each AP as a capture taken now would record it."""
        taken = set(self.written_ap_ids())
        return {
            name: Column(ap.id or free_ap_id(name, taken), name, ap.bssid)
            for name, ap in self.aps.items()
        }


def free_ap_id(name: str, taken: set[str]) -> str:
    """An id that is then taken too. It follows from the name, so copies of a site agree on it."""
    digests = (hashlib.sha256(f"{name_key(name)} {n}".encode()).hexdigest() for n in count())
    ap_id = next(digest[:6] for digest in digests if digest[:6] not in taken)
    taken.add(ap_id)
    return ap_id


def _refuse_twins(kind: str, what: str, keys: Iterable[str], advice: str = "change one") -> None:
    for key, times in Counter(keys).most_common(1):
        if times > 1:
            raise ValueError(f"two {kind} have the {what} {key}: {advice}")
