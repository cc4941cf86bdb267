"""Giving captures their meaning: where each was taken, and which AP each column is."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from qaknn.core.capture import AlongPath, AtRp, Capture, Column, InZone, Truth
from qaknn.core.layout import SAME_PLACE_M, Layout, Rp
from qaknn.core.names import Floor, name_key
from qaknn.core.scan import WEAKEST_DBM, Array, Scans, is_date
from qaknn.core.survey import (
    BEYOND_THE_APS_M,
    Area,
    Outline,
    Place,
    Receiver,
    Stay,
    Survey,
    ZoneCapture,
    pieces,
    rectangle,
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A site's layout and captures at one moment, and all that follows from them."""

    layout: Layout
    captures: Sequence[Capture] = ()
    damage: Mapping[Path, str] = field(default_factory=dict)  # of files that are not in order
    folder: str = "SITE"  # as a command that is suggested should name the site
    _ap_digests: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _listened: dict[tuple[str, ...], Array] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def captures_by_rp(self) -> dict[str, list[Capture]]:
        """For every RP, in the layout's order."""
        by_rp: dict[str, list[Capture]] = {name: [] for name in self.layout.rps}
        for capture in self.captures:
            if name := self.rp_at(capture.truth):
                by_rp[name].append(capture)
        return by_rp

    @cached_property
    def captures_by_zone(self) -> dict[str, list[Capture]]:
        """Those that were taken in a zone by its name, for every zone."""
        by_zone: dict[str, list[Capture]] = {name: [] for name in self.layout.zone_names()}
        spellings = {name_key(name): name for name in by_zone}
        for capture in self.captures:
            key = name_key(capture.truth.name)
            if isinstance(capture.truth, InZone) and key in spellings:
                by_zone[spellings[key]].append(capture)
        return by_zone

    @cached_property
    def captures_by_walk(self) -> dict[str, list[Capture]]:
        by_walk: dict[str, list[Capture]] = {}
        for capture in self.captures:
            if isinstance(capture.truth, AlongPath):
                by_walk.setdefault(capture.truth.name, []).append(capture)
        return by_walk

    @property
    def captures_in_use(self) -> list[Capture]:
        groupings = self.captures_by_rp, self.captures_by_zone, self.captures_by_walk
        return [capture for each in groupings for group in each.values() for capture in group]

    @cached_property
    def strays(self) -> list[Capture]:
        """The captures of an RP or a zone that the layout does not have."""
        used = set(self.captures_in_use)
        return [capture for capture in self.captures if capture not in used]

    @property
    def unreadable(self) -> list[Path]:
        """The damaged files of which nothing can be used, and the copies of captures."""
        readable = {capture.path for capture in self.captures}
        return [path for path in self.damage if path not in readable]

    def captures_of(self, truth: Truth) -> list[Capture]:
        """Those of the same RP or zone. No two walks are the same."""
        if isinstance(truth, InZone):
            return self.captures_by_zone.get(truth.name, [])
        return self.captures_by_rp.get(self.rp_at(truth) or "", [])

    def rp_at(self, truth: Truth) -> str | None:
        """The RP at that place. So a renamed RP keeps its scans, and a namesake gets none."""
        if not isinstance(truth, AtRp) or truth.x is None or truth.y is None:
            return None
        namesake = self.layout.rp_spellings.get(name_key(truth.name))
        if namesake:
            rp = self.layout.rps[namesake]
            floor_renamed = truth.floor not in self._floors_with_rps
            same_floor = rp.floor == truth.floor or floor_renamed
            if same_floor and math.dist((rp.x, rp.y), (truth.x, truth.y)) <= SAME_PLACE_M:
                return namesake
        return next(iter(self.rps_by_spot.get((truth.x, truth.y, truth.floor), ())), None)

    @cached_property
    def _floors_with_rps(self) -> set[Floor]:
        return {rp.floor for rp in self.layout.rps.values()}

    @cached_property
    def rps_by_spot(self) -> dict[tuple[float, float, Floor], list[str]]:
        by_spot: dict[tuple[float, float, Floor], list[str]] = {}
        for name, rp in self.layout.rps.items():
            by_spot.setdefault((rp.x, rp.y, rp.floor), []).append(name)
        return by_spot

    def scans(self, capture: Capture) -> Scans:
        """Its readings of the APs that it listened for, under their present names and levels."""
        aps, kept = self._meaning_of_columns[capture.columns]
        is_whole = len(kept) == len(capture.columns)
        rssi_dbm = capture.rssi_dbm if is_whole else capture.rssi_dbm[:, kept]
        if self._shifts_db:
            shifts_db = [self._shifts_db.get(capture.columns[at].ap_id, 0) for at in kept]
            shifted_dbm = (rssi_dbm + np.array(shifts_db, rssi_dbm.dtype)).clip(WEAKEST_DBM, -1)
            rssi_dbm = np.where(shifts_db, shifted_dbm, rssi_dbm)
        return Scans(aps, rssi_dbm, capture.times)

    @cached_property
    def _shifts_db(self) -> dict[str, float]:
        return {ap_id: db for ap in self.layout.aps.values() for ap_id, db in ap.shifts_db}

    @cached_property
    def _ap_by_id(self) -> dict[str, str]:
        """For every id whose readings are in use."""
        layout = self.layout
        shifted = {ap_id: name for name, ap in layout.aps.items() for ap_id, _ in ap.shifts_db}
        return shifted | {column.ap_id: name for name, column in layout.columns.items()}

    def ap_digest(self, name: str) -> str:
        """Changes with an AP's board, and with its readings in the survey."""
        if name not in self._ap_digests:
            at = self.survey.aps.index(name)
            digest = hashlib.sha256((self.layout.aps[name].bssid or name).encode())
            for stay in self.survey.stays:
                if stay.listened[at]:
                    digest.update(stay.rssi_dbm[:, at].tobytes())
            self._ap_digests[name] = digest.hexdigest()[:16]
        return self._ap_digests[name]

    @cached_property
    def surveying_wstas(self) -> list[str]:
        return sorted({stay.wsta for stay in self.survey.stays})

    @cached_property
    def _meaning_of_columns(self) -> dict[tuple[Column, ...], tuple[tuple[str, ...], list[int]]]:
        """The APs among each set of columns, and where they are. Most captures share one set."""
        by_id = self._ap_by_id
        by_bssid = {ap.bssid: name for name, ap in self.layout.aps.items() if ap.bssid}
        known_ids = {*by_id, *self.layout.written_ap_ids()}
        meanings = {}
        for columns in {capture.columns for capture in self.captures}:
            found = {by_id[c.ap_id]: at for at, c in enumerate(columns) if c.ap_id in by_id}
            for at, column in enumerate(columns):
                # A line that was typed anew has lost its id, but is still the same radio.
                if column.ap_id not in known_ids and column.bssid in by_bssid:
                    found.setdefault(by_bssid[column.bssid], at)
            aps = tuple(sorted(found, key=found.__getitem__))
            meanings[columns] = aps, sorted(found.values())
        return meanings

    @cached_property
    def asked_aps(self) -> set[str]:
        """Those that some capture has listened for."""
        return {ap for aps, _ in self._meaning_of_columns.values() for ap in aps}

    @cached_property
    def orphans(self) -> list[Column]:
        """The columns of APs that were taken out of the layout without being retired."""
        known_ids = set(self.layout.written_ap_ids())
        by_id = {}
        for columns, (_, kept) in self._meaning_of_columns.items():
            for at in set(range(len(columns))).difference(kept):
                if columns[at].ap_id not in known_ids:
                    by_id[columns[at].ap_id] = columns[at]
        return sorted(by_id.values(), key=lambda column: column.name)

    def pending_rps(self, again: bool = False) -> list[str]:
        """The RPs that need a capture, or for another round those that have the fewest."""
        rounds = {name: self._rounds(captures) for name, captures in self.captures_by_rp.items()}
        fewest = min(rounds.values(), default=0) if again else 0
        return [name for name, done in rounds.items() if done == fewest]

    def _rounds(self, captures: list[Capture]) -> int:
        if any(capture.awaits_replacement for capture in captures):
            return 0
        finished = [capture for capture in captures if capture.state == "finished"]
        if self._ap_by_old_id:
            ids = {column.ap_id for capture in finished for column in capture.columns}
            surveyed = set(map(self._ap_by_id.get, ids))
            if any(old in ids and ap not in surveyed for old, ap in self._ap_by_old_id.items()):
                return 0
        return len(finished)

    @cached_property
    def _ap_by_old_id(self) -> dict[str, str]:
        """For every id whose readings are to be redone."""
        return {old: name for name, ap in self.layout.aps.items() for old in ap.old_ids}

    @cached_property
    def survey(self) -> Survey:
        """What methods are fitted on."""
        return self._assembled(test=False)

    @cached_property
    def test_survey(self) -> Survey:
        return self._assembled(test=True)

    def _assembled(self, test: bool) -> Survey:
        layout = self.layout
        places: dict[tuple[float, float, Floor], Place] = {}
        stays = []
        for name, rp in layout.rps.items():
            captures = self.captures_by_rp[name] if rp.test == test else []
            for capture, rssi_dbm, listened in self._readings(captures):
                place = places.setdefault((rp.x, rp.y, rp.floor), Place(name, rp.x, rp.y, rp.floor))
                stays.append(Stay(place, rssi_dbm, listened, _day(capture), capture.wsta))
        walked = [] if test else list(self._walked())
        ap_xyz = np.array([(ap.x, ap.y, ap.z) for ap in layout.aps.values()], float)
        loss = layout.path_loss
        return Survey(
            aps=tuple(layout.aps),
            ap_xyz=ap_xyz.reshape(-1, 3),
            stays=stays + walked,
            zone_captures=[] if test else list(self._zone_captures()),
            area=area_of(layout, dict.fromkeys(stay.place.floor for stay in walked)),
            ap_floors=tuple(ap.floor for ap in layout.aps.values()),
            receivers=_receivers(layout),
            window=layout.locating.window,
            wsta_height_m=layout.room.wsta_height_m,
            path_loss=(loss.level_1m_dbm, loss.exponent) if loss else None,
        )

    def _walked(self) -> Iterator[Stay]:
        for name, captures in self.captures_by_walk.items():
            count = 0
            for capture, rssi_dbm, listened in self._readings(captures):
                path = capture.truth
                assert isinstance(path, AlongPath)
                day = _day(capture)
                for rows in pieces(path.xy, self.layout.locating.window):
                    count += 1
                    x, y = path.xy[rows].mean(axis=0).round(4).tolist()
                    place = Place(f"{name} #{count}", x, y, path.floor, is_rp=False)
                    yield Stay(
                        place, rssi_dbm[rows], listened, day, capture.wsta, name, path.xy[rows]
                    )

    def _zone_captures(self) -> Iterator[ZoneCapture]:
        for zone, captures in self.captures_by_zone.items():
            for capture, rssi_dbm, listened in self._readings(captures):
                yield ZoneCapture(
                    zone, rssi_dbm, listened, capture.times, _day(capture), capture.wsta
                )

    def _readings(self, captures: Sequence[Capture]) -> Iterator[tuple[Capture, Array, Array]]:
        """Each with a column for every AP of the layout, and which of them it listened for."""
        aps = tuple(self.layout.aps)
        for capture in captures:
            scans = self.scans(capture)
            if scans.aps not in self._listened:
                self._listened[scans.aps] = np.isin(aps, scans.aps)
            if scans.aps:
                yield capture, scans.columns(aps), self._listened[scans.aps]


def truth_at(name: str, rp: Rp) -> AtRp:
    return AtRp(name, rp.x, rp.y, rp.floor)


def _receivers(layout: Layout) -> tuple[Receiver | None, ...]:
    aps = layout.aps.values() if layout.receivers else ()
    return tuple(Receiver(ap.zone, ap.average_s or 0.0) if ap.receiver else None for ap in aps)


def _day(capture: Capture) -> str | None:
    start = float(capture.times[0])
    return date.fromtimestamp(start).isoformat() if is_date(start) else None


def area_of(layout: Layout, walked_floors: Collection[Floor] = ()) -> Area:
    """The RPs, the room and the zones. Where there are none, the space between the APs."""
    rps = [Place(name, rp.x, rp.y, rp.floor) for name, rp in layout.rps.items() if not rp.test]
    aps = [ap for ap in layout.aps.values() if ap.x is not None]
    zones = [zone for _, zone in layout.outlines()]
    floors = list(dict.fromkeys([*(rp.floor for rp in rps), *walked_floors]))
    if None not in floors:
        floors += [ap.floor for ap in aps] + [zone.floor for zone in zones]
        floors = [floor for floor in dict.fromkeys(floors) if floor is not None] or [None]

    # A receiver's zone that has no outline lies beyond those that have.
    undrawn = {ap.zone for ap in aps if ap.zone} - layout.placed_zones()
    outlines = []
    for floor in floors:
        drawn = [zone for zone in zones if floor is None or zone.floor in (None, floor)]
        outlines += [Outline(floor, tuple(zone.polygon)) for zone in drawn]
        if walls := layout.room.walls:
            outlines.append(Outline(floor, rectangle(walls[::2], walls[1::2], 0)))
        elif aps and (undrawn or not drawn) and all(rp.floor != floor for rp in rps):
            xs = [ap.x or 0 for ap in aps]
            ys = [ap.y or 0 for ap in aps]
            outlines.append(Outline(floor, rectangle(xs, ys, BEYOND_THE_APS_M)))
    return Area(tuple(rps), tuple(outlines))
