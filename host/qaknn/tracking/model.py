"""A fitted method and a site's zones, which together turn scans into fixes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import MethodError
from qaknn.core.fix import NO_MATCH, NO_SIGNAL, Fix
from qaknn.core.names import listing
from qaknn.core.scan import Array, Scan, Scans, is_reading
from qaknn.core.survey import Survey
from qaknn.core.zones import Zones
from qaknn.methods.method import Estimate, Method
from qaknn.methods.zones.fingerprints import hears
from qaknn.methods.zones.tracking import smoothed
from qaknn.tracking.tracker import FixTracker, steadied
from qaknn.tracking.zone_finder import ROOMS, RoomFinder
from qaknn.tracking.zone_state import ZoneFilter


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
        self.zones = Zones(self.layout)
        self.finder = None
        if not method or any(hears(capture.rssi_dbm) for capture in survey.zone_captures):
            self.finder = RoomFinder(survey, self.zones, self.gives_positions)
        self._method = method
        self._present_name = dict(zip(method.aps if method else aps, aps, strict=True))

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

    def tracker(self, previous: FixTracker | None = None, offset_db: float = 0.0) -> FixTracker:
        """A new one, or `previous` with all that it knows if it has the same model.

        `offset_db` is how much louder the WSTA is known to hear than the one that surveyed.
        """
        if previous and previous.model._method is self._method:
            if previous.model is not self:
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
            yield steadied(self.fix(estimate), time, zone_filter)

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
