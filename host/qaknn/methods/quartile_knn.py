"""The QA-kNN paper's own methods."""

from qaknn.methods.knn import Knn
from qaknn.methods.quartiles import quartiles
from qaknn.scans import Array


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
