"""The QA-kNN paper's treatments: every pair of a number of APs and a k."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qaknn.core.scan import Array
from qaknn.evaluation.scoring import centre_of
from qaknn.evaluation.trials import Trial
from qaknn.methods import method_class
from qaknn.methods.knn import Knn

PAPER_METHODS = ("quartile-majority", "quartile-centroid", "powed-sorensen", "pca")
PAPER_KS = (1, 3, 5, 7, 9, 11, 13)
_MOST_AP_COUNTS = 11


@dataclass(frozen=True)
class Sweep:
    ap_counts: list[int]
    ks: list[int]
    mean_m: Array  # a row for each count of APs, a column for each k

    def best(self) -> tuple[int, int, float]:
        """Of the pairs with the least error, the one with the fewest APs and then the least k."""
        row, column = np.unravel_index(self.mean_m.round(6).argmin(), self.mean_m.shape)
        return self.ap_counts[row], self.ks[column], float(self.mean_m[row, column])

    def as_dict(self) -> dict[str, Any]:
        best = dict(zip(("aps", "k", "mean_m"), self.best(), strict=True))
        return {"aps": self.ap_counts, "k": self.ks, "mean_m": self.mean_m.tolist(), "best": best}


def sweep(method: str, trials: Sequence[Trial]) -> Sweep:
    """As in the paper, n APs are the first n. One ranking of the neighbours serves every k."""
    kind = method_class(method)
    assert issubclass(kind, Knn)
    aps = len(trials[0].known.aps)
    counts = list(range(max(kind.fewest_aps, min(aps, 2)), aps + 1))
    if len(counts) > _MOST_AP_COUNTS:
        counts = sorted({round(n) for n in np.geomspace(counts[0], aps, _MOST_AP_COUNTS)})
    totals = [_error_totals(kind(trial.known), trial, counts) for trial in trials]
    usable = min(total.shape[1] for total in totals)
    fixes = sum(len(trial.truth) for trial in trials)
    mean_m = np.sum([total[:, :usable] for total in totals], axis=0) / fixes
    return Sweep(counts, list(PAPER_KS[:usable]), mean_m)


def _error_totals(knn: Knn, trial: Trial, ap_counts: list[int]) -> Array:
    features, truth = knn.features(trial.windows), np.array([(p.x, p.y) for p in trial.truth])
    ks = [k for k in PAPER_KS if k <= len(knn.labels)]
    totals, centre = [], centre_of(trial.known)
    for count in ap_counts:
        width = count * features.shape[1] // len(knn.aps)
        knn.learn(knn.instances[:, :width])
        neighbours = knn.neighbours(features[:, :width], ks[-1])
        xy = np.array([knn.vote(neighbours[:, :k])[0] for k in ks])
        xy[:, np.isnan(features[:, :width]).all(axis=1)] = centre
        totals.append(np.hypot(*(xy - truth).T).sum(axis=0))
    return np.array(totals)
