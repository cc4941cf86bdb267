"""Follows one WSTA from scan to scan."""

from dataclasses import replace
from typing import TYPE_CHECKING

from qaknn.core.fix import Fix
from qaknn.core.scan import Array, Scan
from qaknn.methods.method import Estimate
from qaknn.methods.zones.tracking import RoomTracker
from qaknn.tracking.zone_state import ZoneFilter

if TYPE_CHECKING:
    from qaknn.tracking.model import Model


class FixTracker:
    """Each scan gives a fix, from that scan and earlier ones."""

    def __init__(self, model: "Model", offset_db: float = 0.0) -> None:
        self.offset_db: float | None = None  # of the WSTA, where the method learns it
        self._tracker = model.method.tracker(offset_db) if model.gives_positions else None
        self._scan: Scan | None = None
        self._estimate: Estimate | None = None
        self._fix: Fix | None = None
        self.move_to(model)

    @property
    def locator(self) -> "Model":
        return self.model

    def move_to(self, model: "Model") -> None:
        """Carry on under another layout with the same fitted method."""
        self.model = model
        self._zone = ZoneFilter(model.zones)
        self._rooms = RoomTracker(model.finder.rooms) if model.finder else None
        self._fix = None
        if self._scan:
            self._settle(self._scan, self._classify(self._scan))

    def current(self) -> Fix | None:
        """What the last scan gives under the present model."""
        return self._fix

    def update(self, scan: Scan) -> Fix:
        chances = self._classify(scan)
        finder = self.model.finder
        self._scan = scan
        self._estimate = None
        if self._tracker and not (finder and finder.is_off_the_map(chances)):
            levels = self.model.readings([scan.rssi_dbm])[0]
            self._estimate = self._tracker.update(scan.time, levels)
        if self._estimate and self._estimate.offset_db is not None:
            self.offset_db = self._estimate.offset_db
        return self._settle(scan, chances)

    def _classify(self, scan: Scan) -> Array | None:
        if not (self._rooms and (finder := self.model.finder)):
            return None
        return self._rooms.update(scan.time, self.model.readings([scan.rssi_dbm], finder.aps)[0])

    def _settle(self, scan: Scan, chances: Array | None) -> Fix:
        fix = steadied(self.model.fix(self._estimate), scan.time, self._zone)
        if finder := self.model.finder:
            fix = finder.fix(fix, chances, self._fix)
        self._fix = fix
        return fix


def steadied(fix: Fix, time: float, zone_filter: ZoneFilter) -> Fix:
    zone = zone_filter.update(time, fix)
    probability = fix.zone_probabilities.get(zone, 0.0) if zone and fix.belief else None
    return replace(fix, time=time, zone=zone, zone_probability=probability)
