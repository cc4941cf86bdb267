"""Ways from a window of scans to a position. Methods do no I/O."""

from importlib import import_module
from typing import TYPE_CHECKING

from qaknn.core.errors import MethodError

if TYPE_CHECKING:
    from qaknn.methods.method import Method

# Each is imported when it is used, so that listing them is quick.
METHODS = {
    "radio-map": "radio_map.method.RadioMap",
    "quartile-majority": "quartile_knn.QuartileMajority",
    "quartile-centroid": "quartile_knn.QuartileCentroid",
    "best-quartile": "quartile_knn.BestQuartile",
    "powed-sorensen": "mean_knn.PowedSorensen",
    "pca": "mean_knn.Pca",
    "mean-knn": "mean_knn.MeanKnn",
    "naive-bayes": "naive_bayes.NaiveBayes",
    "naive-bayes-average": "naive_bayes.AveragedBayes",
    "trilateration": "trilateration.Trilateration",
}


def method_class(name: str) -> "type[Method]":
    if name not in METHODS:
        raise MethodError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    module, _, attribute = METHODS[name].rpartition(".")
    return getattr(import_module(f"qaknn.methods.{module}"), attribute)
