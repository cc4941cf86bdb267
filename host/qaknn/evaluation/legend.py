"""What the tables' headings mean, and what the paper calls its methods."""

from collections.abc import Iterable

from qaknn.evaluation.scores import Table

_HEADINGS = {
    "mean m": "The mean distance from a fix to the true place, in metres.",
    "median": "Half of the fixes are within this many metres.",
    "95%": "19 fixes of 20 are within this many metres.",
    "variance": "Of the errors, in square metres.",
    "hits": "The share of fixes that are on the right floor, and nearer to the true place than "
    "to any other RP.",
    "floor": "The share of fixes that name the right floor.",
    "in radius": "The share of fixes whose circle holds the true place. It should be about 90%.",
    "ms/fix": "The time that one fix took on this computer, in milliseconds.",
    "behind best": "How many metres worse than the best method, on the same windows.",
    "clearly": "Whether that is more than chance would explain.",
}
QA_KNN = {"quartile-majority": "QA-kNN I", "quartile-centroid": "QA-kNN II"}


def meanings(tables: Iterable[Table]) -> dict[str, str]:
    """Of the headings that these tables have."""
    return {each: _HEADINGS[each] for header, _ in tables for each in header if each in _HEADINGS}
