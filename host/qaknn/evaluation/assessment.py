"""Every test that a site's data allows, for every method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from qaknn.core.errors import MethodError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.survey import Survey, Visit
from qaknn.engine.locator import Locator
from qaknn.engine.outlook import outlook
from qaknn.evaluation import trials
from qaknn.evaluation.blunders import Blunder, find_blunders
from qaknn.evaluation.comparisons import Comparison, against_the_best
from qaknn.evaluation.scores import CENTRE, Score, score
from qaknn.evaluation.sweep import PAPER_METHODS, Sweep, sweep
from qaknn.evaluation.truth_file import read_tests
from qaknn.evaluation.walks import read_walks, score_walks
from qaknn.evaluation.zone_scores import ZoneScore, advice, score_zones
from qaknn.evaluation.zone_trials import on_visits, zone_trials
from qaknn.exchange.readings import ReadOptions
from qaknn.methods import METHODS, method_class
from qaknn.store.site import Site

# What each test is, the headline first.
TESTS = {
    "between_rps": ("Between the RPs", "Each RP is left out whole. Expect this in use."),
    "between_stretches": (
        "Along the surveyed walks",
        "Each stretch is left out whole, with the scans beside it.",
    ),
    "test_points": ("At the test points", "No method saw any scan of these."),
    "across_days": ("Across days", "Each day is located with the other days' captures."),
    "at_rps": ("At the RPs", "The paper's half split. It holds only exactly on an RP."),
    "walks": ("On the walks", "Each fix is from that scan and earlier ones, as it is live."),
    "smoothed_walks": ("On the walks, smoothed", "Each fix is from earlier and later scans."),
}
WALK_TESTS = ("walks", "smoothed_walks")
ZONE_TESTS = {
    "zones": ("Zones", "No window is from a stretch that was learned from."),
    "test_zones": (
        "Zones in the test file",
        'Outside the site\'s zones, "none of these" is right.',
    ),
}
_LEAVING_OUT = ("between_rps", "between_stretches")
_QUICK_TO_SWEEP = 5_000  # places times APs


@dataclass
class Evaluation:
    layout: Layout
    survey: Survey
    blunders: list[Blunder]
    scores: dict[str, dict[str, Score]] = field(default_factory=dict)  # by test, then method
    sweeps: dict[str, dict[str, Sweep]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # why a test or a method is absent
    zones: dict[str, ZoneScore] = field(default_factory=dict)  # by test
    notes: list[str] = field(default_factory=list)

    @cached_property
    def comparisons(self) -> dict[str, list[Comparison]]:
        """By test, each method against the best. `comparison_table` lays them out."""
        return {test: against_the_best(scores) for test, scores in self.scores.items()}

    def not_run(self) -> list[str]:
        """A sentence for each reason."""
        by_reason: dict[str, list[str]] = {}
        for name, why in self.skipped.items():
            by_reason.setdefault(why, []).append(name)
        return [f"Not run: {', '.join(names)}. {why}" for why, names in by_reason.items()]

    def as_dict(self) -> dict[str, Any]:
        return {
            **{
                test: {method: result.summary() for method, result in scores.items()}
                for test, scores in self.scores.items()
            },
            **{test: result.as_dict() for test, result in self.zones.items()},
            "sweeps": {
                test: {method: result.as_dict() for method, result in sweeps.items()}
                for test, sweeps in self.sweeps.items()
            },
            "blunders": [asdict(blunder) for blunder in self.blunders],
            "skipped": self.skipped,
            "notes": self.notes,
        }


def evaluate(
    site: Site,
    methods: Sequence[str] | None = None,
    k: int | None = None,
    use_aps: Sequence[str] | None = None,
    test_file: str | Path | None = None,
    options: ReadOptions | None = None,
    seed: int = 0,
    with_sweep: bool | None = None,
    on_progress: Callable[[str], None] = lambda doing: None,
    walks: Sequence[str | Path] = (),
) -> Evaluation:
    """By default every method that can run is scored, and a small site is swept.

    `k` goes to those of the methods that take one. `walks` are files of time, x, y and scans.
    """
    contents = site.contents()
    layout = contents.layout
    survey = site.survey(use_aps, contents, needs_places=False)
    for method in methods or ():
        method_class(method)  # a misspelt name is refused before the long work
    if with_sweep is None:
        with_sweep = len(survey.places) * len(survey.aps) <= _QUICK_TO_SWEEP
    options = options or ReadOptions()
    walked = [walk for path in walks for walk in read_walks(Path(path), layout, survey, options)]
    test_stays = contents.test_survey.with_aps(survey.aps).stays
    test_visits: list[Visit] = []
    if test_file is not None:
        test_stays, test_visits = read_tests(Path(test_file), layout, survey, options)
    if (walked or (test_file and test_stays)) and not survey.gives_positions:
        raise SiteError(
            f"{site.path} has zones by name alone, so it gives no positions to compare with x and "
            "y. Test it with a file of zone and scans."
        )

    by_test = {
        "between_rps": trials.between_rps(survey, seed),
        "between_stretches": trials.between_stretches(survey),
        "test_points": trials.on_stays(survey, test_stays),
        "across_days": trials.across_days(survey),
        "at_rps": trials.at_rps(survey, seed),
    }
    possible = {test: each for test, each in by_test.items() if each and survey.gives_positions}
    result = Evaluation(layout, survey, find_blunders(survey))
    if "at_rps" not in possible and any(place.is_rp for place in survey.places):
        result.skipped["at_rps"] = (
            f"No RP has two windows of {survey.window} scans to split. It needs another round, "
            f"with `qaknn survey {site.path} --again`."
        )
    if layout.zone_names():
        on_progress("Zones")
        own = layout.locating.method
        method = own if not methods or own in methods else methods[0]
        of_places = [trial for test in _LEAVING_OUT for trial in possible.get(test, [])]
        result.zones = _zones(layout, survey, of_places, test_visits, method, _k(layout, method, k))
    elif test_visits:
        raise SiteError(f"{test_file} names zones, and {site.path} has none. Give x and y instead.")
    result.notes = list(
        _about_the_survey(site, survey, use_aps, is_tested=bool(possible or walked))
    )
    if not (possible or walked or result.zones or result.notes):
        raise SiteError(f"There is too little to evaluate. Survey more RPs of {site.path} first.")

    for test in [*possible, *(["walks"] if walked else [])]:
        for method in (*(methods or METHODS), CENTRE):
            on_progress(f"{TESTS[test][0]}: {method}")
            its_k = _k(layout, method, k)
            try:
                if test == "walks":
                    both = score_walks(method, survey, walked, its_k)
                    scored = dict(zip(WALK_TESTS, both, strict=True))
                else:
                    scored = {test: score(method, possible[test], its_k)}
            except MethodError as error:
                if methods:
                    raise
                result.skipped[method] = str(error)
                continue
            for name, its_score in scored.items():
                result.scores.setdefault(name, {})[method] = its_score
            if with_sweep and method in PAPER_METHODS and test in (*_LEAVING_OUT, "at_rps"):
                result.sweeps.setdefault(test, {})[method] = sweep(method, possible[test])
    return result


def _k(layout: Layout, method: str, k: int | None) -> int | None:
    return k or (layout.locating.k if method == layout.locating.method else None)


def _zones(
    layout: Layout,
    survey: Survey,
    of_places: list[trials.Trial],
    test_visits: list[Visit],
    method: str,
    k: int | None,
) -> dict[str, ZoneScore]:
    scores = {}
    if survey.stays or survey.visits:
        asked, flattered = zone_trials(layout, survey, of_places)
        own = scores["zones"] = score_zones(layout, asked, method, k)
        own.flattered = flattered
        own.advice = list(advice(layout, survey, own))
    if test_visits:
        scores["test_zones"] = score_zones(layout, on_visits(survey, test_visits), method, k)
    return scores


def _about_the_survey(
    site: Site, survey: Survey, use_aps: Sequence[str] | None, is_tested: bool
) -> Iterator[str]:
    """What an unfinished survey means for the figures, and what the rest of it would gain."""
    captured = {(place.x, place.y, place.floor) for place in survey.places if place.is_rp}
    planned = {(rp.x, rp.y, rp.floor) for rp in survey.area.rps}
    if not survey.gives_positions:
        return
    if not survey.stays:
        if not is_tested:
            yield (
                "Nothing is captured at a known position, so no error in metres can be measured "
                f"yet. Run `qaknn survey {site.path}`, or give --test a file of "
                "point,x,y and scans."
            )
    elif captured and planned - captured:
        yield (
            f"With {len(captured)} of {len(planned)} RPs captured, the figures between the RPs are "
            "rough. They tend to be too high, since leaving an RP out widens gaps that are wide."
        )
    else:
        return
    if expected := outlook(Locator(site, "radio-map", use_aps=use_aps)):
        yield f"From radio-map's model, not measured: {expected.sentence}"
