"""Running a method through trials, and what its errors come to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.trials import Trial
from qaknn.methods import method_class
from qaknn.methods.method import Estimate, Method

CENTRE = "always the centre"


class Centre(Method):
    """The guess to beat."""

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        super().__init__(survey)
        floor = survey.places[np.argmax(np.bincount(survey.floor_index)[survey.floor_index])].floor
        x, y = centre_of(survey).tolist()
        self.guess = Estimate(x, y, floor)

    def estimate(self, window: Array) -> Estimate:
        return self.guess


def centre_of(survey: Survey) -> Array:
    return (survey.xy.min(axis=0) + survey.xy.max(axis=0)) / 2


@dataclass(frozen=True)
class Score:
    """A window that gave no fix is scored as a guess of the centre, so silence is never a gain."""

    truth: list[Place]
    estimates: list[Estimate]
    hits: Array  # nearer to the true place than to any other RP, and on its floor
    fix_ms: float

    @property
    def true_xy(self) -> Array:
        return np.array([(place.x, place.y) for place in self.truth])

    @property
    def xy(self) -> Array:
        return np.array([(estimate.x, estimate.y) for estimate in self.estimates])

    @property
    def errors_m(self) -> Array:
        return np.hypot(*(self.xy - self.true_xy).T)

    def summary(self) -> dict[str, Any]:
        errors = self.errors_m
        radii = np.array([estimate.radius_m for estimate in self.estimates], float)
        floors = [e.floor == p.floor for e, p in zip(self.estimates, self.truth, strict=True)]
        return {
            "fixes": len(errors),
            "mean_m": float(errors.mean()),
            "median_m": float(np.median(errors)),
            "p95_m": float(np.quantile(errors, 0.95)),
            "variance_m2": float(errors.var(ddof=1)) if len(errors) > 1 else 0.0,
            "hit_rate": float(self.hits.mean()),
            "right_floor": None if self.truth[0].floor is None else float(np.mean(floors)),
            "inside_radius": None if np.isnan(radii).all() else float((errors <= radii).mean()),
            "fix_ms": self.fix_ms,
        }


def score(method: str, trials: Sequence[Trial], k: int | None = None) -> Score:
    kind = Centre if method == CENTRE else method_class(method)
    estimates, hits, seconds = [], [], []
    for trial in trials:
        fitted = kind(trial.known, k if kind.takes_k else None)
        guess, found = Centre(trial.known).guess, []
        for window in trial.windows:
            start = time.perf_counter()
            found.append(fitted.locate(window) or guess)
            seconds.append(time.perf_counter() - start)
        estimates += found
        hits += _hits(trial, found)
    truth = [place for trial in trials for place in trial.truth]
    return Score(truth, estimates, np.array(hits), 1000 * float(np.median(seconds)))


def _hits(trial: Trial, estimates: list[Estimate]) -> list[bool]:
    to_nearest_rp, _ = KDTree(trial.known.xy).query([(e.x, e.y) for e in estimates])
    return [
        e.floor == true.floor and np.hypot(e.x - true.x, e.y - true.y) <= nearest_m + 1e-9
        for e, true, nearest_m in zip(estimates, trial.truth, to_nearest_rp, strict=True)
    ]
