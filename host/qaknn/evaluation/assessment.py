"""Every test that a site's data allows, for every method."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qaknn.core.errors import MethodError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.survey import Place, Stay, Survey
from qaknn.engine.replay import read_scans
from qaknn.evaluation import trials
from qaknn.evaluation.blunders import Blunder, find_blunders
from qaknn.evaluation.scores import CENTRE, Score, score
from qaknn.evaluation.sweep import PAPER_METHODS, Sweep, sweep
from qaknn.evaluation.walks import read_walks, score_walks
from qaknn.exchange.positions import place_scans
from qaknn.exchange.readings import ReadOptions
from qaknn.methods import METHODS, method_class
from qaknn.store.site import Site

# What each test is, the headline first.
TESTS = {
    "between_rps": ("Between the RPs", "Each place is left out whole. Expect this in use."),
    "test_points": ("At the test points", "No method saw any scan of these."),
    "across_days": ("Across days", "Each day is located with the other days' captures."),
    "at_rps": ("At the RPs", "The paper's half split. It holds only exactly on an RP."),
    "walks": ("On the walks", "Each fix is from that scan and earlier ones, as it is live."),
    "smoothed_walks": ("On the walks, smoothed", "Each fix is from earlier and later scans."),
}
WALK_TESTS = ("walks", "smoothed_walks")
_QUICK_TO_SWEEP = 5_000  # places times APs


@dataclass
class Evaluation:
    layout: Layout
    survey: Survey
    blunders: list[Blunder]
    scores: dict[str, dict[str, Score]] = field(default_factory=dict)  # by test, then method
    sweeps: dict[str, dict[str, Sweep]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # why a test or a method is absent

    def as_dict(self) -> dict[str, Any]:
        return {
            **{
                test: {method: result.summary() for method, result in scores.items()}
                for test, scores in self.scores.items()
            },
            "sweeps": {
                test: {method: result.as_dict() for method, result in sweeps.items()}
                for test, sweeps in self.sweeps.items()
            },
            "blunders": [asdict(blunder) for blunder in self.blunders],
            "skipped": self.skipped,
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
    survey = site.survey(use_aps, contents)
    for method in methods or ():
        method_class(method)  # a misspelt name is refused before the long work
    if with_sweep is None:
        with_sweep = len(survey.places) * len(survey.aps) <= _QUICK_TO_SWEEP
    options = options or ReadOptions()
    walked = [walk for path in walks for walk in read_walks(Path(path), layout, survey, options)]
    if test_file is None:
        test_stays = contents.test_survey.with_aps(survey.aps).stays
    else:
        test_stays = _stays_in(Path(test_file), layout, survey, options)

    by_test = {
        "between_rps": trials.between_rps(survey, seed),
        "test_points": trials.on_stays(survey, test_stays),
        "across_days": trials.across_days(survey),
        "at_rps": trials.at_rps(survey, seed),
    }
    possible = {test: its_trials for test, its_trials in by_test.items() if its_trials}
    if not possible and not walked:
        raise SiteError(f"There is too little to evaluate. Survey more RPs of {site.path} first.")
    result = Evaluation(layout, survey, find_blunders(survey))
    if "at_rps" not in possible:
        result.skipped["at_rps"] = f"No RP has two windows of {survey.window} scans to split."

    for test in [*possible, *(["walks"] if walked else [])]:
        for method in (*(methods or METHODS), CENTRE):
            on_progress(f"{TESTS[test][0]}: {method}")
            its_k = k or (layout.locating.k if method == layout.locating.method else None)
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
            if with_sweep and method in PAPER_METHODS and test in ("between_rps", "at_rps"):
                result.sweeps.setdefault(test, {})[method] = sweep(method, possible[test])
    return result


def _stays_in(path: Path, layout: Layout, survey: Survey, options: ReadOptions) -> list[Stay]:
    """A file's test points. It listened for the APs that it has columns for."""
    file = read_scans(layout, path, options)
    # Without the site's RPs, a file that has its own coordinates may reuse their names.
    has_coordinates = file.table.find("x") is not None
    placed = place_scans(file, Layout() if has_coordinates else layout, {}, options)
    floors = {place.floor for place in survey.places}
    listened = np.isin(survey.aps, file.scans.aps)
    stays = []
    for name, (entry, rows) in placed.items():
        floor = survey.places[0].floor if len(floors) == 1 else entry.get("floor")
        place = Place(name, entry["x"], entry["y"], floor)
        stays.append(Stay(place, file.scans[rows].columns(survey.aps), listened))
    return stays
