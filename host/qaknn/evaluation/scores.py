"""Running a method through trials, and what its errors come to."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey, xy_of
from qaknn.evaluation.intervals import Interval, interval_of_mean, place_numbers
from qaknn.evaluation.trials import Part, Trial
from qaknn.methods import MethodChoice, method_class
from qaknn.methods.method import Estimate, Method
from qaknn.methods.windows import unpadded

CENTRE = "always the centre"

Tick = Callable[[float], None]  # is told the share that is done, and may raise to end the work
Table = tuple[list[str], list[list[str]]]  # the header and the rows, as text

_COLUMNS = {  # the heading and the format of each figure of a summary
    "mean_m": ("mean m", ".2f"),
    "median_m": ("median", ".2f"),
    "p95_m": ("95%", ".2f"),
    "variance_m2": ("variance", ".2f"),
    "hit_rate": ("hits", ".0%"),
    "right_floor": ("floor", ".0%"),
    "inside_radius": ("in radius", ".0%"),
    "fix_ms": ("ms/fix", ".2f"),
}


class Centre(Method):
    """The guess to beat."""

    needs_places = False

    def __init__(self, survey: Survey, k: int | None = None) -> None:
        super().__init__(survey)
        fullest_floor = Counter(place.floor for place in _extent(survey)).most_common(1)[0][0]
        x, y = centre_of(survey).tolist()
        self.guess = Estimate(x, y, fullest_floor)

    def estimate(self, window: Array) -> Estimate:
        return self.guess


def centre_of(survey: Survey) -> Array:
    xy = xy_of(_extent(survey))
    return (xy.min(axis=0) + xy.max(axis=0)) / 2


def _extent(survey: Survey) -> list[Place]:
    """The places, captured or not. Where there are none, the corners of the area."""
    corners = [
        Place("corner", x, y, outline.floor)
        for outline in survey.area.outlines
        for x, y in outline.corners
    ]
    return list(dict.fromkeys([*survey.places, *survey.area.rps])) or corners


@dataclass(frozen=True)
class Score:
    """A window that gave no fix is scored as a guess of the centre, so silence is never a gain."""

    truth: list[Place]
    estimates: list[Estimate]
    hits: Array  # nearer to the true place than to any other RP, and on its floor. May be NaN.
    fix_ms: float
    on_walks: bool = False  # then `truth` follows the walks, scan by scan

    @property
    def true_xy(self) -> Array:
        return xy_of(self.truth)

    @property
    def xy(self) -> Array:
        return np.array([(estimate.x, estimate.y) for estimate in self.estimates])

    @property
    def errors_m(self) -> Array:
        return np.hypot(*(self.xy - self.true_xy).T)

    @cached_property
    def places(self) -> Array:
        """For each fix, the number of its RP or of its stretch of a walk."""
        return place_numbers(self.truth, self.on_walks)

    @cached_property
    def interval_m(self) -> Interval | None:
        """The 95% confidence interval of the mean error. None with too few places."""
        return interval_of_mean(self.errors_m, self.places)

    def rows(self) -> Iterator[dict[str, Any]]:
        for place, found, error_m in zip(self.truth, self.estimates, self.errors_m, strict=True):
            yield {
                "point": place.name,
                "true_x": place.x,
                "true_y": place.y,
                "true_floor": place.floor,
                "x": found.x,
                "y": found.y,
                "floor": found.floor,
                "radius_m": found.radius_m,
                "error_m": float(error_m),
            }

    def summary(self) -> dict[str, Any]:
        errors_m = self.errors_m
        radii_m = np.array([estimate.radius_m for estimate in self.estimates], float)
        pairs = zip(self.estimates, self.truth, strict=True)
        on_right_floor = [estimate.floor == place.floor for estimate, place in pairs]
        has_floors = self.truth[0].floor is not None
        hits = self.hits[np.isfinite(self.hits)]
        has_radii = not np.isnan(radii_m).all()
        return {
            "fixes": len(errors_m),
            "places": int(self.places.max()) + 1,
            "mean_m": float(errors_m.mean()),
            "mean_interval_m": self.interval_m,
            "median_m": float(np.median(errors_m)),
            "p95_m": float(np.quantile(errors_m, 0.95)),
            "variance_m2": float(errors_m.var(ddof=1)) if len(errors_m) > 1 else 0.0,
            "hit_rate": float(hits.mean()) if len(hits) else None,
            "right_floor": float(np.mean(on_right_floor)) if has_floors else None,
            "inside_radius": float((errors_m <= radii_m).mean()) if has_radii else None,
            "fix_ms": self.fix_ms,
        }


def score(
    method: MethodChoice,
    trials: Sequence[Trial],
    k: int | None = None,
    tick: Tick = lambda share: None,
) -> Score:
    kind = Centre if method == CENTRE else method_class(method)
    estimates = []
    is_hit: list[float] = []
    seconds: list[float] = []
    count = sum(len(trial.truth) for trial in trials)
    for trial in trials:
        centre = Centre(trial.known)
        found = [centre.guess] * len(trial.truth)
        for part in trial.parts():
            fitted = _fitted(kind, k, trial, part)
            for row, window in zip(part.rows, part.windows, strict=True):
                tick(len(seconds) / count)
                start = time.perf_counter()
                estimate = fitted.locate(unpadded(window)) if fitted else None
                seconds.append(time.perf_counter() - start)
                found[row] = estimate if estimate and kind is not Centre else centre.guess
        estimates += [replace(each, belief=None) for each in found]  # a belief is large
        is_hit += hits(trial.known, trial.truth, found)
    truth = [place for trial in trials for place in trial.truth]
    return Score(truth, estimates, np.array(is_hit), 1000 * float(np.median(seconds)))


def _fitted(kind: type[Method], k: int | None, trial: Trial, part: Part) -> Method | None:
    """None if the part's APs are too few for a method that the whole survey would serve."""
    if part.uses_ap.all():
        return fit(kind, part.known, k)
    try:
        return fit(kind, part.known, k)
    except MethodError:
        fit(kind, trial.known, k)
        return None


def fit(kind: type[Method], survey: Survey, k: int | None) -> Method:
    """`k` is for the methods that take one. The others ignore it."""
    if not (survey.hears_anything if kind.needs_places else survey.gives_positions):
        raise MethodError("There are too few captures to learn from. Survey more RPs first.")
    return kind(survey, k if kind.takes_k else None)


def hits(known: Survey, truth: list[Place], estimates: list[Estimate]) -> list[float]:
    """1 or 0, and NaN where there is no RP to hit: a piece of a walk is none."""
    rp_xy = known.xy[[place.is_rp for place in known.places]]
    if not len(rp_xy):
        return [np.nan] * len(truth)
    xy = np.array([(estimate.x, estimate.y) for estimate in estimates])
    to_nearest_rp_m, _ = KDTree(rp_xy).query(xy)
    is_nearest = np.hypot(*(xy - xy_of(truth)).T) <= to_nearest_rp_m + 1e-9
    return [
        float(nearest and estimate.floor == place.floor) if place.is_rp else np.nan
        for nearest, estimate, place in zip(is_nearest, estimates, truth, strict=True)
    ]


def score_table(scores: Mapping[str, Score]) -> Table:
    """The best method first, and no column that is empty."""
    summaries = {method: result.summary() for method, result in scores.items()}
    keys = [key for key in _COLUMNS if any(each[key] is not None for each in summaries.values())]
    rows = [
        [method, *(_cell(key, summaries[method][key]) for key in keys)]
        for method in sorted(summaries, key=lambda method: summaries[method]["mean_m"])
    ]
    return ["method", *(_COLUMNS[key][0] for key in keys)], rows


def _cell(key: str, value: float | None) -> str:
    return "" if value is None else format(value, _COLUMNS[key][1])
