"""The QA-kNN paper's 3-PCA method."""

import numpy as np

from qaknn.core.scan import Array, mean_heard
from qaknn.methods.knn import Knn

_COMPONENTS = 3


class Pca(Knn):
    """kNN on three principal components of the mean levels. An unheard AP adds nothing to them."""

    default_k = 1
    by_majority = False
    fewest_aps = _COMPONENTS

    def features(self, windows: Array) -> Array:
        return mean_heard(windows)

    def learn(self, instances: Array) -> None:
        self._centre = mean_heard(instances)
        centred = np.nan_to_num(instances - self._centre)
        self._axes = np.linalg.eigh(centred.T @ centred)[1][:, -_COMPONENTS:]
        super().learn(centred @ self._axes)

    def distances(self, features: Array) -> Array:
        return super().distances(np.nan_to_num(features - self._centre) @ self._axes)
