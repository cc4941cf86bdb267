"""What must be said beside the figures: what was sampled, and what the survey lacks."""

from collections.abc import Iterator, Sequence

from qaknn.core.names import counted
from qaknn.core.survey import Stay, Survey, ZoneCapture
from qaknn.evaluation.result import rp_counts
from qaknn.evaluation.trials import LATEST_DAYS, WINDOWS_PER_PLACE, Trial
from qaknn.evaluation.wording import worded
from qaknn.live.expected_error import expected_error
from qaknn.store.locator import Locator
from qaknn.store.site import Site


def about_the_sample(survey: Survey, test: str, trials: Sequence[Trial]) -> str | None:
    """What a test of the survey against itself did not ask."""
    sentences = []
    rps = sum(place.is_rp for place in survey.places)
    asked = sum(len(set(trial.truth)) for trial in trials)
    if test == "between_rps" and asked < rps:
        sentences.append(
            f"To save time, a random {asked:,} of the {rps:,} places were asked. To ask all, name "
            "the methods with --method."
        )
    days = len({stay.day for stay in survey.stays if stay.day})
    if test == "across_days" and days > LATEST_DAYS:
        sentences.append(f"Only the last {LATEST_DAYS} of the {days} days were asked.")
    if passed_over := sum(trial.passed_over for trial in trials):
        windows = sum(len(trial.truth) for trial in trials)
        # The zones' trials also hold windows that lie in no zone, and are not asked.
        count = "" if test == "zones" else f": {windows:,} of {windows + passed_over:,}"
        sentences.append(
            f"A sample of at most {WINDOWS_PER_PLACE} windows of each place was asked{count}."
        )
    return " ".join(sentences) or None


def about_spare_scans(captures: Sequence[Stay | ZoneCapture], window: int) -> str | None:
    lengths = [len(capture.rssi_dbm) for capture in captures]
    if spare := sum(length % window for length in lengths if length > window):
        return (
            f"{spare:,} of the {sum(lengths):,} scans were left over from whole windows of "
            f"{window}. To score each scan, use --window 1."
        )
    return None


def about_the_splits(survey: Survey, groups: Sequence[Trial], window: int | None) -> Iterator[str]:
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


def about_the_survey(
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
