"""What an evaluation found, by test and by method."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from qaknn.core.errors import MethodError
from qaknn.core.layout import Layout
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.evaluation.blunders import Blunder
from qaknn.evaluation.comparisons import Comparison, against_the_best, compare
from qaknn.evaluation.scores import Score
from qaknn.evaluation.sweep import Sweep
from qaknn.evaluation.zone_scores import ZoneScore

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


@dataclass(repr=False)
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

    def __repr__(self) -> str:
        lines = [
            f"{test}: {method} is off by {score.errors_m.mean():.2f} m on average."
            for test, scores in self.scores.items()
            for method, score in scores.items()
        ]
        lines += [f"{test}: {score.sentence}" for test, score in self.zones.items()]
        return "\n".join(lines + self.notes)

    def errors_m(self, method: str, test: str | None = None) -> Array:
        """Of each fix. Here and below, the test is by default the first."""
        return self._scores(test, method)[method].errors_m

    def compare(self, method: str, against: str, test: str | None = None) -> Comparison:
        return compare(self._scores(test, method, against), method, against)

    def table(self, test: str | None = None) -> list[dict[str, Any]]:
        """A row for each method, which `pandas.DataFrame` takes."""
        return [{"method": name, **score.summary()} for name, score in self._scores(test).items()]

    def fixes(self, test: str | None = None) -> list[dict[str, Any]]:
        """A row for each fix of each method. All methods have the windows in the same order."""
        scores = self._scores(test)
        return [{"method": name, **row} for name, score in scores.items() for row in score.rows()]

    def _scores(self, test: str | None, *methods: str) -> dict[str, Score]:
        test = test or next(iter(self.scores), "any test")
        if test not in self.scores:
            others = ", ".join(self.scores) or "none, as nothing could be tested in metres"
            raise MethodError(f"There are no errors for {test}. The tests that ran: {others}.")
        scores = self.scores[test]
        for method in methods:
            if method not in scores:
                raise MethodError(f"{method!r} was not scored. Choose from {', '.join(scores)}.")
        return scores

    def not_run(self) -> list[str]:
        """A sentence for each reason."""
        by_reason: dict[str, list[str]] = {}
        for name, why in self.skipped.items():
            title = f'"{TESTS[name][0]}"' if name in TESTS else name
            by_reason.setdefault(why, []).append(title)
        return [f"Not run: {', '.join(names)}. {why}" for why, names in by_reason.items()]

    def as_dict(self) -> dict[str, Any]:
        return {
            **{
                test: {method: result.summary() for method, result in scores.items()}
                for test, scores in self.scores.items()
            },
            **{test: result.as_dict() for test, result in self.zones.items()},
            "comparisons": {
                test: [each.as_dict() for each in comparisons]
                for test, comparisons in self.comparisons.items()
            },
            "window": self.survey.window,
            "sweeps": {
                test: {method: result.as_dict() for method, result in sweeps.items()}
                for test, sweeps in self.sweeps.items()
            },
            "blunders": [asdict(blunder) for blunder in self.blunders],
            "skipped": self.skipped,
            "notes": self.notes,
        }
