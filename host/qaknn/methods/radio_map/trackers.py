"""One WSTA from scan to scan: the filters move its position, and checks say what to trust."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qaknn.core.fix import NO_MATCH
from qaknn.core.motion import Pose
from qaknn.core.scan import ROUND_S, Array, unheard
from qaknn.methods.method import FAILED_SCANS, Estimate, RecentScans, Tracker
from qaknn.methods.radio_map import health, settings
from qaknn.methods.radio_map.likelihood import Match, WindowSummary
from qaknn.methods.radio_map.odometry.fusion import Fused, fused_estimate
from qaknn.methods.radio_map.odometry.tracking import PoseTracker
from qaknn.methods.radio_map.posterior import point_estimate
from qaknn.methods.radio_map.staleness import StalenessDetector
from qaknn.methods.radio_map.tags import TagFilter
from qaknn.methods.radio_map.tracking import FilterStep, ScanFilter

if TYPE_CHECKING:
    from qaknn.methods.radio_map.method import MapModel, RadioMap


@dataclass(frozen=True)
class Tracked:
    time: float
    rssi_dbm: Array
    step: FilterStep
    outside: Array | None  # the weights of the spots there
    diagnostics: dict[str, Any] | None  # for the estimate, or None if there is nothing to go by
    fused: Fused | None = None  # with odometry

    def estimate(self, model: "MapModel", belief: Array) -> Estimate | None:
        if self.diagnostics is None:
            return None
        return replace(
            point_estimate(model.grid, model.floors, belief, self.outside), **self.diagnostics
        )


class MapTracker(Tracker):
    """Each scan moves the position. What is said of the APs and the status rests on several."""

    def __init__(self, method: "RadioMap", offset_db: float, memory_s: float) -> None:
        self._method = method
        self._filter = ScanFilter(method.model.grid, method.model.map, memory_s)
        self._changes = method.change_detector(
            offset_db, settings.EVIDENCE_TO_NAME, settings.PLACES_IN_A_WALK
        )
        self._staleness = StalenessDetector(
            method.model.map, method.model.grid, method.model.floors
        )
        self._recent = RecentScans(settings.MOST_SCANS_IN_A_CHECK)
        self._listened = RecentScans(settings.MOST_SCANS_IN_A_CHECK)
        self._belonged: deque[bool] = deque(maxlen=settings.CHECKS_TO_JUDGE)
        self._outsides: deque[Array] = deque(maxlen=settings.CHECKS_TO_JUDGE)
        self._outside: Array | None = None
        self._dead = health.NO_APS  # as columns of the corrected readings
        self._last_check = -np.inf
        self._scans_since_check = 0
        self.poses: PoseTracker | None = None  # once there is odometry
        self._by_radio: Estimate | None = None
        self._time = -np.inf

    def update(
        self, time: float, rssi_dbm: Array, listened: Array | None = None, delay_s: float = 0.0
    ) -> Estimate | None:
        scan = self.take(time, *self._method.as_asked(rssi_dbm, listened), delay_s)
        if self.poses:
            return fused_estimate(self._method.area, scan.fused, self._by_radio)
        return scan.estimate(self._method.model, scan.step.belief)

    def move(self, poses: Sequence[Pose]) -> None:
        self.poses = self.poses or PoseTracker(self._method.area, self._method.model.map)
        self.poses.move(poses)

    def coast(self) -> Estimate | None:
        fused = self.poses.fused(self._time) if self.poses else None
        if fused is None or fused.is_in_doubt:
            return None
        return fused_estimate(self._method.area, fused, self._by_radio)

    def carry_on(self, earlier: Tracker) -> None:
        if isinstance(earlier, MapTracker) and earlier.poses:
            self.poses = PoseTracker(self._method.area, self._method.model.map)
            self.poses.carry_on(earlier.poses)

    def take(self, time: float, rssi_dbm: Array, listened: Array, delay_s: float = 0.0) -> Tracked:
        scan = self._on_the_grid(time, rssi_dbm, listened)
        self._time = time
        if not self.poses:
            return scan
        self._by_radio = scan.estimate(self._method.model, scan.step.belief)
        outside = 0.0 if scan.outside is None else float(scan.outside.sum())
        self.poses.update(time - delay_s, scan.step, self._by_radio, outside)
        return replace(scan, fused=self.poses.fused(time))

    def _on_the_grid(self, time: float, rssi_dbm: Array, listened: Array) -> Tracked:
        recent = self._recent.add(time, rssi_dbm)
        listened = self._listened.add(time, listened)
        if len(recent) == 1:  # after a gap, earlier checks say nothing
            self._belonged.clear()
            self._outsides.clear()
            self._last_check = -np.inf
        self._scans_since_check += 1
        corrected = self._changes.corrected(recent)
        self._dead = self._dead[np.isnan(corrected[-1, self._dead])]
        step = self._step(time, recent, listened, corrected)
        is_silent = np.isnan(corrected[-FAILED_SCANS:]).all()
        return Tracked(
            time, rssi_dbm, step, self._outside, None if is_silent else self._diagnostics()
        )

    def _step(self, time: float, recent: Array, listened: Array, corrected: Array) -> FilterStep:
        """Move the position by the newest scan, and check the scans if that is due."""
        method = self._method
        if np.isnan(corrected[-1]).all():
            return self._filter.step(time, recent[-1], np.zeros(len(method.model.grid.prior)))
        # Dead APs still count: a wrong belief would excuse itself by calling its APs dead.
        match = self._match(corrected[-1:], listened[-1:])
        step = self._filter.step(
            time, recent[-1], method.log_likelihood(match, self._changes.moved)
        )
        if self._is_check_due(time, settings.DECORRELATION_S):
            # Only quick scans are of one place.
            is_quick = self._scans_since_check >= settings.MOST_SCANS_IN_A_CHECK // 2
            fresh = slice(-self._scans_since_check if is_quick else -1, None)
            if is_quick:
                match = self._match(corrected[fresh], listened[fresh])
            self._check(time, recent, listened, fresh, match, step.belief)
        return step

    def _match(self, corrected: Array, listened: Array) -> Match:
        summary = WindowSummary.of(corrected, listened[:, self._changes.stand_in])
        return self._method.likelihood.match(summary, self._changes.moved)

    def _is_check_due(self, time: float, every_s: float) -> bool:
        has_enough = self._scans_since_check >= settings.MOST_SCANS_IN_A_CHECK
        return has_enough or time - self._last_check >= every_s

    def _check(
        self,
        time: float,
        recent: Array,
        listened: Array,
        fresh: slice,
        match: Match,
        weights: Array,
    ) -> None:
        """Judge the `fresh` ones of the recent scans, which `match` is of."""
        model = self._method.model
        corrected = self._changes.corrected(recent)
        asked = listened[:, self._changes.stand_in]
        self._last_check = time
        self._scans_since_check = 0
        misses = unheard(corrected) * asked.sum(axis=0)
        misses[self._changes.moved] = 0
        self._dead = health.dead_aps(model.map, misses, weights, self._changes.offset_db)
        self._outsides.append(health.outside_weights(model.grid, match))
        self._outside = sorted(self._outsides, key=np.sum)[(len(self._outsides) - 1) // 2]
        is_inside = self._outsides[-1].sum() <= settings.CHANCE_TO_FLAG
        self._belonged.append(is_inside and health.belongs(model.map, model.grid, match))
        if is_inside and self._outside.sum() <= settings.CHANCE_TO_FLAG:
            self._staleness.weigh(match.summary, misses > 0, weights)
        self._changes.weigh(recent[fresh], listened[fresh], match, self._belonged[-1])

    def _diagnostics(self) -> dict[str, Any]:
        changes = self._changes
        if 2 * sum(self._belonged) < len(self._belonged):
            return {"status": NO_MATCH}
        return {
            "dead_aps": self._method.named(changes.stand_in[self._dead]),
            "findings": changes.findings + self._staleness.findings,
            "offset_db": changes.offset_db,
        }


class TagTracker(MapTracker):
    """A tag's scans are weighed reading by reading, and checked a whole round at a time."""

    def __init__(self, method: "RadioMap", offset_db: float, memory_s: float) -> None:
        super().__init__(method, offset_db, memory_s)
        self._tag = TagFilter(method.tag_map, self._filter, offset_db)

    def _step(self, time: float, recent: Array, listened: Array, corrected: Array) -> FilterStep:
        changes = self._changes
        asked = listened[-1, changes.stand_in]
        asked[changes.moved] = False
        step = self._tag.step(time, corrected[-1] + changes.offset_db, asked)
        changes.offset_db = round(self._tag.offset_db, 1)
        is_heard = np.isfinite(corrected[-1]).any()
        if is_heard and self._is_check_due(time, ROUND_S):
            fresh = slice(-self._scans_since_check, None)
            match = self._match(changes.corrected(recent[fresh]), listened[fresh])
            self._tag.review(time, match.summary)
            self._check(time, recent, listened, fresh, match, step.belief)
            changes.offset_db = round(self._tag.offset_db, 1)  # and not the detector's own
        return step
