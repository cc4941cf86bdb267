"""The parts put together: a fix from a window, a tracker, and a smoother."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from qaknn.core.fix import NO_MATCH
from qaknn.core.motion import Leg
from qaknn.core.names import Floor
from qaknn.core.scan import Array, unheard
from qaknn.core.survey import Survey
from qaknn.methods.method import Estimate, StorableMethod, asked_only
from qaknn.methods.probability import softmax
from qaknn.methods.radio_map import health, settings
from qaknn.methods.radio_map.change_detection import ChangeDetector
from qaknn.methods.radio_map.fitting import Map, fit_map, with_tags_alike, with_walks_pooled
from qaknn.methods.radio_map.grid import Grid, make_grid
from qaknn.methods.radio_map.likelihood import Likelihood, Match, WindowSummary
from qaknn.methods.radio_map.neighbours import ReferenceScans, log_nearness, reference_scans
from qaknn.methods.radio_map.odometry.area import GridArea
from qaknn.methods.radio_map.odometry.fusion import fused_estimate
from qaknn.methods.radio_map.odometry.smoother import smoothed
from qaknn.methods.radio_map.posterior import point_estimate
from qaknn.methods.radio_map.tags import TagMap
from qaknn.methods.radio_map.trackers import MapTracker, TagTracker, Tracked
from qaknn.methods.radio_map.tracking import ScanFilter, smoothed_belief

_SMOOTHING_BATCH = 1_000  # scans that are smoothed at once, for the memory they take
_SMOOTHING_AHEAD_S = 60.0  # later scans than this say nothing about where it was


@dataclass(frozen=True)
class MapModel:
    """All that is learned, as plain data that can be stored."""

    aps: tuple[str, ...]
    window: int
    floors: tuple[Floor, ...]
    grid: Grid
    map: Map
    references: ReferenceScans


class RadioMap(StorableMethod):
    needs_places = False
    takes_odometry = True

    def __init__(self, survey: Survey | MapModel, k: int | None = None) -> None:
        self.model = model = survey if isinstance(survey, MapModel) else _learn(survey)
        self.listen_for(model.aps, model.window, model.map.usable)
        self.likelihood = Likelihood(model.map)

    @cached_property
    def tag_map(self) -> TagMap:
        return TagMap(self.model.map, self.model.grid)

    @cached_property
    def area(self) -> GridArea:
        return GridArea(self.model.grid, self.model.floors)

    def to_arrays(self) -> dict[str, Array]:
        model = self.model
        arrays = {"about": np.array(json.dumps([model.aps, model.window, model.floors]))}
        for part in (model.grid, model.map, model.references):
            for field in fields(part):
                arrays[f"{type(part).__name__}.{field.name}"] = np.array(getattr(part, field.name))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        def part(kind: Any) -> Any:
            stored = (arrays[f"{kind.__name__}.{field.name}"] for field in fields(kind))
            return kind(*(array if array.ndim else array.item() for array in stored))

        aps, window, floors = json.loads(arrays["about"].item())
        parts = map(part, (Grid, Map, ReferenceScans))
        return cls(MapModel(tuple(aps), window, tuple(floors), *parts))

    def estimate(self, window: Array) -> Estimate | None:
        return self.locate(window)

    def locate(self, window: Array, listened: Array | None = None) -> Estimate | None:
        model = self.model
        window, listened = self.as_asked(window, listened)
        if np.isnan(window).all():
            return None
        summary = WindowSummary.of(window, listened)
        match = self.likelihood.match(summary, health.NO_APS, with_swaps=True)
        weights = softmax(model.grid.log_prior + match.log_likelihood[model.grid.inside])
        expected_dbm = model.map.level_dbm[summary.aps, weights.argmax()]
        offset_db = float((summary.level_dbm - expected_dbm).mean())
        dead = health.dead_aps(model.map, unheard(window) * summary.chances, weights, offset_db)
        if len(dead):
            match = self.likelihood.match(summary, dead, with_swaps=True)
        weights = softmax(model.grid.log_prior + self.log_likelihood(match, dead))
        outside = health.outside_weights(model.grid, match)
        estimate = point_estimate(model.grid, model.floors, weights, outside)
        if outside.sum() > settings.CHANCE_TO_FLAG:
            return replace(estimate, status=NO_MATCH)
        changes = self.change_detector(0.0, settings.EVIDENCE_IN_ONE_WINDOW, places=1)
        if changes.stands_out(match, int(weights.argmax())):
            changes.weigh(window, listened, match)
        if changes.findings:
            corrected = WindowSummary.of(changes.corrected(window), listened[:, changes.stand_in])
            match = self.likelihood.match(corrected, np.union1d(dead, changes.moved))
        # One window that needs several changes to explain it is more likely from elsewhere.
        if len(changes.findings) > 1 or not health.belongs(model.map, model.grid, match):
            return replace(estimate, status=NO_MATCH)
        return replace(estimate, dead_aps=self.named(dead), findings=changes.findings)

    def as_asked(self, rssi_dbm: Array, listened: Array | None) -> tuple[Array, Array]:
        """The levels that count, and the marks of what was listened for."""
        marks = np.ones(rssi_dbm.shape, bool) if listened is None else listened
        return self.known_only(asked_only(rssi_dbm, listened)), marks

    def log_likelihood(self, match: Match, left_out: Array) -> Array:
        """Of each spot inside. Among many APs the nearest neighbours have a say too."""
        model = self.model
        log_likelihood = match.log_likelihood[model.grid.inside]
        if len(model.aps) <= settings.MOST_APS_TO_SWAP or model.map.is_unsurveyed:
            return log_likelihood
        nearness = log_nearness(model.references, model.grid, match.summary, left_out)
        return log_likelihood + settings.NEIGHBOURS_WEIGHT * nearness

    def named(self, aps: Array) -> tuple[str, ...]:
        return tuple(self.aps[ap] for ap in aps)

    def change_detector(
        self, offset_db: float, log_odds: Mapping[str, float], places: int
    ) -> ChangeDetector:
        return ChangeDetector(
            self.model.map, self.model.grid, self.aps, offset_db, log_odds, places
        )

    def tracker(self, offset_db: float = 0.0) -> MapTracker:
        return self._tracker(offset_db, settings.MEMORY_S)

    def _tracker(self, offset_db: float, memory_s: float) -> MapTracker:
        kind = TagTracker if self.model.map.is_of_tags else MapTracker
        return kind(self, offset_db, memory_s)

    def smooth(
        self,
        times: Array,
        rssi_dbm: Array,
        offset_db: float = 0.0,
        listened: Array | None = None,
        drive: Iterable[Leg] | None = None,
    ) -> Iterator[Estimate | None]:
        """A forward and a backward pass, a batch at a time so that a long walk fits in memory."""
        tracker = self._tracker(offset_db, memory_s=np.inf)
        waiting: list[Tracked] = []
        rssi_dbm, listened = self.as_asked(rssi_dbm, listened)
        legs = drive or repeat(Leg((), 0.0))
        for time, scan, asked, leg in zip(times.tolist(), rssi_dbm, listened, legs, strict=False):
            if leg.poses:
                tracker.move(leg.poses)
            waiting.append(tracker.take(time, scan, asked, leg.delay_s))
            ahead = len(waiting) - _SMOOTHING_BATCH
            ahead_s = time - waiting[-ahead].time if ahead > 0 else 0
            if ahead > _SMOOTHING_BATCH or ahead_s > _SMOOTHING_AHEAD_S:
                yield from self._smoothed(waiting, _SMOOTHING_BATCH)
                del waiting[:_SMOOTHING_BATCH]
        yield from self._smoothed(waiting, len(waiting))

    def _smoothed(self, scans: list[Tracked], count: int) -> list[Estimate | None]:
        """The first so many of these scans."""
        model = self.model
        backward_filter = ScanFilter(model.grid, model.map)
        estimates: list[Estimate | None] = []
        for number, scan in reversed(list(enumerate(scans))):
            evidence = scan.step.evidence
            if model.map.is_of_tags:
                backward = backward_filter.step_with(-scan.time, evidence)
            else:
                backward = backward_filter.step(-scan.time, scan.rssi_dbm, evidence.log_likelihood)
            if number < count:
                belief = smoothed_belief(model.grid, scan.step, backward)
                estimates.append(scan.estimate(model, belief))
        estimates.reverse()
        for number, fused in enumerate(smoothed([scan.fused for scan in scans])[:count]):
            if fused:
                estimates[number] = fused_estimate(self.area, fused, estimates[number])
        return estimates


def _learn(survey: Survey) -> MapModel:
    with threadpool_limits(1):  # on many small matrices, threads only wait for each other
        survey = with_walks_pooled(with_tags_alike(survey))
        grid = make_grid(survey)
        radio_map = fit_map(survey, grid)
    references = reference_scans(survey)
    return MapModel(survey.aps, survey.window, survey.floors, grid, radio_map, references)
