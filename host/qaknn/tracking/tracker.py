"""Follows one WSTA from scan to scan."""

from typing import TYPE_CHECKING

from qaknn.core.fix import Fix
from qaknn.core.scan import Array, Scan
from qaknn.methods.health import Health, without
from qaknn.methods.method import Estimate
from qaknn.methods.zones.classifier import ClassifierTracker
from qaknn.methods.zones.peaks import Peaks
from qaknn.methods.zones.receivers import ReceiverClassifier, ReceiverTracker
from qaknn.tracking.zone_finder import ZoneFinder
from qaknn.tracking.zone_state import ZoneState

if TYPE_CHECKING:
    from qaknn.tracking.model import Model


class FixTracker:
    """Each scan gives a fix, from that scan and earlier ones."""

    def __init__(self, model: "Model", offset_db: float = 0.0) -> None:
        self.offset_db: float | None = None  # of the WSTA, where the method learns it
        self._positions = model.method.tracker(offset_db) if model.gives_positions else None
        self._zone = ZoneState()
        self._scan: Scan | None = None
        self._estimate: Estimate | None = None
        self._fix: Fix | None = None
        self._health = Health(len(model.finder.aps))
        self._peaks = Peaks()  # of a tag
        self._zones_offset_db = 0.0 if self._positions else offset_db
        self.model = model
        self._start(model.finder)

    def move_to(self, model: "Model") -> None:
        """Carry on with the same fitted method, under zones or names that may have changed."""
        if model.finder.aps != self.model.finder.aps:
            self._health = Health(len(model.finder.aps))
        is_tag = self._finder is self.model.finders.of_tags
        self.model = model
        # Afresh, so that a correction shows at once.
        self._start(model.finders.of_tags if is_tag else model.finder)
        self._zone.reconsider()
        if self._scan:
            self._settle(self._scan.time, self._classify(self._scan.time, *self._row(self._scan)))

    def _start(self, finder: ZoneFinder) -> None:
        self._finder = finder
        self._classifier: ClassifierTracker | ReceiverTracker | None = None
        if isinstance(finder.classifier, ReceiverClassifier):
            self._classifier = ReceiverTracker(
                finder.classifier, self._peaks, self._zones_offset_db
            )
        elif finder.classifier:
            self._classifier = finder.classifier.tracker()

    def current(self) -> Fix | None:
        """What the last scan gives under the present model."""
        return self._fix

    def update(self, scan: Scan) -> Fix:
        row = self._row(scan)
        if self.model.finders.of(row[0]) not in (self._finder, self.model.finder):
            self._start(self.model.finders.of_tags)  # since a receiver has heard it
        finder = self._finder
        self._health.update(scan.time, *row, finder.expectation)
        classified = self._classify(scan.time, *row)
        is_away = finder.is_only_a_name(self._zone.zone) and finder.is_off_the_map(classified)
        self._scan = scan
        self._estimate = None
        if self._positions and not is_away:
            row = without(self._health.failed, *row)
            self._estimate = self._positions.update(scan.time, *self.model.for_method(*row))
        if self._estimate and self._estimate.offset_db is not None:
            self.offset_db = self._estimate.offset_db
        if isinstance(self._classifier, ReceiverTracker):
            self._zones_offset_db = self._classifier.offset_db
            if not self._positions:
                self.offset_db = self._zones_offset_db
        return self._settle(scan.time, classified)

    def _classify(self, time: float, rssi_dbm: Array, listened: Array) -> Array | None:
        if not self._classifier:
            return None
        failed = self._health.failed
        row = without(failed, rssi_dbm, listened)
        return self._classifier.update(time, *row, has_failed=bool(failed.any()))

    def _row(self, scan: Scan) -> tuple[Array, Array]:
        rssi_dbm, listened = self.model.readings([scan])
        return rssi_dbm[0], listened[0]

    def _settle(self, time: float, classified: Array | None) -> Fix:
        fix = self.model.fix(self._estimate, time, self._health.failed)
        self._fix = self._finder.settle(fix, classified, self._zone)
        return self._fix
