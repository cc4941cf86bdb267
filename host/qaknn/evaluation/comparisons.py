"""Whether one method is really better than another, on the same windows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from qaknn.evaluation.intervals import FEWEST_PLACES, Interval, interval_of_mean
from qaknn.evaluation.scores import Score, Table

_NEGLIGIBLE_M = 0.001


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
        doubt = "" if self.is_clear else ", which may be chance"
        return f"{found} (95% interval {min(low, high):.2f} to {max(low, high):.2f} m){doubt}."


def compare(scores: Mapping[str, Score], method: str, against: str) -> Comparison:
    differences_m = scores[method].errors_m - scores[against].errors_m
    interval_m = interval_of_mean(differences_m, scores[method].places)
    return Comparison(method, against, float(differences_m.mean()), interval_m)


def against_the_best(scores: Mapping[str, Score]) -> list[Comparison]:
    """Each of the other methods, the runner-up first."""
    best, *others = sorted(scores, key=lambda method: scores[method].errors_m.mean())
    return [compare(scores, method, best) for method in others]


def comparison_table(scores: Mapping[str, Score], comparisons: list[Comparison]) -> Table:
    digits = 3 if scores[comparisons[0].against].errors_m.mean() < 0.1 else 2

    def span(interval: Interval | None) -> str:
        return " to ".join(f"{bound:z.{digits}f}" for bound in interval or ())

    def mean_cells(method: str) -> list[str]:
        score = scores[method]
        return [method, f"{score.errors_m.mean():.{digits}f}", span(score.interval_m)]

    rows = [[*mean_cells(comparisons[0].against), "", "", ""]]
    for each in comparisons:
        verdict = "yes" if each.is_clear else "no"
        behind = [f"{each.difference_m:+.{digits}f}", span(each.interval_m), verdict]
        rows.append([*mean_cells(each.method), *behind])
    return ["method", "mean m", "95% interval", "behind best", "95% interval", "clearly"], rows
