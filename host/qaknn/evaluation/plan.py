"""The tests that an evaluation will run: those that were chosen, of those that the data allows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from qaknn.core.errors import MethodError, SiteError
from qaknn.core.names import listing
from qaknn.core.survey import Stay, Survey, ZoneCapture
from qaknn.evaluation import trials
from qaknn.evaluation.inputs import Surveyed
from qaknn.evaluation.result import BLUNDERS, TESTS, WALK_TESTS, ZONE_TESTS, kind_of
from qaknn.evaluation.trials import LATEST_DAYS, WINDOWS_PER_PLACE, Trial
from qaknn.evaluation.zone_trials import ZoneTrial, on_zone_captures, zone_trials

log = logging.getLogger(__name__)

TestScans = tuple[Sequence[Stay], Sequence[ZoneCapture]]  # one of the two is empty

LEAVING_OUT = ("between_rps", "between_stretches")
_QUICK_TO_ASK_ALL = 100_000  # places times APs
_RPS_IN_A_SAMPLE = 300
_NEEDS = {
    "between_rps": "captures at three RPs",
    "between_stretches": "a surveyed walk",
    "test_points": "--test with a file of x, y and scans, or test points in the site",
    "across_days": "captures of the same RPs on two days",
    "at_rps": "an RP with two windows of scans",
    "walks": "--walk",
    "smoothed_walks": "--walk",
    "zones": "a site with zones and captures",
    "test_zones": "--test with a file of zone and scans",
}


@dataclass
class Plan:
    positions: dict[str, list[Trial]] = field(default_factory=dict)  # by test, the headline first
    walks: list[str] = field(default_factory=list)
    zones: dict[str, list[ZoneTrial]] = field(default_factory=dict)
    flattered_zones: list[str] = field(default_factory=list)
    sampled: dict[str, str | None] = field(default_factory=dict)

    @property
    def tests(self) -> list[str]:
        return [*self.positions, *self.walks, *self.zones]


def chosen_tests(only: Sequence[str]) -> Sequence[str]:
    every = [*TESTS, *ZONE_TESTS, BLUNDERS]
    if unknown := [repr(test) for test in only if test not in every]:
        raise MethodError(f"There is no test {listing(unknown)}. Choose from {', '.join(every)}.")
    return only or every


def planned(
    surveyed: Surveyed,
    wanted: Sequence[str],
    files: Mapping[str, TestScans],
    has_walks: bool,
    seed: int,
    may_sample_rps: bool,
) -> Plan:
    site, snapshot, survey, test_stays = surveyed
    has_zones = bool(snapshot.layout.zone_names())
    if (has_walks or any(stays for stays, _ in files.values())) and not survey.gives_positions:
        raise SiteError(
            f"{site.path} has zones by name alone, so it gives no positions to compare with x and "
            "y. Test it with a file of zone and scans."
        )
    plan = Plan(walks=[test for test in WALK_TESTS if has_walks and test in wanted])
    if has_walks and not plan.walks:
        raise MethodError("--only leaves out the walks. Add walks to it, or leave out --walk.")

    tests_zones = "zones" in wanted and has_zones and bool(survey.stays or survey.zone_captures)
    splits = trials.by_test(survey, seed, [*wanted, *LEAVING_OUT] if tests_zones else wanted)
    if tests_zones:
        of_places = [trial for test in LEAVING_OUT for trial in splits.get(test, [])]
        asked, plan.flattered_zones = zone_trials(snapshot.layout, survey, of_places)
        plan.zones["zones"] = asked
        plan.sampled["zones"] = _about_the_sample(survey, "zones", [each.trial for each in asked])
    is_large = len(survey.places) * len(survey.aps) > _QUICK_TO_ASK_ALL
    if is_large and files and "between_rps" in splits:
        log.warning("Leaving RPs out takes long in this site. To skip it, add --only test_points.")
    if is_large and may_sample_rps and "between_rps" in splits:
        splits["between_rps"] = list(_sample(splits["between_rps"]))
    plan.sampled |= {test: _about_the_sample(survey, test, each) for test, each in splits.items()}

    for name, (stays, zone_captures) in (files or {"": (test_stays, [])}).items():
        kind = "test_zones" if zone_captures else "test_points"
        if files and kind not in wanted:
            raise MethodError(f"--only leaves out {name}. Add {kind} to it, or drop that --test.")
        if zone_captures and not has_zones:
            raise SiteError(f"The test file names zones, and {site.path} has none. Give x and y.")
        test = f"{kind}:{name}" if len(files) > 1 else kind
        plan.sampled[test] = _about_spare_scans([*stays, *zone_captures], survey.window)
        if zone_captures:
            plan.zones[test] = on_zone_captures(survey, zone_captures)
        elif stays and survey.gives_positions:
            splits[test] = trials.on_stays(survey, stays)
    for test in sorted(splits, key=lambda test: list(TESTS).index(kind_of(test))):
        if kind_of(test) in wanted:
            plan.positions[test] = splits[test]
    return plan


def require(plan: Plan, tests: Sequence[str]) -> None:
    possible = {*map(kind_of, plan.tests), BLUNDERS}
    for test in tests:
        if test not in possible:
            raise MethodError(f"{test} needs {_NEEDS[test]}. Give that, or take it out of --only.")


def _sample(groups: list[Trial]) -> Iterator[Trial]:
    """The groups are random, so the first few are a fair sample."""
    asked = 0
    for group in groups:
        if asked < _RPS_IN_A_SAMPLE:
            yield group
        asked += len(set(group.truth))


def _about_the_sample(survey: Survey, test: str, trials: Sequence[Trial]) -> str | None:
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


def _about_spare_scans(captures: Sequence[Stay | ZoneCapture], window: int) -> str | None:
    lengths = [len(capture.rssi_dbm) for capture in captures]
    if spare := sum(length % window for length in lengths if length > window):
        return (
            f"{spare:,} of the {sum(lengths):,} scans were left over from whole windows of "
            f"{window}. To score each scan, use --window 1."
        )
    return None
