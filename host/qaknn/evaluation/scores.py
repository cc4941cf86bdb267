"""Running a method through trials, and what its errors come to."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr, stdtrit

from qaknn.core.errors import MethodError
from qaknn.core.names import Floor, counted
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Survey, distances_along_m, xy_of
from qaknn.evaluation.trials import STRETCH_M, Part, Trial
from qaknn.methods import MethodChoice, method_class
from qaknn.methods.method import Estimate, Method
from qaknn.methods.windows import unpadded
from qaknn.store import model_cache

CENTRE = "always the centre"

Tick = Callable[[float], None]  # is told the share that is done, and may raise to end the work
Interval = tuple[float, float]

FLOOR_PENALTY_M = 15.0  # as in the IPIN competitions
FEWEST_PLACES = 6  # five would all favour one of two equal methods more often than 1 time in 20
_CONFIDENCE = 0.95
_BATCHES = 20
_RESAMPLES_IN_A_BATCH = 100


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
    heading_errors_deg: Sequence[float] = ()  # of the fixes that have a heading, and a true one
    sampled: str | None = None  # what was not asked

    @cached_property
    def true_xy(self) -> Array:
        return xy_of(self.truth)

    @cached_property
    def xy(self) -> Array:
        return np.array([(estimate.x, estimate.y) for estimate in self.estimates])

    @cached_property
    def errors_m(self) -> Array:
        return np.hypot(*(self.xy - self.true_xy).T)

    @cached_property
    def floors_off(self) -> Array:
        """NaN where the true floor is not stated."""
        pairs = zip(self.estimates, self.truth, strict=True)
        return np.array([_floors_apart(found.floor, place.floor) for found, place in pairs])

    @property
    def asked(self) -> str:
        return counted(len(self.truth), "scan" if self.on_walks else "window")

    @property
    def mean_m(self) -> float:
        return float(self.errors_m.mean())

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
        has_floor = np.isfinite(self.floors_off)
        floors_off = self.floors_off[has_floor]
        # IPIN's score = the 75th percentile of (error in the plane + 15 m · |floor - true floor|)
        penalised_m = errors_m[has_floor] + FLOOR_PENALTY_M * floors_off
        hits = self.hits[np.isfinite(self.hits)]
        has_radii = not np.isnan(radii_m).all()
        headings = self.heading_errors_deg
        return {
            "fixes": len(errors_m),
            "places": int(self.places.max()) + 1,
            "mean_m": self.mean_m,
            "mean_interval_m": self.interval_m,
            "median_m": float(np.median(errors_m)),
            "p75_m": float(np.quantile(errors_m, 0.75)),
            "p95_m": float(np.quantile(errors_m, 0.95)),
            "rmse_m": float(np.sqrt(np.mean(errors_m**2))),
            "variance_m2": float(errors_m.var(ddof=1)) if len(errors_m) > 1 else 0.0,
            "hit_rate": float(hits.mean()) if len(hits) else None,
            "right_floor": float(np.mean(floors_off == 0)) if has_floor.any() else None,
            "ipin_m": float(np.quantile(penalised_m, 0.75)) if has_floor.any() else None,
            "inside_radius": float((errors_m <= radii_m).mean()) if has_radii else None,
            "fix_ms": self.fix_ms,
            **({"median_heading_deg": float(np.median(headings))} if headings else {}),
            "sampled": self.sampled,
        }


def _floors_apart(found: Floor, true: Floor) -> float:
    """Names have no order, so a wrong one counts as the least that it can be: one floor."""
    if isinstance(found, int) and isinstance(true, int):
        return abs(found - true)
    return np.nan if true is None else float(found != true)


def score(
    method: MethodChoice,
    trials: Sequence[Trial],
    k: int | None = None,
    tick: Tick = lambda share: None,
    cache: Path | None = None,
) -> Score:
    method = Centre if method == CENTRE else method
    estimates = []
    is_hit: list[float] = []
    seconds: list[float] = []
    count = sum(len(trial.truth) for trial in trials)
    for trial in trials:
        centre = Centre(trial.known)
        found = [centre.guess] * len(trial.truth)
        for part in trial.parts():
            fitted = _fitted(method, k, trial, part, cache)
            for row, window in zip(part.rows, part.windows, strict=True):
                tick(len(seconds) / count)
                start = time.perf_counter()
                estimate = fitted.locate(unpadded(window)) if fitted else None
                seconds.append(time.perf_counter() - start)
                found[row] = estimate if estimate and method is not Centre else centre.guess
        estimates += [replace(each, belief=None, neighbours=None) for each in found]  # both large
        is_hit += hits(trial.known, trial.truth, found)
    truth = [place for trial in trials for place in trial.truth]
    return Score(truth, estimates, np.array(is_hit), 1000 * float(np.median(seconds)))


def _fitted(
    method: MethodChoice, k: int | None, trial: Trial, part: Part, cache: Path | None
) -> Method | None:
    """None if the part's APs are too few for a method that the whole survey would serve."""
    try:
        return fit(method, part.known, k, cache)
    except MethodError:
        if part.uses_ap.all():
            raise
        fit(method, trial.known, k, cache)
        return None


def fit(method: MethodChoice, survey: Survey, k: int | None, cache: Path | None = None) -> Method:
    """`k` is for the methods that take one. `cache` is the site's folder of fitted models."""
    kind = method_class(method)
    if not (survey.hears_anything if kind.needs_places else survey.gives_positions):
        raise MethodError("There are too few captures to learn from. Survey more RPs first.")
    k = k if kind.takes_k else None
    return model_cache.fitted(cache, method, k, survey) if cache else kind(survey, k)


def hits(known: Survey, truth: list[Place], estimates: list[Estimate]) -> list[float]:
    """1 or 0, and NaN where there is no RP to hit: a piece of a walk is none."""
    rp_xy = known.xy[[place.is_rp for place in known.places]]
    if not len(rp_xy):
        return [np.nan] * len(truth)
    xy = np.array([(estimate.x, estimate.y) for estimate in estimates])
    rps = KDTree(np.unique(rp_xy, axis=0))
    error_m = np.hypot(*(xy - xy_of(truth)).T)
    # A tie is no hit, or the middle of a grid would hit four RPs at once.
    as_near = rps.query_ball_point(xy, error_m + 1e-9, return_length=True)
    at_the_truth = rps.query_ball_point(xy_of(truth), 1e-9, return_length=True)
    is_nearest = as_near <= at_the_truth
    return [
        float(nearest and place.floor in (None, estimate.floor)) if place.is_rp else np.nan
        for nearest, estimate, place in zip(is_nearest, estimates, truth, strict=True)
    ]


def place_numbers(truth: Sequence[Place], on_walks: bool) -> Array:
    """A number for each fix, shared by those of one RP, or of one stretch of a walk."""
    numbers: dict[Place | int, int] = {}
    along_m = distances_along_m(xy_of(truth))
    keys = [
        place if place.is_rp and not on_walks else int(walked_m // STRETCH_M)
        for place, walked_m in zip(truth, along_m, strict=True)
    ]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def interval_of_mean(values: Array, places: Array) -> Interval | None:
    """A 95% bootstrap interval. None if the places are too few.

    It draws whole places, since the windows of one place err alike.
    """
    totals = np.bincount(places, values)
    counts = np.bincount(places)
    n = len(counts)
    if n < FEWEST_PLACES:
        return None
    rng = np.random.default_rng(0)
    means = []
    for _ in range(_BATCHES):
        drawn = rng.integers(n, size=(_RESAMPLES_IN_A_BATCH, n))
        means.append(totals[drawn].sum(axis=1) / counts[drawn].sum(axis=1))
    # Plain percentiles are too narrow with few places, so they are expanded (Hesterberg, 2015):
    # tail = Φ(sqrt(n / (n - 1)) · t(0.025, n - 1))
    tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, (1 - _CONFIDENCE) / 2))
    low, high = np.quantile(means, [tail, 1 - tail]).tolist()
    return low, high
