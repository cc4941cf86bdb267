"""The QA-kNN paper's PS method, after Torres-Sospedra and others (2015)."""

import numpy as np
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array, mean_heard
from qaknn.methods.knn import Knn


class PowedSorensen(Knn):
    """Levels count up from just under the survey's weakest, so an unheard AP counts as nothing."""

    default_k = 1
    by_majority = True

    def features(self, windows: Array) -> Array:
        return mean_heard(windows)

    def learn(self, instances: Array) -> None:
        self._zero_dbm = np.nan_to_num(instances).min() - 1
        self._powed = self._to_power(instances)

    def distances(self, features: Array) -> Array:
        # Parts per million, as distances are rounded before they are ranked.
        return 1e6 * cdist(self._to_power(features), self._powed, "braycurtis")

    def _to_power(self, levels_dbm: Array) -> Array:
        return np.fmax((levels_dbm - self._zero_dbm) / -self._zero_dbm, 1e-9) ** np.e
