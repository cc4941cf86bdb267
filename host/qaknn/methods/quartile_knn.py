"""The QA-kNN paper's own methods."""

import numpy as np

from qaknn.core.scan import Array, mean_heard
from qaknn.methods.knn import Knn
from qaknn.methods.quartiles import quartiles


class QuartileMajority(Knn):
    """Method I: the RP that most of the neighbours belong to."""

    default_k = 1
    by_majority = True

    def features(self, windows: Array) -> Array:
        return quartiles(windows)


class QuartileCentroid(QuartileMajority):
    """Method II: the centroid of the neighbours' RPs."""

    default_k = 11
    by_majority = False

    def k_for_survey(self) -> int:
        """The paper's 11 is its instances at each RP. Any more must come from other RPs."""
        return min(super().k_for_survey(), int((self.labels == 0).sum()))


class BestQuartile(QuartileMajority):
    """The paper's future work: method I on the one quartile of each AP that best parts the RPs."""

    def learn(self, instances: Array) -> None:
        by_place = instances.reshape(self.labels[-1] + 1, -1, instances.shape[1])
        means = mean_heard(by_place)
        between = mean_heard((means - mean_heard(means)) ** 2)
        within = mean_heard(mean_heard((by_place - means[:, None]) ** 2))
        # F = the variance between places / the mean variance within a place
        fisher_ratio = np.nan_to_num(between / (within + 1e-9)).reshape(-1, 3)
        self.chosen = fisher_ratio.argmax(axis=1) + 3 * np.arange(len(fisher_ratio))
        self._index(instances[:, self.chosen], self.unasked[:, self.chosen])

    def distances(self, features: Array) -> Array:
        return super().distances(features[:, self.chosen])
