"""What must be said beside the figures: what the survey lacks, and how it was split."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from qaknn.core.names import counted
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.evaluation.plan import Plan, TestScans
from qaknn.evaluation.result import Evaluation, rp_counts
from qaknn.evaluation.trials import Trial
from qaknn.evaluation.wording import worded
from qaknn.live.expected_error import expected_error
from qaknn.store.locator import Locator
from qaknn.store.site import Site

_NO_COINCIDENCE = 10  # different levels, which two captures do not have in the same order by chance


def add_caveats(
    result: Evaluation,
    site: Site,
    plan: Plan,
    wanted: Sequence[str],
    use_aps: str | Sequence[str] | None,
    window: int | None,
) -> None:
    survey = result.survey
    has_rps = any(place.is_rp for place in survey.places)
    if "at_rps" in wanted and "at_rps" not in plan.positions and has_rps:
        result.skipped["at_rps"] = (
            f"No RP has two windows of {survey.window} scans to split. It needs another round, "
            "with `qaknn survey SITE --again`."
        )
    if "between_rps" in wanted:
        result.notes += _about_the_survey(site, survey, use_aps, bool(plan.positions or plan.walks))
    if result.layout.receivers and not (survey.gives_positions or plan.zones):
        result.notes.append(
            "No room is captured, so nothing can be measured yet. Run `qaknn survey SITE`, or "
            "give --test a file of time,receiver,rssi,zone."
        )
    if plan.tests:
        result.notes += _about_the_splits(survey, plan.positions.get("between_rps", []), window)


def about_repeats(survey: Survey, files: Mapping[str, TestScans]) -> Iterator[str]:
    """A test of the survey's own scans says nothing of new ones."""
    surveyed = {(place.x, place.y): survey.scans_at(place) for place in survey.places}
    for name, (stays, _) in files.items():
        pairs = ((stay.rssi_dbm, surveyed.get((stay.place.x, stay.place.y))) for stay in stays)
        if repeats := sum(whole is not None and _is_part(part, whole) for part, whole in pairs):
            yield (
                f"{name} repeats the survey's own scans at {counted(repeats, 'place')}, so its "
                "errors are too small. Test with scans that were not imported."
            )


def _is_part(part_dbm: Array, whole_dbm: Array) -> bool:
    part, whole = (np.nan_to_num(each).astype(np.float32) for each in (part_dbm, whole_dbm))
    levels = sum(len(np.unique(ap[ap < 0])) for ap in part.T[part.any(axis=0)])
    return levels >= _NO_COINCIDENCE and part.tobytes() in whole.tobytes()


def _about_the_splits(survey: Survey, groups: Sequence[Trial], window: int | None) -> Iterator[str]:
    rps = sum(place.is_rp for place in survey.places)
    names, _ = rp_counts(survey)
    if groups and names > rps:
        yield (
            f"The {names:,} RPs lie at {counted(rps, 'place')}. Those with the same coordinates "
            "are tested as one, under the name of the first."
        )
    asked = sum(len(set(group.truth)) for group in groups)
    if len(groups) < asked:
        what = "RPs" if names == rps else "places"
        in_groups = counted(len(groups), "random group")
        yield f"To save time, the {asked:,} {what} were left out in {in_groups}."
    scans = [len(stay.rssi_dbm) for stay in survey.stays if stay.place.is_rp]
    if window and (short := sum(count < window for count in scans)):
        yield (
            f"{short:,} of {counted(len(scans), 'capture')} at RPs cannot fill a window of "
            f"{window} scans, so their windows are shorter."
        )


def _about_the_survey(
    site: Site, survey: Survey, use_aps: str | Sequence[str] | None, is_tested: bool
) -> Iterator[str]:
    """What an unfinished survey means for the figures, and what the rest of it would gain."""
    captured, waiting = rp_counts(survey)
    planned = captured + waiting
    if not survey.gives_positions:
        return
    if not survey.stays:
        if not is_tested:
            yield (
                "Nothing is captured at a known position, so no error in metres can be measured "
                "yet. Run `qaknn survey SITE`, or give --test a file of point,x,y and scans."
            )
    elif 0 < captured < planned:
        yield (
            f"With {captured} of {planned} RPs captured, the figures between the RPs are "
            "rough. They tend to be too high, since leaving an RP out widens gaps that are wide."
        )
    else:
        return
    if expected := expected_error(Locator(site, "radio-map", use_aps=use_aps)):
        yield worded(f"From radio-map's model, not measured: {expected.sentence}", site.layout)
