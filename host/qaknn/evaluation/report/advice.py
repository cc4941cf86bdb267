"""What the owner of a site should do next, the most pressing first."""

from collections.abc import Iterator, Mapping

import numpy as np

from qaknn.core.names import counted, listing
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.coverage import LookAlike
from qaknn.evaluation.result import Evaluation, compare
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
        yield from _about_the_method(scores, method)
        if not waiting:
            yield from _about_the_places(scores[method], pairs)
    for zones in evaluation.zones.values():
        yield from zones.remarks
    days = {stay.day for stay in evaluation.survey.stays}
    if len(days) == 1 and not {"test_points", "walks"} & evaluation.scores.keys():
        yield (
            "Capture some places again on another day. Signals drift, and these figures cannot "
            "show by how much."
        )


def best_of(scores: Mapping[str, Score]) -> str:
    """The method with the least mean error. The guess of the centre is none."""
    return min(scores, key=lambda method: (method == CENTRE, scores[method].mean_m))


def _waiting_rps(survey: Survey) -> int:
    """A survey that was walked has none, since nobody means to capture its RPs."""
    return survey.unsurveyed_rps if all(place.is_rp for place in survey.places) else 0


def _about_the_method(scores: Mapping[str, Score], method: str) -> Iterator[str]:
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
        yield f'Try {best}, with `method = "{best}"` under `[locating]` in site.toml. Here, {gain}'


def _about_the_places(score: Score, pairs: list[LookAlike]) -> Iterator[str]:
    errors_m = score.errors_m
    far_m = _FAR_OFF * errors_m.mean()
    by_place: dict[Place, list[float]] = {}
    for place, error_m in zip(score.truth, errors_m, strict=True):
        if place.is_rp:
            by_place.setdefault(place, []).append(error_m)
    means_m = {place: np.mean(each) for place, each in by_place.items()}
    worst = sorted(means_m, key=lambda place: -means_m[place])[:_MOST_NAMED]
    names = [f"{place.name} ({means_m[place]:.1f} m)" for place in worst if means_m[place] > far_m]
    if names:
        yield f"Survey more RPs near {listing(names)}, where the error is largest."
    for pair in pairs:
        if pair.difference_db < _ALIKE_DB and pair.apart_m > far_m:
            yield (
                f"Put an AP near one of {pair.name}. They are {pair.apart_m:.1f} m apart, "
                "and the APs sound almost the same at both."
            )
            return
