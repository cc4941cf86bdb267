"""The QA-kNN paper's treatments: every pair of a number of APs and a k."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.evaluation.scores import Tick, centre_of, score
from qaknn.evaluation.trials import Part, Trial
from qaknn.methods import METHODS, MethodChoice, method_class
from qaknn.methods.knn import Knn

PAPER_METHODS = ("quartile-majority", "quartile-centroid", "powed-sorensen", "pca")
PAPER_KS = (1, 3, 5, 7, 9, 11, 13)
_MOST_AP_COUNTS = 11


@dataclass(frozen=True)
class Sweep:
    ap_counts: list[int]
    ks: Sequence[int | None]  # None alone, for a method that takes no k
    mean_m: Array  # a row for each count of APs, a column for each k

    def best(self) -> tuple[int, int | None, float]:
        """Of the pairs with the least error, the one with the fewest APs and then the least k."""
        row, column = np.unravel_index(self.mean_m.round(6).argmin(), self.mean_m.shape)
        return self.ap_counts[row], self.ks[int(column)], float(self.mean_m[row, column])

    def as_dict(self) -> dict[str, Any]:
        best = dict(zip(("aps", "k", "mean_m"), self.best(), strict=True))
        return {"aps": self.ap_counts, "k": self.ks, "mean_m": self.mean_m.tolist(), "best": best}


def sweep(
    method: MethodChoice,
    trials: Sequence[Trial],
    tick: Tick = lambda share: None,
    ks: Sequence[int] = PAPER_KS,
) -> Sweep:
    """As in the paper, n APs are the first n. `ks` ascend, and those too large are left out."""
    kind = method_class(method)
    if method in METHODS and issubclass(kind, Knn):
        return _by_ranking(kind, trials, ks, tick)
    ap_counts = _ap_counts(1, len(trials[0].known.aps))
    tried = list(ks) if kind.takes_k else [None]
    columns: list[list[float]] = []
    for k in tried:
        tick(len(columns) / len(tried))
        with_fewer = ([_with_first_aps(trial, count) for trial in trials] for count in ap_counts)
        try:
            columns.append([score(kind, each, k).mean_m for each in with_fewer])
        except MethodError:
            if not columns:
                raise
            break
    return Sweep(ap_counts, tried[: len(columns)], np.transpose(columns))


def _with_first_aps(trial: Trial, count: int) -> Trial:
    listened = np.ones(trial.windows.shape[::2], bool) if trial.listened is None else trial.listened
    return replace(trial, listened=listened & (np.arange(len(trial.known.aps)) < count))


def _by_ranking(kind: type[Knn], trials: Sequence[Trial], ks: Sequence[int], tick: Tick) -> Sweep:
    """One ranking of the neighbours serves every k."""
    ap_counts = _ap_counts(kind.fewest_aps, len(trials[0].known.aps))
    totals_m = []
    for number, trial in enumerate(trials):
        tick(number / len(trials))
        totals_m += [_error_totals_m(kind, trial, part, ap_counts, ks) for part in trial.parts()]
    usable_ks = min(total_m.shape[1] for total_m in totals_m)
    fixes = sum(len(trial.truth) for trial in trials)
    mean_m = np.sum([total_m[:, :usable_ks] for total_m in totals_m], axis=0) / fixes
    return Sweep(ap_counts, list(ks[:usable_ks]), mean_m)


def _ap_counts(fewest: int, most: int) -> list[int]:
    counts = list(range(max(fewest, min(most, 2)), most + 1))
    if len(counts) <= _MOST_AP_COUNTS:
        return counts
    return sorted({round(count) for count in np.geomspace(counts[0], most, _MOST_AP_COUNTS)})


def _error_totals_m(
    kind: type[Knn], trial: Trial, part: Part, ap_counts: list[int], ks: Sequence[int]
) -> Array:
    """A row for each count of APs, a column for each k. With no fix, the centre is guessed."""
    true_xy = trial.true_xy[part.rows]
    centre = centre_of(trial.known)
    of_centre_m = np.hypot(*(centre - true_xy).T).sum()
    if len(part.known.aps) < kind.fewest_aps or not part.known.hears_anything:
        return np.full((len(ap_counts), len(ks)), of_centre_m)

    knn = kind(part.known)
    features = knn.features(part.windows)
    features_per_ap = features.shape[1] // len(knn.aps)
    ks = [k for k in ks if k <= len(knn.labels)]
    totals_m = np.full((len(ap_counts), len(ks)), of_centre_m)
    for row, count in enumerate(ap_counts):
        listened_for = int(part.uses_ap[:count].sum())
        if listened_for < kind.fewest_aps:
            continue
        width = listened_for * features_per_ap
        knn.learn(knn.instances[:, :width])
        neighbours = knn.neighbours(features[:, :width], ks[-1])
        xy = np.array([knn.vote(neighbours[:, :k])[0] for k in ks])
        xy[:, np.isnan(features[:, :width]).all(axis=1)] = centre
        totals_m[row] = np.hypot(*(xy - true_xy).T).sum(axis=0)
    return totals_m
