"""kNN on each AP's mean level: Sadowski's method, and the two that QA-kNN was compared with."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array, mean_heard, rows_alike
from qaknn.core.survey import Survey
from qaknn.methods.features import powed
from qaknn.methods.knn import LAST_RANK, Knn
from qaknn.methods.method import covers_most

_COMPONENTS = 3


class MeanKnn(Knn):
    """Sadowski's kNN: one averaged fingerprint for each RP."""

    default_k = 4
    by_majority = False

    def training_set(self, survey: Survey) -> tuple[Array, Array]:
        return survey.means_dbm, survey.chances == 0

    def features(self, windows: Array) -> Array:
        return mean_heard(windows)


class _EveryApKnn(Knn):
    """For distances in which an unheard AP has a value, and so does not drop out by itself."""

    def features(self, windows: Array) -> Array:
        return mean_heard(windows)

    def learn(self, instances: Array) -> None:
        self._groups = [np.array(members) for members in rows_alike(self.unasked)]

    def in_db(self, distances: list[float], features: Array) -> list[float | None]:
        return [None] * len(distances)

    def _where_asked(
        self, features: Array, points: Array, to_point: Callable[[Array], Array], metric: str
    ) -> Array:
        """Each instance's distance from the window, less the APs that it did not listen for."""
        if not self.has_gaps:
            return cdist(to_point(features), points, metric)
        distances = np.empty((len(features), len(points)))
        for members in self._groups:
            unasked = self.unasked[members[0], : features.shape[1]]
            asked_only = np.where(unasked, np.nan, features)
            distances[:, members] = cdist(to_point(asked_only), points[members], metric)
        return distances


class Pca(_EveryApKnn):
    """3-PCA: three principal components of the mean levels. An unheard AP adds nothing to them."""

    default_k = 1
    by_majority = False
    fewest_aps = _COMPONENTS

    def learn(self, instances: Array) -> None:
        super().learn(instances)
        self._heard = np.isfinite(instances).T.astype(float)
        self._centre_dbm = mean_heard(instances)
        centred = np.nan_to_num(instances - self._centre_dbm)
        # W = the eigenvectors of XᵀX that have the largest eigenvalues
        self._axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -_COMPONENTS:]
        self._points = centred @ self._axes

    def distances(self, features: Array) -> Array:
        squared = self._where_asked(features, self._points, self._projected, "sqeuclidean")
        if not self.has_gaps:
            return squared
        heard = np.isfinite(features)
        meets_a_gap = heard @ self.unasked[:, : heard.shape[1]].T
        is_elsewhere = meets_a_gap & ~covers_most(heard @ self._heard, self._heard.sum(axis=0))
        return squared + LAST_RANK * is_elsewhere

    def _projected(self, levels_dbm: Array) -> Array:
        # z = (x - mean) W
        return np.nan_to_num(levels_dbm - self._centre_dbm) @ self._axes


class PowedSorensen(_EveryApKnn):
    """PS, after Torres-Sospedra and others (2015). An unheard AP counts as no signal."""

    default_k = 1
    by_majority = True

    def learn(self, instances: Array) -> None:
        super().learn(instances)
        self._zero_dbm = np.nan_to_num(instances).min() - 1  # just under the weakest level
        self._points = self._powed(instances)

    def distances(self, features: Array) -> Array:
        # SciPy's name for Sørensen's distance. In parts per million, as ranking rounds it.
        return 1e6 * self._where_asked(features, self._points, self._powed, "braycurtis")

    def _powed(self, levels_dbm: Array) -> Array:
        return powed(levels_dbm, self._zero_dbm) + 1e-24  # so that two silences are not 0 / 0
