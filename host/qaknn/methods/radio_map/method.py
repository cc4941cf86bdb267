"""The parts put together: a fix from a window, a tracker, and a smoother."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from qaknn.core.fix import NO_MATCH
from qaknn.core.names import Floor
from qaknn.core.scan import Array, unheard
from qaknn.core.survey import Survey
from qaknn.methods.method import FAILED_SCANS, Estimate, RecentScans, StorableMethod, asked_only
from qaknn.methods.radio_map import health, settings
from qaknn.methods.radio_map.change_detection import ChangeDetector
from qaknn.methods.radio_map.fitting import Map, fit_map
from qaknn.methods.radio_map.grid import Grid, make_grid
from qaknn.methods.radio_map.likelihood import Heard, Likelihood, Match
from qaknn.methods.radio_map.neighbours import Prints, log_nearness, take_prints
from qaknn.methods.radio_map.posterior import normalised, summary
from qaknn.methods.radio_map.tracking import GridFilter, Step, both_ways
from qaknn.methods.radio_map.walks import with_walks_pooled


@dataclass(frozen=True)
class Model:
    """All that is learned, as plain data that can be stored."""

    aps: tuple[str, ...]
    window: int
    floors: tuple[Floor, ...]
    grid: Grid
    map: Map
    prints: Prints


class RadioMap(StorableMethod):
    needs_places = False

    def __init__(self, survey: Survey | Model, k: int | None = None) -> None:
        self.model = model = survey if isinstance(survey, Model) else _learn(survey)
        self.listen_for(model.aps, model.window, model.map.usable)
        self.likelihood = Likelihood(model.map)

    def to_arrays(self) -> dict[str, Array]:
        model = self.model
        arrays = {"about": np.array(json.dumps([model.aps, model.window, model.floors]))}
        for part in (model.grid, model.map, model.prints):
            for field in fields(part):
                arrays[f"{type(part).__name__}.{field.name}"] = np.array(getattr(part, field.name))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        def part(kind: Any) -> Any:
            stored = (arrays[f"{kind.__name__}.{field.name}"] for field in fields(kind))
            return kind(*(array if array.ndim else array.item() for array in stored))

        aps, window, floors = json.loads(arrays["about"].item())
        return cls(Model(tuple(aps), window, tuple(floors), part(Grid), part(Map), part(Prints)))

    def estimate(self, window: Array) -> Estimate | None:
        return self.locate(window)

    def locate(self, window: Array, listened: Array | None = None) -> Estimate | None:
        model = self.model
        window, listened = self.as_asked(window, listened)
        if np.isnan(window).all():
            return None
        heard = Heard.of(window, listened)
        match = self.likelihood.match(heard, health.NO_APS, with_swaps=True)
        weights = normalised(model.grid.log_prior + match.log_likelihood[model.grid.inside])
        dead = health.dead_aps(model.map, unheard(window) * heard.chances, weights)
        if len(dead):
            match = self.likelihood.match(heard, dead, with_swaps=True)
        weights = normalised(model.grid.log_prior + self.evidence(match, dead))
        estimate = summary(model.grid, model.floors, weights)
        changes = self.changes(0.0, settings.EVIDENCE_IN_ONE_WINDOW, places=1)
        if changes.stands_out(match, int(weights.argmax())):
            changes.weigh(window, listened, match)
        if changes.findings:
            corrected = Heard.of(changes.corrected(window), listened[:, changes.stand_in])
            match = self.likelihood.match(corrected, np.union1d(dead, changes.moved))
        # One window that needs several changes to explain it is more likely from elsewhere.
        if len(changes.findings) > 1 or not health.belongs(model.map, model.grid, match):
            return replace(estimate, status=NO_MATCH)
        return replace(estimate, dead_aps=self.named(dead), findings=changes.findings)

    def as_asked(self, rssi_dbm: Array, listened: Array | None) -> tuple[Array, Array]:
        """The levels that count, and the marks of what was listened for."""
        marks = np.ones(rssi_dbm.shape, bool) if listened is None else listened
        return self.known_only(asked_only(rssi_dbm, listened)), marks

    def evidence(self, match: Match, left_out: Array) -> Array:
        """The log likelihood of each spot inside, with the second opinion of a patchy site."""
        model = self.model
        log_likelihood = match.log_likelihood[model.grid.inside]
        if model.map.patchiness < settings.LEAST_PATCHINESS:
            return log_likelihood
        nearness = log_nearness(model.prints, model.grid, match.heard, left_out)
        return log_likelihood + settings.NEIGHBOURS_WEIGHT * model.map.patchiness * nearness

    def named(self, aps: Array) -> tuple[str, ...]:
        return tuple(self.aps[ap] for ap in aps)

    def changes(
        self, offset_db: float, log_odds: Mapping[str, float], places: int
    ) -> ChangeDetector:
        return ChangeDetector(
            self.model.map, self.model.grid, self.aps, offset_db, log_odds, places
        )

    def tracker(self, offset_db: float = 0.0) -> "MapTracker":
        return MapTracker(self, offset_db, settings.MEMORY_S)

    def smooth(
        self, times: Array, rssi_dbm: Array, offset_db: float = 0.0, listened: Array | None = None
    ) -> Iterator[Estimate | None]:
        """A forward and a backward pass, a batch at a time so that a long walk fits in memory."""
        tracker = MapTracker(self, offset_db, memory_s=np.inf)
        waiting: list[_Tracked] = []
        rssi_dbm, listened = self.as_asked(rssi_dbm, listened)
        for time, scan, asked in zip(times.tolist(), rssi_dbm, listened, strict=True):
            waiting.append(tracker.take(time, scan, asked))
            batch = settings.SMOOTHING_BATCH
            if len(waiting) > batch and (
                len(waiting) > 2 * batch or time - waiting[batch].time > settings.SMOOTHING_AHEAD_S
            ):
                yield from self._smoothed(waiting, batch)
                del waiting[:batch]
        yield from self._smoothed(waiting, len(waiting))

    def _smoothed(self, scans: list["_Tracked"], count: int) -> list[Estimate | None]:
        """The first so many of these scans."""
        model = self.model
        backward_filter = GridFilter(model.grid, model.map)
        estimates: list[Estimate | None] = []
        for number, scan in reversed(list(enumerate(scans))):
            backward = backward_filter.update(-scan.time, scan.rssi_dbm, scan.evidence)
            if number < count and scan.remarks is None:
                estimates.append(None)
            elif number < count and scan.remarks is not None:
                weights = both_ways(model.grid, scan.step, backward, scan.evidence)
                estimates.append(
                    replace(summary(model.grid, model.floors, weights), **scan.remarks)
                )
        return estimates[::-1]


@dataclass(frozen=True)
class _Tracked:
    time: float
    rssi_dbm: Array
    evidence: Array
    step: Step
    remarks: dict[str, Any] | None  # for the estimate, or None if there is nothing to go by


class MapTracker:
    """Each scan moves the position. What is said of the APs and the status rests on several."""

    def __init__(self, method: RadioMap, offset_db: float, memory_s: float) -> None:
        self._method = method
        self._filter = GridFilter(method.model.grid, method.model.map, memory_s)
        self._changes = method.changes(
            offset_db, settings.EVIDENCE_TO_NAME, settings.PLACES_IN_A_WALK
        )
        self._recent = RecentScans(settings.MOST_SCANS_IN_A_LOOK)
        self._listened = RecentScans(settings.MOST_SCANS_IN_A_LOOK)
        self._belonged: deque[bool] = deque(maxlen=settings.LOOKS_TO_JUDGE)
        self._dead = health.NO_APS  # as columns of the corrected readings
        self._last_look = -np.inf
        self._scans_since_look = 0

    def update(
        self, time: float, rssi_dbm: Array, listened: Array | None = None
    ) -> Estimate | None:
        model = self._method.model
        scan = self.take(time, *self._method.as_asked(rssi_dbm, listened))
        if scan.remarks is None:
            return None
        return replace(summary(model.grid, model.floors, scan.step.weights), **scan.remarks)

    def take(self, time: float, rssi_dbm: Array, listened: Array) -> _Tracked:
        method = self._method
        changes = self._changes
        recent = self._recent.add(time, rssi_dbm)
        listened = self._listened.add(time, listened)
        if len(recent) == 1:  # after a gap, earlier looks say nothing
            self._belonged.clear()
            self._last_look = -np.inf
        self._scans_since_look += 1
        corrected = changes.corrected(recent)
        heard = Heard.of(corrected[-1:], listened[-1:, changes.stand_in])
        self._dead = self._dead[np.isnan(corrected[-1, self._dead])]
        if len(heard.aps):
            # Dead APs still count: a wrong belief would excuse itself by calling its APs dead.
            match = method.likelihood.match(heard, changes.moved)
            evidence = method.evidence(match, changes.moved)
            step = self._filter.update(time, recent[-1], evidence)
            is_due = time - self._last_look >= settings.LOOK_EVERY_S
            if is_due or self._scans_since_look >= settings.MOST_SCANS_IN_A_LOOK:
                self._look(recent, listened, corrected, match, step.weights)
                self._last_look = time
        else:
            evidence = np.zeros(len(method.model.grid.prior))
            step = self._filter.update(time, recent[-1], evidence)
        is_deaf = np.isnan(corrected[-FAILED_SCANS:]).all()
        return _Tracked(time, recent[-1], evidence, step, None if is_deaf else self._remarks())

    def _look(
        self, recent: Array, listened: Array, corrected: Array, match: Match, weights: Array
    ) -> None:
        """Judge the scans since the last look. `match` is of the newest alone."""
        model = self._method.model
        asked = listened[:, self._changes.stand_in]
        # Only quick scans are of one place.
        is_quick = self._scans_since_look >= settings.MOST_SCANS_IN_A_LOOK // 2
        fresh = slice(-self._scans_since_look if is_quick else -1, None)
        if is_quick:
            match = self._method.likelihood.match(
                Heard.of(corrected[fresh], asked[fresh]), self._changes.moved
            )
        self._scans_since_look = 0
        misses = unheard(corrected) * asked.sum(axis=0)
        misses[self._changes.moved] = 0
        self._dead = health.dead_aps(model.map, misses, weights)
        self._belonged.append(health.belongs(model.map, model.grid, match))
        self._changes.weigh(recent[fresh], listened[fresh], match, self._belonged[-1])

    def _remarks(self) -> dict[str, Any]:
        changes = self._changes
        if 2 * sum(self._belonged) < len(self._belonged):
            return {"status": NO_MATCH}
        return {
            "dead_aps": self._method.named(changes.stand_in[self._dead]),
            "findings": changes.findings,
            "offset_db": changes.offset_db,
        }


def _learn(survey: Survey) -> Model:
    with threadpool_limits(1):  # on many small matrices, threads only wait for each other
        survey = with_walks_pooled(survey)
        grid = make_grid(survey)
        radio_map = fit_map(survey, grid)
    return Model(survey.aps, survey.window, survey.floors, grid, radio_map, take_prints(survey))
