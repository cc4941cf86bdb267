"""The parts put together."""

import json
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from qaknn.core.names import Floor
from qaknn.core.scan import Array, unheard
from qaknn.core.survey import Survey
from qaknn.methods.method import Estimate, RecentScans, StorableMethod
from qaknn.methods.radio_map import health, posterior
from qaknn.methods.radio_map.fitting import Map, fit_map
from qaknn.methods.radio_map.grid import Grid, make_grid
from qaknn.methods.radio_map.likelihood import Heard, Likelihood, Match
from qaknn.methods.radio_map.neighbours import Prints, log_nearness, take_prints
from qaknn.methods.radio_map.tracking import GridFilter

_SECOND_OPINION = 0.4  # its weight in a wholly patchy site
_PATCHY = 0.05  # below this the second opinion would weigh too little to be worth its time
_SCANS_TO_JUDGE = 10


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
    def __init__(self, survey: Survey | Model, k: int | None = None) -> None:
        self.model = model = survey if isinstance(survey, Model) else _learn(survey)
        self.listen_for(model.aps, model.window, model.map.heard_share.max(axis=1) > 0)
        self.likelihood, self.log_prior = Likelihood(model.map), posterior.log_prior(model.grid)

    def to_arrays(self) -> dict[str, Array]:
        model = self.model
        arrays = {"about": np.array(json.dumps([model.aps, model.window, model.floors]))}
        for part in (model.grid, model.map, model.prints):
            for name, value in vars(part).items():
                arrays[f"{type(part).__name__}.{name}"] = np.asarray(value)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        def part(kind: Any) -> Any:
            values = (arrays[f"{kind.__name__}.{field.name}"] for field in fields(kind))
            return kind(*(value if value.ndim else value.item() for value in values))

        aps, window, floors = json.loads(arrays["about"].item())
        return cls(Model(tuple(aps), window, tuple(floors), part(Grid), part(Map), part(Prints)))

    def estimate(self, window: Array) -> Estimate:
        heard = Heard.of(window)
        match = self.likelihood.match(heard, health.NONE)
        weights = posterior.normalised(self.log_prior + match.log_likelihood)
        silent = unheard(window)
        if len(dead := health.dead_aps(self.model.map, silent, len(window), weights)):
            match = self.likelihood.match(heard, dead)
        estimate, weights = self.position(match, self.log_prior, dead)
        if not health.belongs(self.model.map, self.model.grid, match, self.log_prior):
            return replace(estimate, status=health.NO_MATCH)
        shifts = health.ShiftWatch(self.model.grid, len(self.aps)).shifts_db(match, weights)
        return self.naming(estimate, dead, shifts)

    def position(self, match: Match, log_prior: Array, dead: Array) -> tuple[Estimate, Array]:
        """The estimate, and the weights of the spots."""
        grid, patchiness = self.model.grid, self.model.map.patchiness
        log_weights = log_prior + match.log_likelihood
        if patchiness >= _PATCHY:
            nearness = log_nearness(self.model.prints, grid, match.heard, dead)
            log_weights += _SECOND_OPINION * patchiness * nearness
        weights = posterior.normalised(log_weights)
        floor = self.model.floors[np.bincount(grid.floor, weights).argmax()]
        point = posterior.geometric_median(grid, weights)
        radius_m = posterior.radius_m(grid, weights, point)
        return Estimate(point.real, point.imag, floor, radius_m), weights

    def naming(self, estimate: Estimate, dead: Array, shifts_db: dict[int, float]) -> Estimate:
        shifted = {self.aps[ap]: shift for ap, shift in shifts_db.items()}
        return replace(estimate, dead_aps=tuple(self.aps[ap] for ap in dead), shifted_aps=shifted)

    def tracker(self) -> "MapTracker":
        return MapTracker(self)


class MapTracker:
    """Each scan moves the position. What is said of the APs and the status rests on several."""

    def __init__(self, method: RadioMap) -> None:
        self._method, self._filter = method, GridFilter(method.model.grid)
        self._recent = RecentScans(_SCANS_TO_JUDGE)
        self._belonged: deque[bool] = deque(maxlen=_SCANS_TO_JUDGE // 2)
        self._watch = health.ShiftWatch(method.model.grid, len(method.aps))
        self._dead = health.NONE
        self._last: Estimate | None = None

    def update(self, time: float, rssi_dbm: Array) -> Estimate | None:
        method, fitted = self._method, self._method.model.map
        window = self._recent.add(time, method.known_only(rssi_dbm))
        if np.isnan(window[-1]).all():  # one failed scan is no news, but a run of them is
            return None if np.isnan(window[-3:]).all() else self._last
        silent = unheard(window)
        dead = self._dead[silent[self._dead]]
        match = method.likelihood.match(Heard.of(window[-1:]), dead)
        estimate, weights = method.position(
            match, self._filter.update(time, match.log_likelihood), dead
        )
        self._dead = health.dead_aps(fitted, silent, len(window), weights)
        self._belonged.append(health.belongs(fitted, method.model.grid, match, method.log_prior))
        if 2 * sum(self._belonged) < len(self._belonged):
            self._last = replace(estimate, status=health.NO_MATCH)
        else:
            self._last = method.naming(estimate, self._dead, self._watch.shifts_db(match, weights))
        return self._last


def _learn(survey: Survey) -> Model:
    with threadpool_limits(1):  # on many small matrices, threads only wait for each other
        grid = make_grid(survey)
        floors = tuple(dict.fromkeys(place.floor for place in survey.places))
        fitted = fit_map(survey, grid)
    return Model(survey.aps, survey.window, floors, grid, fitted, take_prints(survey))
