"""A method fitted to one site."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.fix import NO_SIGNAL, Fix
from qaknn.core.scan import Array, Scan, Scans
from qaknn.core.zones import Zones
from qaknn.engine.zone_filter import ZoneFilter
from qaknn.methods import method_class
from qaknn.methods.method import Estimate
from qaknn.store.model_cache import fitted
from qaknn.store.site import Site


class Locator:
    """Fits `method`, or the site's own choice, to the captures as they are now."""

    def __init__(
        self,
        site: Site,
        method: str | None = None,
        k: int | None = None,
        use_aps: Sequence[str] | None = None,
    ) -> None:
        self.layout = site.layout
        self.name = method or self.layout.locating.method
        kind = method_class(self.name)
        if k is not None and not kind.takes_k:
            raise MethodError(
                f"{self.name} has no k. Leave it out, or add --method quartile-majority."
            )
        if k is None and kind.takes_k and self.name == self.layout.locating.method:
            k = self.layout.locating.k
        self.method = fitted(site.cache_path, self.name, k, site.survey(use_aps))
        self.zones = Zones(self.layout)

    def locate(self, window: Scans | Sequence[Mapping[str, float]]) -> Fix:
        """One fix from all of these scans, each of which may be a dict of dBm by AP."""
        return self.fix(self.method.locate(self.readings(window)))

    def tracker(self) -> "FixTracker":
        return FixTracker(self)

    def readings(self, window: Scans | Sequence[Mapping[str, float]]) -> Array:
        if not isinstance(window, Scans):
            name = self.layout.ap_named
            named = [{name(ap): level for ap, level in scan.items()} for scan in window]
            window = Scans.of([Scan(np.nan, scan) for scan in named], self.method.aps)
        return window.columns(self.method.aps)

    def fix(self, estimate: Estimate | None) -> Fix:
        if estimate is None:
            return Fix(status=NO_SIGNAL, method=self.name)
        return Fix(
            x=round(estimate.x, 6),
            y=round(estimate.y, 6),
            radius_m=None if estimate.radius_m is None else round(estimate.radius_m, 3),
            floor=estimate.floor,
            zone=self.zones.at(estimate.x, estimate.y, estimate.floor),
            status=estimate.status,
            method=self.name,
            dead_aps=estimate.dead_aps,
            shifted_aps=estimate.shifted_aps,
        )


class FixTracker:
    """Follows one WSTA: each scan gives a fix, from that scan and earlier ones."""

    def __init__(self, locator: Locator) -> None:
        self.locator = locator
        self._tracker = locator.method.tracker()
        self._zone = ZoneFilter(locator.zones)

    def update(self, scan: Scan) -> Fix:
        readings = self.locator.readings([scan.rssi_dbm])[0]
        fix = self.locator.fix(self._tracker.update(scan.time, readings))
        return replace(fix, time=scan.time, zone=self._zone.update(scan.time, fix))
