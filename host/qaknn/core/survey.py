"""The survey as methods see it: arrays, with no files behind them."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.names import Floor, listing
from qaknn.core.scan import Array, mean_heard

BEYOND_THE_APS_M = 0.5  # so that APs in a line still leave some floor
_LONGEST_PIECE_M = 1.5  # about the spacing of RPs, so that its middle can stand for all of it
_FEWEST_PLACED_RECEIVERS = 3  # people place them one by one, and fewer span no floor


@dataclass(frozen=True)
class Place:
    """RPs with the same coordinates are one place, under the name of the first."""

    name: str
    x: float
    y: float
    floor: Floor = None
    is_rp: bool = True  # else it is the middle of a short piece of a walk


def xy_of(places: Iterable[Place]) -> Array:
    return np.array([(place.x, place.y) for place in places], float).reshape(-1, 2)


@dataclass(frozen=True)
class Stay:
    """The readings of a capture at an RP, or of a piece of a walk, with a column for each AP.

    NaN means "not heard" where `listened` is true, and says nothing at all where it is false.
    """

    place: Place
    rssi_dbm: Array
    listened: Array  # for each AP
    day: str | None = None
    wsta: str = ""
    walk: str | None = None  # what its pieces share. They follow each other in the survey.
    xy: Array | None = None  # of each scan of a walk


@dataclass(frozen=True)
class ZoneCapture:
    """The readings of a capture in a zone, in the same form as a stay's."""

    zone: str
    rssi_dbm: Array
    listened: Array
    times: Array
    day: str | None = None
    wsta: str = ""


class Outline(NamedTuple):
    floor: Floor
    corners: tuple[tuple[float, float], ...]


def rectangle(
    xs: Sequence[float], ys: Sequence[float], margin_m: float
) -> tuple[tuple[float, float], ...]:
    """The corners of the one round these coordinates."""
    left = min(xs) - margin_m
    right = max(xs) + margin_m
    bottom = min(ys) - margin_m
    top = max(ys) + margin_m
    return (left, bottom), (right, bottom), (right, top), (left, top)


class Receiver(NamedTuple):
    zone: str | None = None  # that it stands in
    average_s: float = 0.0  # of the means that it reports


@dataclass(frozen=True)
class Area:
    """Where the WSTA may be, whether or not it has been surveyed."""

    rps: tuple[Place, ...] = ()
    outlines: tuple[Outline, ...] = ()  # of the room and the zones


@dataclass(frozen=True)
class Survey:
    aps: tuple[str, ...]
    ap_xyz: Array  # NaN where unknown
    stays: Sequence[Stay]
    window: int = 10
    wsta_height_m: float | None = None
    path_loss: tuple[float, float] | None = None  # dBm at 1 m and exponent, if measured apart
    ap_floors: tuple[Floor, ...] = ()  # of each AP, or empty where none has one
    area: Area = Area()
    zone_captures: Sequence[ZoneCapture] = ()
    receivers: tuple[Receiver | None, ...] = ()  # for each AP, or empty where none is one

    @cached_property
    def stays_by_place(self) -> dict[Place, list[Stay]]:
        grouped: dict[Place, list[Stay]] = {}
        for stay in self.stays:
            grouped.setdefault(stay.place, []).append(stay)
        return grouped

    @cached_property
    def places(self) -> list[Place]:
        return list(self.stays_by_place)

    @cached_property
    def xy(self) -> Array:
        return xy_of(self.places)

    @cached_property
    def floors(self) -> tuple[Floor, ...]:
        """The surveyed ones come first."""
        placed: list[Place | Outline] = [*self.places, *self.area.rps, *self.area.outlines]
        return tuple(dict.fromkeys(thing.floor for thing in placed))

    @cached_property
    def floor_index(self) -> Array:
        """Of each place, among `floors`."""
        return np.array([self.floors.index(place.floor) for place in self.places], int)

    @property
    def unsurveyed_rps(self) -> int:
        captured = {(place.x, place.y, place.floor) for place in self.places if place.is_rp}
        return len({(rp.x, rp.y, rp.floor) for rp in self.area.rps} - captured)

    def is_placed(self, ap: int, floor: int) -> bool:
        """Whether that AP has a stated position on that floor."""
        own_floor = self.ap_floors[ap] if self.ap_floors else None
        is_here = own_floor == self.floors[floor] or (own_floor is None and len(self.floors) == 1)
        return bool(np.isfinite(self.ap_xyz[ap, 0])) and (is_here or self.floors == (None,))

    def scans_at(self, place: Place) -> Array:
        return np.concatenate([s.rssi_dbm for s in self.stays_by_place[place]], dtype=float)

    @cached_property
    def means_dbm(self) -> Array:
        """A row for each place."""
        return self.by_place([mean_heard(self.scans_at(place)) for place in self.places])

    def by_place(self, rows: Sequence[Array]) -> Array:
        """With a column for each AP, even if there is no place."""
        return np.array(rows).reshape(len(rows), len(self.aps))

    @cached_property
    def variances(self) -> Array:
        """Of single readings about those means."""
        pairs = zip(self.places, self.means_dbm, strict=True)
        return self.by_place([mean_heard((self.scans_at(at) - mean) ** 2) for at, mean in pairs])

    @cached_property
    def readings(self) -> Array:
        """How many scans at each place heard each AP."""
        return self.by_place([np.isfinite(self.scans_at(at)).sum(axis=0) for at in self.places])

    @cached_property
    def chances(self) -> Array:
        """How many scans at each place listened for each AP."""
        return self.by_place(
            [
                np.sum([len(stay.rssi_dbm) * stay.listened for stay in stays], axis=0)
                for stays in self.stays_by_place.values()
            ]
        )

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some capture did not listen for some AP."""
        return not all(stay.listened.all() for stay in self.stays)

    @property
    def is_of_tags(self) -> bool:
        """Whether its APs are all receivers."""
        return bool(self.receivers) and all(self.receivers)

    @property
    def is_mixed(self) -> bool:
        """Whether it has both receivers and other APs."""
        return any(self.receivers) and not self.is_of_tags

    @property
    def hears_anything(self) -> bool:
        return any(np.isfinite(stay.rssi_dbm).any() for stay in self.stays)

    @property
    def gives_positions(self) -> bool:
        """Whether there is anything to place a WSTA by: readings at places, or placed APs."""
        fewest = _FEWEST_PLACED_RECEIVERS if self.receivers else 1
        placed = np.isfinite(self.ap_xyz[:, 0]).sum()
        return self.hears_anything or bool(self.floors and placed >= fewest)

    @cached_property
    def digest(self) -> str:
        """Changes with anything that positions are fitted on. An RP's name is no such thing."""
        digest = hashlib.sha256()
        digest.update(repr([self.aps, self.window, self.wsta_height_m, self.path_loss]).encode())
        digest.update(self.ap_xyz.tobytes() + repr(self.ap_floors).encode())
        for receiver in self.receivers:
            digest.update(repr(receiver and receiver.average_s).encode())
        planned = [(rp.x, rp.y, rp.floor) for rp in self.area.rps]
        digest.update(repr([planned, self.area.outlines]).encode())
        for stay in self.stays:
            digest.update(b"" if stay.xy is None else stay.xy.tobytes())
            digest.update(repr([stay.place.x, stay.place.y, stay.place.floor, stay.wsta]).encode())
            digest.update(stay.listened.tobytes())
            digest.update(stay.rssi_dbm.tobytes())
        return digest.hexdigest()

    @property
    def sparsity(self) -> float:
        """How often a place that listened for one of the survey's APs did not hear it."""
        listened = (self.chances > 0) & self.readings.any(axis=0)
        return float((self.readings[listened] == 0).sum() / max(listened.sum(), 1))

    @cached_property
    def rise_m(self) -> Array:
        """How far each AP is above the WSTA, or 0 where either height is unknown."""
        if self.wsta_height_m is None:
            return np.zeros(len(self.aps))
        return np.nan_to_num(self.ap_xyz[:, 2] - self.wsta_height_m)

    def ap_distances_m(self, xy: Array) -> Array:
        """From each of these spots to each AP, or NaN for an AP with no position."""
        flat = np.linalg.norm(xy[:, None] - self.ap_xyz[:, :2], axis=2)
        return np.hypot(flat, self.rise_m)

    def with_stays(self, stays: Sequence[Stay]) -> "Survey":
        return replace(self, stays=stays)

    def without_idle_aps(self) -> "Survey":
        """An AP with no position, that no capture listened for, can tell a method nothing."""
        useful = np.isfinite(self.ap_xyz[:, 0])
        for stay in self.stays:
            useful |= stay.listened
        return self if useful.all() else self.with_aps(list(compress(self.aps, useful)))

    def of_kind(self, receivers: bool) -> "Survey":
        """Of the receivers alone, or of the other APs, with the captures that heard any."""
        pairs = zip(self.aps, self.receivers, strict=True)
        part = self.with_aps([ap for ap, each in pairs if bool(each) == receivers])
        return part.with_stays([stay for stay in part.stays if np.isfinite(stay.rssi_dbm).any()])

    def with_aps(self, aps: Sequence[str]) -> "Survey":
        if unknown := [ap for ap in aps if ap not in self.aps]:
            raise MethodError(
                f"The survey has no AP {listing(unknown)}. Choose from {listing(self.aps)}."
            )
        columns = [column for column, ap in enumerate(self.aps) if ap in aps]
        return replace(
            self,
            aps=tuple(self.aps[column] for column in columns),
            ap_xyz=self.ap_xyz[columns],
            ap_floors=tuple(self.ap_floors[column] for column in columns if self.ap_floors),
            receivers=tuple(self.receivers[column] for column in columns if self.receivers),
            stays=_with_columns(self.stays, columns),
            zone_captures=_with_columns(self.zone_captures, columns),
        )


_Readings = TypeVar("_Readings", Stay, ZoneCapture)


def _with_columns(each: Sequence[_Readings], columns: list[int]) -> list[_Readings]:
    return [
        replace(one, rssi_dbm=one.rssi_dbm[:, columns], listened=one.listened[columns])
        for one in each
        if one.listened[columns].any()
    ]


def pieces(xy: Array, most_scans: int) -> Iterator[slice]:
    """A path cut into runs of scans that are close enough together to count as one stay."""
    spots = xy.tolist()
    start = 0
    for row, spot in enumerate(spots):
        if row - start == most_scans or math.dist(spot, spots[start]) > _LONGEST_PIECE_M:
            yield slice(start, row)
            start = row
    yield slice(start, len(spots))


def distances_along_m(xy: Array) -> Array:
    """From the start of a path to each of its spots."""
    return np.cumsum([0, *np.hypot(*np.diff(xy, axis=0).T)])
