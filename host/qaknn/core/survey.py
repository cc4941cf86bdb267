"""The survey as methods see it: arrays, with no files behind them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.names import Floor, listing
from qaknn.core.scan import Array, mean_heard


@dataclass(frozen=True)
class Place:
    """RPs with the same coordinates are one place, under the name of the first."""

    name: str
    x: float
    y: float
    floor: Floor = None


@dataclass(frozen=True)
class Stay:
    """One capture's readings, with a column for each AP of the survey.

    NaN means "not heard" where `listened` is true, and says nothing at all where it is false.
    """

    place: Place
    rssi_dbm: Array
    listened: Array  # for each AP
    day: str | None = None
    wsta: str = ""


@dataclass(frozen=True)
class Survey:
    aps: tuple[str, ...]
    ap_xyz: Array  # NaN where unknown
    stays: Sequence[Stay]
    window: int = 10
    wsta_height_m: float | None = None
    path_loss: tuple[float, float] | None = None  # dBm at 1 m and exponent, if measured apart
    ap_floors: tuple[Floor, ...] = ()  # of each AP, or empty where none has one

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
        return np.array([(place.x, place.y) for place in self.places], float)

    @cached_property
    def floors(self) -> tuple[Floor, ...]:
        return tuple(dict.fromkeys(place.floor for place in self.places))

    @cached_property
    def floor_index(self) -> Array:
        """Of each place, among `floors`."""
        return np.array([self.floors.index(place.floor) for place in self.places], int)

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
        return np.array([mean_heard(self.scans_at(place)) for place in self.places])

    @cached_property
    def variances(self) -> Array:
        """Of single readings about those means."""
        pairs = zip(self.places, self.means_dbm, strict=True)
        return np.array([mean_heard((self.scans_at(place) - mean) ** 2) for place, mean in pairs])

    @cached_property
    def readings(self) -> Array:
        """How many scans at each place heard each AP."""
        return np.array([np.isfinite(self.scans_at(place)).sum(axis=0) for place in self.places])

    @cached_property
    def chances(self) -> Array:
        """How many scans at each place listened for each AP."""
        return np.array(
            [
                sum(len(stay.rssi_dbm) * stay.listened for stay in stays)
                for stays in self.stays_by_place.values()
            ]
        )

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some capture did not listen for some AP."""
        return not all(stay.listened.all() for stay in self.stays)

    @property
    def hears_anything(self) -> bool:
        return any(np.isfinite(stay.rssi_dbm).any() for stay in self.stays)

    @cached_property
    def digest(self) -> str:
        """Changes with anything that a method is fitted on. An RP's name is not such a thing."""
        digest = hashlib.sha256()
        digest.update(repr([self.aps, self.window, self.wsta_height_m, self.path_loss]).encode())
        digest.update(self.ap_xyz.tobytes() + repr(self.ap_floors).encode())
        for stay in self.stays:
            digest.update(repr([stay.place.x, stay.place.y, stay.place.floor, stay.wsta]).encode())
            digest.update(stay.listened.tobytes())
            digest.update(stay.rssi_dbm.tobytes())
        return digest.hexdigest()

    @property
    def patchiness(self) -> float:
        """How often a place that listened for one of the survey's APs did not hear it."""
        listened = (self.chances > 0) & self.readings.any(axis=0)
        return float((self.readings[listened] == 0).mean())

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

    def with_aps(self, aps: Sequence[str]) -> "Survey":
        if unknown := [ap for ap in aps if ap not in self.aps]:
            raise MethodError(
                f"The survey has no AP {listing(unknown)}. Choose from {listing(self.aps)}."
            )
        columns = [column for column, ap in enumerate(self.aps) if ap in aps]
        stays = [
            replace(stay, rssi_dbm=stay.rssi_dbm[:, columns], listened=stay.listened[columns])
            for stay in self.stays
        ]
        return replace(
            self,
            aps=tuple(self.aps[column] for column in columns),
            ap_xyz=self.ap_xyz[columns],
            ap_floors=tuple(self.ap_floors[column] for column in columns if self.ap_floors),
            stays=[stay for stay in stays if stay.listened.any()],
        )
