"""What an evaluation found, by test and by method."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from qaknn.core.errors import MethodError
from qaknn.core.layout import Layout
from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.evaluation.scores import FEWEST_PLACES, Interval, Score, interval_of_mean
from qaknn.evaluation.sweep import Sweep
from qaknn.evaluation.variants import without_folder
from qaknn.evaluation.zone_scores import ZoneScore
from qaknn.methods.blunders import Blunder

_NEGLIGIBLE_M = 0.001
# What each test is, the headline first.
TESTS = {
    "between_rps": ("Between the RPs", "Each RP is left out whole. Expect this in use."),
    "between_stretches": (
        "Along the surveyed walks",
        "Each stretch is left out whole, with the scans beside it.",
    ),
    "test_points": ("At the test points", "The methods learned from the survey alone."),
    "across_days": ("Across days", "Each day is located with the other days' captures."),
    "at_rps": (
        "At the RPs",
        "Half of each RP's scans locate the other half. It holds only exactly on an RP.",
    ),
    "walks": ("On the walks", "Each fix is from that scan and earlier ones, as it is live."),
    "smoothed_walks": ("On the walks, smoothed", "Each fix is from earlier and later scans."),
}
WALK_TESTS = ("walks", "smoothed_walks")
ZONE_TESTS = {
    "zones": ("Zones", "Each window is located by a survey that lacks its scans."),
    "test_zones": (
        "Zones in the test file",
        'Outside the site\'s zones, "none of these" is right.',
    ),
}
BLUNDERS = "blunders"


def kind_of(test: str) -> str:
    """With several test files, a test's key ends in the file's name: `test_points:may.csv`."""
    return test.partition(":")[0]


def described(test: str, style: Callable[[str], str] = str) -> tuple[str, str]:
    """The title, in that style but for the name of a file, and what the test does."""
    kind, _, file = test.partition(":")
    title, meaning = (TESTS | ZONE_TESTS)[kind]
    return style(title) + (f", {file}" if file else ""), meaning


@dataclass(frozen=True)
class Comparison:
    method: str
    against: str
    difference_m: float  # of the mean errors. Above 0, `method` is the worse.
    interval_m: Interval | None  # 95%, paired. None with too few places.

    @property
    def is_clear(self) -> bool:
        """Whether the whole interval is more than a millimetre to one side of 0."""
        low, high = self.interval_m or (0, 0)
        return low > _NEGLIGIBLE_M or high < -_NEGLIGIBLE_M

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"is_clear": self.is_clear}

    def __str__(self) -> str:
        way = "worse" if self.difference_m > 0 else "better"
        found = f"{self.method} is {abs(self.difference_m):.2f} m {way} than {self.against}"
        if self.interval_m is None:
            return f"{found}, but an interval needs {FEWEST_PLACES} places."
        low, high = (bound if way == "worse" else -bound for bound in self.interval_m)
        caveat = "" if self.is_clear else ", which may be chance"
        return f"{found} (95% interval {min(low, high):.2f} to {max(low, high):.2f} m){caveat}."


def compare(scores: Mapping[str, Score], method: str, against: str) -> Comparison:
    differences_m = scores[method].errors_m - scores[against].errors_m
    interval_m = interval_of_mean(differences_m, scores[method].places)
    return Comparison(method, against, float(differences_m.mean()), interval_m)


def rp_counts(survey: Survey) -> tuple[int, int]:
    """The RPs with scans at their spot, and those with none. As in site.toml, each name is one."""
    spots = {(place.x, place.y, place.floor) for place in survey.places if place.is_rp}
    captured = sum((rp.x, rp.y, rp.floor) in spots for rp in survey.area.rps)
    return max(captured, len(spots)), len(survey.area.rps) - captured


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
    served: str | None = None  # the server's method, if this is for its page
    provenance: dict[str, Any] = field(default_factory=dict)
    has_sought_blunders: bool = True

    @property
    def method_in_use(self) -> str:
        return without_folder(self.served or self.layout.locating.method)

    @cached_property
    def comparisons(self) -> dict[str, list[Comparison]]:
        """By test, each method against the best, the runner-up first."""
        by_test = {}
        for test, scores in self.scores.items():
            best, *others = sorted(scores, key=lambda method: scores[method].mean_m)
            by_test[test] = [compare(scores, method, best) for method in others]
        return by_test

    def __repr__(self) -> str:
        lines = [
            f"{test}: {method} is off by {score.mean_m:.2f} m on average."
            for test, scores in self.scores.items()
            for method, score in scores.items()
        ]
        lines += [f"{test}: {self.sampled(test)}" for test in self.scores if self.sampled(test)]
        lines += [f"{test}: {score.sentence}" for test, score in self.zones.items()]
        return "\n".join(lines + self.notes)

    def errors_m(self, method: str, test: str | None = None) -> Array:
        """Of each fix. Here and below, the test is by default the first."""
        return self._scores(test, method)[method].errors_m.copy()

    def compare(self, method: str, against: str, test: str | None = None) -> Comparison:
        return compare(self._scores(test, method, against), method, against)

    def table(self, test: str | None = None) -> list[dict[str, Any]]:
        """A row for each method, which `pandas.DataFrame` takes."""
        return [{"method": name, **score.summary()} for name, score in self._scores(test).items()]

    def fixes(self, test: str | None = None) -> list[dict[str, Any]]:
        """A row for each fix of each method. All methods have the windows in the same order."""
        scores = self._scores(test)
        return [{"method": name, **row} for name, score in scores.items() for row in score.rows()]

    def sampled(self, test: str | None = None) -> str | None:
        """What that test did not ask. None if it asked everything."""
        return next(iter(self._scores(test).values())).sampled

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

    def as_latex(self) -> str:
        """A table for each test, which needs booktabs."""
        from qaknn.evaluation import publishing

        return publishing.as_latex(publishing.captioned_tables(self), self.provenance)

    def as_csv(self) -> str:
        from qaknn.evaluation import publishing

        return publishing.as_csv(publishing.records(self), self.provenance)

    def not_run(self) -> list[str]:
        """For each reason, the tests and methods that it kept from running, and then itself."""
        by_reason: dict[str, list[str]] = {}
        for name, why in self.skipped.items():
            title = f'"{TESTS[name][0]}"' if name in TESTS else name
            by_reason.setdefault(why, []).append(title)
        return [f"{', '.join(names)}. {why}" for why, names in by_reason.items()]

    def as_dict(self) -> dict[str, Any]:
        blunders = [asdict(blunder) for blunder in self.blunders]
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
            "blunders": blunders if self.has_sought_blunders else None,
            "skipped": self.skipped,
            "notes": self.notes,
            "provenance": self.provenance,
        }
