"""The parts put together: a fix from a window, a tracker, and a smoother."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from qaknn.core.fix import NO_MATCH
from qaknn.core.names import Floor
from qaknn.core.scan import ROUND_S, Array, unheard
from qaknn.core.survey import Survey
from qaknn.methods.method import FAILED_SCANS, Estimate, RecentScans, StorableMethod, asked_only
from qaknn.methods.probability import softmax
from qaknn.methods.radio_map import health, settings
from qaknn.methods.radio_map.change_detection import ChangeDetector
from qaknn.methods.radio_map.fitting import Map, fit_map, with_tags_alike, with_walks_pooled
from qaknn.methods.radio_map.grid import Grid, make_grid
from qaknn.methods.radio_map.likelihood import Likelihood, Match, WindowSummary
from qaknn.methods.radio_map.neighbours import ReferenceScans, log_nearness, reference_scans
from qaknn.methods.radio_map.posterior import point_estimate
from qaknn.methods.radio_map.staleness import StalenessDetector
from qaknn.methods.radio_map.tags import TagFilter, TagMap
from qaknn.methods.radio_map.tracking import FilterStep, ScanFilter, smoothed_belief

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

    def tracker(self, offset_db: float = 0.0) -> "MapTracker":
        return self._tracker(offset_db, settings.MEMORY_S)

    def _tracker(self, offset_db: float, memory_s: float) -> "MapTracker":
        kind = TagTracker if self.model.map.is_of_tags else MapTracker
        return kind(self, offset_db, memory_s)

    def smooth(
        self, times: Array, rssi_dbm: Array, offset_db: float = 0.0, listened: Array | None = None
    ) -> Iterator[Estimate | None]:
        """A forward and a backward pass, a batch at a time so that a long walk fits in memory."""
        tracker = self._tracker(offset_db, memory_s=np.inf)
        waiting: list[_Tracked] = []
        rssi_dbm, listened = self.as_asked(rssi_dbm, listened)
        for time, scan, asked in zip(times.tolist(), rssi_dbm, listened, strict=True):
            waiting.append(tracker.take(time, scan, asked))
            ahead = len(waiting) - _SMOOTHING_BATCH
            ahead_s = time - waiting[-ahead].time if ahead > 0 else 0
            if ahead > _SMOOTHING_BATCH or ahead_s > _SMOOTHING_AHEAD_S:
                yield from self._smoothed(waiting, _SMOOTHING_BATCH)
                del waiting[:_SMOOTHING_BATCH]
        yield from self._smoothed(waiting, len(waiting))

    def _smoothed(self, scans: list["_Tracked"], count: int) -> list[Estimate | None]:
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
        return estimates[::-1]


@dataclass(frozen=True)
class _Tracked:
    time: float
    rssi_dbm: Array
    step: FilterStep
    outside: Array | None  # the weights of the spots there
    diagnostics: dict[str, Any] | None  # for the estimate, or None if there is nothing to go by

    def estimate(self, model: MapModel, belief: Array) -> Estimate | None:
        if self.diagnostics is None:
            return None
        return replace(
            point_estimate(model.grid, model.floors, belief, self.outside), **self.diagnostics
        )


class MapTracker:
    """Each scan moves the position. What is said of the APs and the status rests on several."""

    def __init__(self, method: RadioMap, offset_db: float, memory_s: float) -> None:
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

    def update(
        self, time: float, rssi_dbm: Array, listened: Array | None = None
    ) -> Estimate | None:
        scan = self.take(time, *self._method.as_asked(rssi_dbm, listened))
        return scan.estimate(self._method.model, scan.step.belief)

    def take(self, time: float, rssi_dbm: Array, listened: Array) -> _Tracked:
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
        return _Tracked(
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

    def __init__(self, method: RadioMap, offset_db: float, memory_s: float) -> None:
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


def _learn(survey: Survey) -> MapModel:
    with threadpool_limits(1):  # on many small matrices, threads only wait for each other
        survey = with_walks_pooled(with_tags_alike(survey))
        grid = make_grid(survey)
        radio_map = fit_map(survey, grid)
    references = reference_scans(survey)
    return MapModel(survey.aps, survey.window, survey.floors, grid, radio_map, references)
