"""Follows one WSTA from scan to scan."""

import cmath
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from qaknn.core.fix import Fix
from qaknn.core.motion import Pose, wrapped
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

_NUDGE_S = 0.2
_NUDGE = 0.3  # in metres and radians


class FixTracker:
    """Each scan gives a fix, from that scan and earlier ones."""

    def __init__(
        self, model: "Model", offset_db: float = 0.0, earlier: "FixTracker | None" = None
    ) -> None:
        self.offset_db: float | None = None  # of the WSTA, where the method learns it
        self._positions = model.method.tracker(offset_db) if model.gives_positions else None
        if self._positions and earlier and earlier._positions:
            self._positions.carry_on(earlier._positions)
        self._pose: Pose | None = None  # the latest of the odometry
        self._fix_pose: Pose | None = None  # that which the fix is of
        self._zone = ZoneState()
        self._scan: Scan | None = None
        self._estimate: Estimate | None = None
        self._classified: Array | None = None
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
            levels = self.model.for_method(*without(self._health.failed, *row))
            self._estimate = self._positions.update(scan.time, *levels, scan.delay_s)
        if self._estimate and self._estimate.offset_db is not None:
            self.offset_db = self._estimate.offset_db
        if isinstance(self._classifier, ReceiverTracker):
            self._zones_offset_db = self._classifier.offset_db
            if not self._positions:
                self.offset_db = self._zones_offset_db
        # With a heading it is of the latest pose, which may have overtaken the scan.
        has_heading = self._estimate is not None and self._estimate.heading is not None
        self._fix_pose = self._pose if has_heading else None
        time = max(scan.time, self._fix_pose.time) if self._fix_pose else scan.time
        return self._settle(time, classified)

    def move(self, poses: Pose | Sequence[Pose]) -> Fix | None:
        """Take odometry. It gives the fix at the last pose, once scans have placed the WSTA."""
        poses = [poses] if isinstance(poses, Pose) else poses
        poses = [pose for pose in poses if pose.is_finite]
        if not (self._positions and poses):
            return None
        self._positions.move(poses)
        self._pose = pose = poses[-1]
        if self._fix and self._fix_pose and _is_near(self._fix_pose, pose):
            return _nudged(self._fix, self._fix_pose, pose)
        self._fix_pose = None
        estimate = self._positions.coast()
        if not (estimate and self._estimate and self._scan):
            return None
        self._estimate = estimate
        self._fix_pose = pose
        return self._settle(max(pose.time, self._scan.time), self._classified)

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
        self._classified = classified
        fix = self.model.fix(self._estimate, time, self._health.failed)
        self._fix = self._finder.settle(fix, classified, self._zone)
        return self._fix


def _is_near(earlier: Pose, pose: Pose) -> bool:
    shift_m = abs(pose.position - earlier.position)
    turn = abs(wrapped(pose.heading - earlier.heading))
    return 0 <= pose.time - earlier.time < _NUDGE_S and shift_m < _NUDGE and turn < _NUDGE


def _nudged(fix: Fix, earlier: Pose, pose: Pose) -> Fix:
    """Quick odometry only moves the last fix along, and is no more evidence of the zone."""
    time = max(pose.time, fix.time or pose.time)
    if fix.x is None or fix.y is None or fix.heading is None:
        return replace(fix, time=time)
    rotation = fix.heading - earlier.heading
    shift_m = (pose.position - earlier.position) * cmath.rect(1, rotation)
    return replace(
        fix,
        time=time,
        x=round(fix.x + shift_m.real, 6),
        y=round(fix.y + shift_m.imag, 6),
        heading=round(wrapped(pose.heading + rotation), 4),
    )
