"""What the owner of a site should do next, the most pressing first."""

from collections.abc import Iterator, Mapping

import numpy as np

from qaknn.core.names import counted, listing
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.coverage import LookAlike
from qaknn.evaluation.result import Evaluation, compare, kind_of, rp_counts
from qaknn.evaluation.scores import CENTRE, Score
from qaknn.methods import METHODS

_WORTH_SWITCHING = 0.05  # of the mean error
_FAR_OFF = 2.0  # times the mean error
_ALIKE_DB = 3.0  # about what a level varies by at one spot
_MOST_NAMED = 3


def next_steps(evaluation: Evaluation, method: str, pairs: list[LookAlike]) -> Iterator[str]:
    """`method` is the one that the report leads with."""
    yield from (blunder.message for blunder in evaluation.blunders)
    if evaluation.scores:
        scores = next(iter(evaluation.scores.values()))
        if waiting := _waiting_rps(evaluation.survey):
            yield f"Go on with the survey, which has {counted(waiting, 'RP')} with no scans yet."
        yield from _about_the_method(evaluation, scores, method)
        if not waiting:
            yield from _about_the_places(scores[method], pairs)
    for zones in evaluation.zones.values():
        yield from zones.remarks
    days = {stay.day for stay in evaluation.survey.stays}
    if len(days) == 1 and not {"test_points", "walks"} & set(map(kind_of, evaluation.scores)):
        yield (
            "Capture some places again on another day. Signals drift, and these figures cannot "
            "show by how much."
        )


def named_in(evaluation: Evaluation, method: str, pairs: list[LookAlike]) -> set[str]:
    """The RPs and APs that the steps may name, which the map must therefore show."""
    names = {name for each in evaluation.blunders for name in each.names if name in each.message}
    score = next(iter(evaluation.scores.values()))[method]
    places = list(_worst_places(score))
    if pair := _harmful_pair(score, pairs):
        places += [pair.first, pair.second]
    return names | {place.name for place in places}


def best_of(scores: Mapping[str, Score]) -> str:
    """The method with the least mean error. The guess of the centre is none."""
    return min(scores, key=lambda method: (method == CENTRE, scores[method].mean_m))


def _waiting_rps(survey: Survey) -> int:
    """A survey that was walked has none, since nobody means to capture its RPs."""
    return rp_counts(survey)[1] if all(place.is_rp for place in survey.places) else 0


def _about_the_method(
    evaluation: Evaluation, scores: Mapping[str, Score], method: str
) -> Iterator[str]:
    best = best_of(scores)
    if scores[best].mean_m >= scores[CENTRE].mean_m:
        yield (
            "Survey more RPs, and check their coordinates. No method here does better than always "
            "guessing the centre."
        )
        return
    gain = compare(scores, best, method)
    is_worth_it = -gain.difference_m >= _WORTH_SWITCHING * scores[method].mean_m
    if best in METHODS and gain.is_clear and is_worth_it:
        yield f"Try {best}. Here, {gain} {_how_to_switch(evaluation, best)}"


def _how_to_switch(evaluation: Evaluation, method: str) -> str:
    own = evaluation.layout.locating
    edit = f'put `method = "{method}"` under `[locating]` in site.toml'
    if own.k:  # which would pass to the new method
        edit += ", and take `k` out"
    if not evaluation.served:
        return f"To use it, {edit}."
    on_the_page = "Choose it under Method in the page's Live view."
    return on_the_page if method == own.method else f"{on_the_page} To keep it, {edit}."


def _about_the_places(score: Score, pairs: list[LookAlike]) -> Iterator[str]:
    names = []
    for place, error_m in _worst_places(score).items():
        floor = "" if place.floor is None else f" on floor {place.floor}"
        names.append(f"{place.name}{floor} ({error_m:.1f} m)")
    if names:
        yield f"Survey more RPs near {listing(names)}, where the error is largest."
    if pair := _harmful_pair(score, pairs):
        yield (
            f"Put an AP near one of {pair.name}. They are {pair.apart_m:.1f} m apart, "
            "and the APs sound almost the same at both."
        )


def _worst_places(score: Score) -> dict[Place, float]:
    """With the mean error of each."""
    by_place: dict[Place, list[float]] = {}
    for place, error_m in zip(score.truth, score.errors_m, strict=True):
        if place.is_rp and not score.on_walks:
            by_place.setdefault(place, []).append(error_m)
    means_m = {place: float(np.mean(each)) for place, each in by_place.items()}
    worst = sorted(means_m, key=lambda place: -means_m[place])[:_MOST_NAMED]
    return {place: means_m[place] for place in worst if means_m[place] > _FAR_OFF * score.mean_m}


def _harmful_pair(score: Score, pairs: list[LookAlike]) -> LookAlike | None:
    alike = (pair for pair in pairs if pair.difference_db < _ALIKE_DB)
    return next((pair for pair in alike if pair.apart_m > _FAR_OFF * score.mean_m), None)
