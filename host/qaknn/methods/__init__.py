"""Ways from a window of scans to a position. Methods do no I/O."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qaknn.core.errors import MethodError

if TYPE_CHECKING:
    from qaknn.methods.method import Method

# Each is imported when it is used, so that listing them is quick.
METHODS = {
    "radio-map": "radio_map.method.RadioMap",
    "quartile-majority": "knn.QuartileMajority",
    "quartile-centroid": "knn.QuartileCentroid",
    "best-quartile": "knn.BestQuartile",
    "powed-sorensen": "mean_knn.PowedSorensen",
    "pca": "mean_knn.Pca",
    "mean-knn": "mean_knn.MeanKnn",
    "naive-bayes": "naive_bayes.NaiveBayes",
    "naive-bayes-average": "naive_bayes.AveragedBayes",
    "trilateration": "trilateration.Trilateration",
}

_offered: "dict[str, type[Method]]" = {}  # a user's own, which the command line has named

MethodChoice = Any  # a name, a subclass of Method, or a scikit-learn estimator


def method_names() -> list[str]:
    return [*METHODS, *_offered]


def offer(name: str, method: MethodChoice) -> None:
    """Let this process find a user's method by that name."""
    _offered[name] = method_class(method)


def method_name(method: MethodChoice) -> str:
    return method if isinstance(method, str) else method_class(method).__name__


def method_class(method: MethodChoice) -> "type[Method]":
    """A name may come from a site or a request, so it never leads to an import of users' code."""
    if not isinstance(method, str):
        from qaknn.methods.own import own_method

        return own_method(method)
    if method in _offered:
        return _offered[method]
    if method not in METHODS:
        own = "give your own as --method module:Class"
        if ":" in method:
            own = "in Python pass the class itself. Only a command's --method imports one"
        raise MethodError(
            f"There is no method {method!r}. Choose from {', '.join(method_names())}, or {own}. "
            "QA-kNN is quartile-majority (its method I) or quartile-centroid (II)."
        )
    module, _, attribute = METHODS[method].rpartition(".")
    return getattr(import_module(f"qaknn.methods.{module}"), attribute)
