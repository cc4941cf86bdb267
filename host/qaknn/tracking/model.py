"""A fitted method and a site's zones, which together turn scans into fixes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import MethodError
from qaknn.core.fix import NO_MATCH, NO_SIGNAL, Fix, Neighbours
from qaknn.core.motion import Odometry
from qaknn.core.names import listing
from qaknn.core.scan import Array, Scan, Scans, is_reading
from qaknn.core.survey import Survey
from qaknn.core.zones import Zones
from qaknn.methods.health import failed_in_walk, failed_in_window, without
from qaknn.methods.method import Estimate, Method
from qaknn.methods.zones.classifier import smoothed
from qaknn.tracking.tracker import FixTracker
from qaknn.tracking.zone_finder import ROOMS, Finders


class Model:
    """`method` is None for a site with zones by name alone. `aps` names its columns as of now."""

    def __init__(
        self,
        name: str,
        method: Method | None,
        aps: tuple[str, ...],
        snapshot: Snapshot,
        survey: Survey,
    ) -> None:
        self.name = name
        self.aps = aps
        self.snapshot = snapshot
        self.layout = snapshot.layout
        self.window = survey.window
        self.gives_positions = method is not None
        self.takes_odometry = method is not None and method.takes_odometry
        self.zones = Zones(self.layout)
        self.finders = Finders(survey, self.zones, self.gives_positions)
        self.finder = self.finders.of_wstas
        self._method = method
        self._is_receiver = np.array([*map(bool, survey.receivers)]) if survey.is_mixed else None
        self._columns = np.array([survey.aps.index(ap) for ap in aps], int)
        self._present_name = dict(zip(method.aps if method else aps, aps, strict=True))
        self._places = {(place.x, place.y, place.floor): place for place in survey.places}

    @property
    def method(self) -> Method:
        """What gives the positions."""
        if self._method is None:
            raise MethodError(
                "The site has zones by name alone, so it gives no positions. "
                "For those, place the APs, or survey RPs or a walk."
            )
        return self._method

    def locate(self, window: Any) -> Fix:
        """One fix from all of these scans.

        They may be `Scan`s, dicts of dBm by AP, a DataFrame, or an array with a column for each
        of `aps`. One scan needs no list.
        """
        readings = self.readings(self._as_scans(window))
        finder = self.finders.of(readings[0])
        failed = failed_in_window(*readings, finder.expectation)
        readings = without(failed, *readings)
        estimate = self._method.locate(*self.for_method(*readings)) if self._method else None
        classified = finder.classifier.probabilities(*readings) if finder.classifier else None
        return finder.settle(self.fix(estimate, None, failed), classified)

    def _as_scans(self, window: Any) -> Scans | list[Scan]:
        if isinstance(window, Scans):
            return window
        if hasattr(window, "columns") or hasattr(window, "keys"):
            return self._from_columns(window)
        scans = [window] if isinstance(window, Scan) else list(window)
        if all(isinstance(scan, Scan) or hasattr(scan, "items") for scan in scans):
            return [scan if isinstance(scan, Scan) else Scan(np.nan, scan) for scan in scans]
        return _checked_scans(self.aps, scans)

    def _from_columns(self, table: Any) -> Scans:
        """A table, or one scan. Columns that are not the site's APs are left out."""
        is_table = hasattr(table, "columns")
        headings = list(table.columns if is_table else table.keys())
        named = self.layout.by_name({str(heading): n for n, heading in enumerate(headings)})
        if is_table and not named:
            raise MethodError(
                f"The table has the columns {listing([str(each) for each in headings])}, and the "
                f"site has the APs {listing(list(self.layout.aps))}. Name them as the site does."
            )
        columns = [np.atleast_1d(table[headings[int(number)]]) for number in named.values()]
        return _checked_scans(tuple(named), list(zip(*columns, strict=True)) or [[]])

    def tracker(self, previous: FixTracker | None = None, offset_db: float = 0.0) -> FixTracker:
        """A new one, or `previous` with all that it knows if it has the same model.

        `offset_db` is how much louder the WSTA is known to hear than the one that surveyed.
        """
        if previous and previous.model._method is self._method:
            if previous.model is not self:
                previous.move_to(self)
            return previous
        return FixTracker(self, offset_db, previous)

    def smooth(
        self, walk: Scans | Sequence[Scan], offset_db: float = 0.0, odometry: Odometry | None = None
    ) -> Iterator[Fix]:
        """A fix for each scan of one WSTA's walk, from the scans on both sides of it."""
        times = walk.times if isinstance(walk, Scans) else np.array([scan.time for scan in walk])
        classified: Sequence[Array | None] = [None] * len(walk)
        estimates: Iterable[Estimate | None] = [None] * len(walk)
        rssi_dbm, listened = self.readings(walk)
        finder = self.finders.of(rssi_dbm)
        failed = failed_in_walk(times, rssi_dbm, listened, finder.expectation)
        rssi_dbm, listened = without(failed, rssi_dbm, listened)
        if classifier := finder.classifier:
            classified = smoothed(classifier, times, rssi_dbm, listened, failed)
            is_off = np.array([finder.is_off_the_map(each) for each in classified], bool)
            rssi_dbm = np.where(is_off[:, None], np.nan, rssi_dbm)
        if self._method:
            rssi_dbm, asked = self.for_method(rssi_dbm, listened)
            drive = odometry.legs(walk) if odometry else None
            estimates = self._method.smooth(times, rssi_dbm, offset_db, asked, drive)
        return finder.smooth(map(self.fix, estimates, times.tolist(), failed), classified)

    def readings(self, window: Scans | Sequence[Scan]) -> tuple[Array, Array]:
        """Each scan's level for each of the finder's APs, and whether it was listened for."""
        aps = self.finder.aps
        if isinstance(window, Scans):
            rssi_dbm = window.columns(aps)
            listened = window.listened(aps)
        else:
            named = [Scan(scan.time, self.layout.by_name(scan.rssi_dbm)) for scan in window]
            rssi_dbm = Scans.of(named, aps).rssi_dbm
            listened = None
            if any(scan.listened is not None for scan in window):
                asked = [self._asked(scan.listened, aps) for scan in window]
                listened = np.isfinite(rssi_dbm) | asked
        if listened is None:
            listened = np.ones(rssi_dbm.shape, bool)
        return rssi_dbm, listened & self._of_its_kind(rssi_dbm)

    def _of_its_kind(self, rssi_dbm: Array) -> Array | bool:
        """A tag's scan has not asked the Wi-Fi APs, nor a Wi-Fi scan the receivers."""
        if self._is_receiver is None:
            return True
        is_heard = np.isfinite(rssi_dbm)
        is_of_a_tag = (is_heard & self._is_receiver).any(axis=1, keepdims=True)
        return np.asarray(is_heard | (self._is_receiver == is_of_a_tag))

    def for_method(self, rssi_dbm: Array, listened: Array) -> tuple[Array, Array | None]:
        """The columns of `aps`. None stands for marks that are all set."""
        listened = listened[..., self._columns]
        return rssi_dbm[..., self._columns], None if listened.all() else listened

    def _asked(self, radios: frozenset[str] | None, aps: tuple[str, ...]) -> list[bool]:
        names = set(aps if radios is None else map(self.layout.ap_named, radios))
        return [ap in names for ap in aps]

    def fix(
        self, estimate: Estimate | None, time: float | None = None, failed: Array | None = None
    ) -> Fix:
        """What the position alone says, before the `finder` settles its zone."""
        dead_aps = () if failed is None else tuple(compress(self.finder.aps, failed.tolist()))
        if estimate is None:
            method = self.name if self._method else ROOMS
            return Fix(time=time, status=NO_SIGNAL, method=method, dead_aps=dead_aps)
        name = self._present_name
        matches = estimate.status != NO_MATCH
        zone = self.zones.at(estimate.x, estimate.y, estimate.floor) if matches else None
        covariance_m2 = None
        if estimate.covariance_m2:
            (xx, xy), (_, yy) = estimate.covariance_m2
            covariance_m2 = (round(xx, 6), round(xy, 6)), (round(xy, 6), round(yy, 6))
        return Fix(
            time=time,
            x=round(estimate.x, 6),
            y=round(estimate.y, 6),
            radius_m=None if estimate.radius_m is None else round(estimate.radius_m, 3),
            heading=None if estimate.heading is None else round(estimate.heading, 4),
            heading_sd=None if estimate.heading_sd is None else round(estimate.heading_sd, 4),
            floor=estimate.floor,
            zone=zone,
            status=estimate.status,
            method=self.name,
            dead_aps=tuple(dict.fromkeys([*dead_aps, *(name[ap] for ap in estimate.dead_aps)])),
            shifted_aps={name[ap]: shift_db for ap, shift_db in estimate.shifted_aps.items()},
            covariance_m2=covariance_m2,
            findings=tuple(
                replace(found, aps=tuple(name[ap] for ap in found.aps))
                for found in estimate.findings
            ),
            belief=estimate.belief,
            neighbours=estimate.neighbours and self._as_named_now(estimate.neighbours),
        )

    def _as_named_now(self, neighbours: Neighbours) -> Neighbours:
        """A fitted method outlives the renaming of an AP or an RP."""
        return replace(
            neighbours,
            aps=tuple(map(self._present_name.__getitem__, neighbours.aps)),
            places=[self._places.get((at.x, at.y, at.floor), at) for at in neighbours.places],
        )


def _checked_scans(aps: tuple[str, ...], rows: Any) -> Scans:
    try:
        rssi_dbm = np.atleast_2d(np.array(rows, float))
    except (TypeError, ValueError) as error:
        raise MethodError(f"Give levels in dBm, and NaN for not heard: {error}") from error
    if rssi_dbm.shape[1:] != (len(aps),):
        raise MethodError(
            f"The array has the shape {rssi_dbm.shape}. Give a row for each scan, and a column "
            f"for each of the {len(aps)} APs in locator.aps."
        )
    heard_dbm = np.where(is_reading(rssi_dbm), rssi_dbm, np.nan)
    return Scans(aps, heard_dbm, np.full(len(rssi_dbm), np.nan))
