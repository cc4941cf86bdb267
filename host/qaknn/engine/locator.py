"""A method fitted to one site."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.fix import NO_MATCH, NO_SIGNAL, Fix
from qaknn.core.scan import Array, Scan, Scans
from qaknn.core.survey import Survey
from qaknn.core.zones import Zones
from qaknn.engine.zone_filter import ZoneFilter
from qaknn.methods import method_class
from qaknn.methods.method import Estimate, Method
from qaknn.store.model_cache import fitted
from qaknn.store.site import Site


class Locator:
    """Fits `method`, or the site's own choice, to the captures as they are now.

    The model of a `previous` locator is taken over if fitting would give the same again.
    """

    def __init__(
        self,
        site: Site,
        method: str | None = None,
        k: int | None = None,
        use_aps: Sequence[str] | None = None,
        *,
        previous: "Locator | None" = None,
    ) -> None:
        contents = site.contents()
        self.site = site
        self.contents = contents
        self.layout = contents.layout
        self.name = method or self.layout.locating.method
        check_k(self.name, k)
        takes_k = method_class(self.name).takes_k
        if k is None and takes_k and self.name == self.layout.locating.method:
            k = self.layout.locating.k
        needs_places = method_class(self.name).needs_places
        survey = _without_idle_aps(site.survey(use_aps, contents, needs_places=needs_places))
        self.aps = survey.aps  # the present names of the method's columns
        # The APs' names are left out, so that renaming one does not restart the tracking.
        self._basis = (self.name, k, replace(survey, aps=()).digest)
        self.method: Method
        if previous and previous._basis == self._basis:
            self.method = previous.method
        else:
            self.method = fitted(site.cache_path, self.name, k, survey)
        self._present_name = dict(zip(self.method.aps, self.aps, strict=True))
        self.zones = Zones(self.layout)

    def locate(self, window: Scans | Sequence[Mapping[str, float]]) -> Fix:
        """One fix from all of these scans, each of which may be a dict of dBm by AP."""
        return self.fix(self.method.locate(self.readings(window)))

    def tracker(self, previous: "FixTracker | None" = None, offset_db: float = 0.0) -> "FixTracker":
        """A new one, or `previous` with all that it knows if it has the same model.

        `offset_db` is how much louder the WSTA is known to hear than the one that surveyed.
        """
        if previous and previous.locator.method is self.method:
            previous.move_to(self)
            return previous
        return FixTracker(self, offset_db)

    def smooth(self, walk: Scans, offset_db: float = 0.0) -> Iterator[Fix]:
        """A fix for each scan of one WSTA's walk, from the scans on both sides of it."""
        zone_filter = ZoneFilter(self.zones)
        estimates = self.method.smooth(walk.times, self.readings(walk), offset_db)
        for time, estimate in zip(walk.times.tolist(), estimates, strict=True):
            yield _steadied(self.fix(estimate), time, zone_filter)

    def readings(self, window: Scans | Sequence[Mapping[str, float]]) -> Array:
        if not isinstance(window, Scans):
            named = [Scan(np.nan, self.layout.by_name(levels)) for levels in window]
            window = Scans.of(named, self.aps)
        return window.columns(self.aps)

    def fix(self, estimate: Estimate | None) -> Fix:
        if estimate is None:
            return Fix(status=NO_SIGNAL, method=self.name)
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


def check_k(method: str, k: int | None) -> None:
    if k is not None and not method_class(method).takes_k:
        raise MethodError(f"{method} has no k. Leave it out, or add --method quartile-majority.")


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
        self._tracker = locator.method.tracker(offset_db)
        self._zone = ZoneFilter(locator.zones)

    def move_to(self, locator: Locator) -> None:
        """Carry on under another layout with the same model."""
        if locator is not self.locator:
            self.locator = locator
            self._zone.redraw(locator.zones, locator.layout.zone_names())

    def update(self, scan: Scan) -> Fix:
        readings = self.locator.readings([scan.rssi_dbm])[0]
        estimate = self._tracker.update(scan.time, readings)
        if estimate and estimate.offset_db is not None:
            self.offset_db = estimate.offset_db
        return _steadied(self.locator.fix(estimate), scan.time, self._zone)
