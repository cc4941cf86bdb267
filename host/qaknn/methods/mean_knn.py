"""Sadowski's kNN: one averaged fingerprint for each RP."""

from collections.abc import Iterable

from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import Survey
from qaknn.methods.knn import Knn


class MeanKnn(Knn):
    default_k = 4
    by_majority = False

    def training_windows(self, survey: Survey) -> Iterable[Array]:
        return survey.means_dbm[:, None, None]

    def features(self, windows: Array) -> Array:
        return mean_heard(windows)
