"""A method fitted to one site."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.fix import NO_MATCH, NO_SIGNAL, Fix
from qaknn.core.names import listing, quoted
from qaknn.core.scan import Array, Scan, Scans, is_reading
from qaknn.core.survey import Survey
from qaknn.core.zones import Zones
from qaknn.methods import MethodChoice, method_class, method_name
from qaknn.methods.method import Estimate, Method, Tracker
from qaknn.methods.zones.fingerprints import hears
from qaknn.methods.zones.tracking import RoomTracker, smoothed
from qaknn.store.model_cache import fitted
from qaknn.store.site import Site, as_site
from qaknn.tracking.zone_finder import ROOMS, RoomFinder
from qaknn.tracking.zone_state import ZoneFilter


class Locator:
    """Fits `method`, or the site's own choice, to the captures as they are now.

    A method is a name, a subclass of `Method`, or a scikit-learn estimator.
    Captures in zones have their say in every fix, and are enough by themselves.
    The model of a `previous` locator is taken over if fitting would give the same again.
    """

    def __init__(
        self,
        site: Site | str | Path,
        method: MethodChoice = None,
        k: int | None = None,
        use_aps: str | Sequence[str] | None = None,
        *,
        previous: "Locator | None" = None,
    ) -> None:
        site = as_site(site)
        use_aps = [use_aps] if isinstance(use_aps, str) else use_aps
        snapshot = site.snapshot()
        self.site = site
        self.snapshot = snapshot
        self.layout = snapshot.layout
        if method is None or method == "":
            method = self.layout.locating.method
        kind = method_class(method)
        self.name = method_name(method)
        check_k(method, k)
        if k is None and kind.takes_k and self.name == self.layout.locating.method:
            k = self.layout.locating.k
        whole = site.survey(use_aps, snapshot, needs_places=False)
        if kind.needs_places and not whole.hears_anything:
            raise MethodError(
                f"{self.name} needs captures at RPs or along a walk, and {site.path} has none "
                "that hear an AP. Use --method radio-map, or run "
                f"`qaknn survey {quoted(site.path)}`."
            )
        self.gives_positions = whole.gives_positions
        self.window = whole.window
        self.zones = Zones(self.layout)
        self.finder = None
        if not self.gives_positions or any(
            hears(zone_capture.rssi_dbm) for zone_capture in whole.zone_captures
        ):
            self.finder = RoomFinder(whole, self.zones, self.gives_positions)

        survey = _without_idle_aps(whole) if self.gives_positions else whole
        self.aps = survey.aps  # the present names of the method's columns
        # The APs' names are left out, so that renaming one does not restart the tracking.
        self._basis = (kind, k, replace(survey, aps=()).digest)
        self._method: Method | None = None
        if previous and previous._basis == self._basis:
            self._method = previous._method
        elif self.gives_positions:
            self._method = fitted(site.cache_path, method, k, survey)
        fitted_aps = self._method.aps if self._method else self.aps
        self._present_name = dict(zip(fitted_aps, self.aps, strict=True))

    @property
    def method(self) -> Method:
        """What gives the positions."""
        if self._method is None:
            raise MethodError(
                f"{self.site.path} has zones by name alone, so it gives no positions. "
                "For those, place the APs, or survey RPs or a walk."
            )
        return self._method

    def locate(self, window: Any) -> Fix:
        """One fix from all of these scans.

        They may be `Scan`s, dicts of dBm by AP, a DataFrame, or an array with a column for each
        of `aps`. One scan needs no list.
        """
        window = self._as_scans(window)
        fix = self.fix(self._method.locate(self.readings(window)) if self._method else None)
        if finder := self.finder:
            return finder.fix(fix, finder.rooms.chances(self.readings(window, finder.aps)))
        return fix

    def _as_scans(self, window: Any) -> Scans | list[Mapping[str, float]]:
        if isinstance(window, Scans):
            return window
        if hasattr(window, "columns") or hasattr(window, "keys"):
            return self._from_columns(window)
        scans = [window] if isinstance(window, Scan) else list(window)
        if all(isinstance(scan, Scan) or hasattr(scan, "items") for scan in scans):
            return [scan.rssi_dbm if isinstance(scan, Scan) else scan for scan in scans]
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

    def tracker(self, previous: "FixTracker | None" = None, offset_db: float = 0.0) -> "FixTracker":
        """A new one, or `previous` with all that it knows if it has the same model.

        `offset_db` is how much louder the WSTA is known to hear than the one that surveyed.
        """
        if previous and previous.locator._method is self._method:
            previous.move_to(self)
            return previous
        return FixTracker(self, offset_db)

    def smooth(self, walk: Scans, offset_db: float = 0.0) -> Iterator[Fix]:
        """A fix for each scan of one WSTA's walk, from the scans on both sides of it."""
        if not (finder := self.finder):
            yield from self._smooth_positions(walk, offset_db)
            return
        chances = smoothed(finder.rooms, walk.times, self.readings(walk, finder.aps))
        is_off = np.array([finder.is_off_the_map(chance) for chance in chances], bool)
        on_the_map = replace(walk, rssi_dbm=np.where(is_off[:, None], np.nan, walk.rssi_dbm))
        yield from finder.smooth(self._smooth_positions(on_the_map, offset_db), chances)

    def _smooth_positions(self, walk: Scans, offset_db: float) -> Iterator[Fix]:
        zone_filter = ZoneFilter(self.zones)
        estimates: Iterable[Estimate | None] = [None] * len(walk)
        if self._method:
            estimates = self._method.smooth(walk.times, self.readings(walk), offset_db)
        for time, estimate in zip(walk.times.tolist(), estimates, strict=True):
            yield _steadied(self.fix(estimate), time, zone_filter)

    def readings(
        self, window: Scans | Sequence[Mapping[str, float]], aps: tuple[str, ...] | None = None
    ) -> Array:
        """With a column for each of `aps`, by default the method's."""
        aps = aps or self.aps
        if not isinstance(window, Scans):
            named = [Scan(np.nan, self.layout.by_name(levels)) for levels in window]
            window = Scans.of(named, aps)
        return window.columns(aps)

    def fix(self, estimate: Estimate | None) -> Fix:
        if estimate is None:
            return Fix(status=NO_SIGNAL, method=self.name if self._method else ROOMS)
        name = self._present_name
        matches = estimate.status != NO_MATCH
        belief = estimate.belief
        zone = self.zones.at(estimate.x, estimate.y, estimate.floor) if matches else None
        probabilities = self.zones.probabilities(belief) if belief and matches else {}
        covariance_m2 = None
        if estimate.covariance_m2:
            (xx, xy), (_, yy) = estimate.covariance_m2
            covariance_m2 = (round(xx, 6), round(xy, 6)), (round(xy, 6), round(yy, 6))
        return Fix(
            x=round(estimate.x, 6),
            y=round(estimate.y, 6),
            radius_m=None if estimate.radius_m is None else round(estimate.radius_m, 3),
            floor=estimate.floor,
            zone=zone,
            status=estimate.status,
            method=self.name,
            dead_aps=tuple(name[ap] for ap in estimate.dead_aps),
            shifted_aps={name[ap]: shift_db for ap, shift_db in estimate.shifted_aps.items()},
            covariance_m2=covariance_m2,
            zone_probability=probabilities.get(zone, 0.0) if zone and belief else None,
            zone_probabilities=probabilities,
            findings=tuple(
                replace(found, aps=tuple(name[ap] for ap in found.aps))
                for found in estimate.findings
            ),
            belief=belief,
        )


def _steadied(fix: Fix, time: float, zone_filter: ZoneFilter) -> Fix:
    zone = zone_filter.update(time, fix)
    probability = fix.zone_probabilities.get(zone, 0.0) if zone and fix.belief else None
    return replace(fix, time=time, zone=zone, zone_probability=probability)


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


def check_k(method: MethodChoice, k: int | None) -> None:
    if k is not None and not method_class(method).takes_k:
        name = method_name(method)
        raise MethodError(f"{name} has no k. Leave it out, or add --method quartile-majority.")


def _without_idle_aps(survey: Survey) -> Survey:
    """An AP that has no position, and that no capture listened for, can tell a method nothing."""
    useful = np.isfinite(survey.ap_xyz[:, 0])
    for stay in survey.stays:
        useful |= stay.listened
    return survey if useful.all() else survey.with_aps(list(compress(survey.aps, useful)))


class FixTracker:
    """Follows one WSTA: each scan gives a fix, from that scan and earlier ones."""

    def __init__(self, locator: Locator, offset_db: float = 0.0) -> None:
        self.locator = locator
        self.offset_db: float | None = None  # of the WSTA, where the method learns it
        self._tracker = locator.method.tracker(offset_db) if locator.gives_positions else None
        self._zone = ZoneFilter(locator.zones)
        self._start_rooms()

    def _start_rooms(self) -> None:
        """Afresh with each locator, so that a correction shows in the very next fix."""
        finder = self.locator.finder
        self._rooms = RoomTracker(finder.rooms) if finder else None
        self._previous: Fix | None = None

    def move_to(self, locator: Locator) -> None:
        """Carry on under another layout with the same model."""
        if locator is not self.locator:
            self.locator = locator
            self._zone.redraw(locator.zones, locator.layout.zone_names())
            self._start_rooms()

    def update(self, scan: Scan) -> Fix:
        finder = self.locator.finder
        if finder is None or self._rooms is None:
            return self._placed(scan, self._tracker)
        chances = self._rooms.update(
            scan.time, self.locator.readings([scan.rssi_dbm], finder.aps)[0]
        )
        placed = self._placed(scan, None if finder.is_off_the_map(chances) else self._tracker)
        self._previous = finder.fix(placed, chances, self._previous)
        return self._previous

    def _placed(self, scan: Scan, tracker: Tracker | None) -> Fix:
        estimate = None
        if tracker:
            estimate = tracker.update(scan.time, self.locator.readings([scan.rssi_dbm])[0])
        if estimate and estimate.offset_db is not None:
            self.offset_db = estimate.offset_db
        return _steadied(self.locator.fix(estimate), scan.time, self._zone)
