"""Results as tables of text, for the terminal and the report, and what their headings mean."""

from collections.abc import Iterable, Mapping, Sequence

from qaknn.evaluation.result import Comparison
from qaknn.evaluation.scores import CENTRE, FLOOR_PENALTY_M, Interval, Score
from qaknn.evaluation.sweep import Sweep
from qaknn.evaluation.zone_scores import NONE_OF_THESE, ZoneScore

TextTable = tuple[list[str], list[list[str]]]  # the header and the rows, as text

_MOST_NAMED_COLUMNS = 4  # these two keep the table within a terminal
_MOST_COLUMNS = 12
COLUMNS = {  # the heading and the format of each figure of a summary
    "mean_m": ("mean m", ".2f"),
    "median_m": ("median", ".2f"),
    "p75_m": ("75%", ".2f"),
    "p95_m": ("95%", ".2f"),
    "rmse_m": ("RMSE", ".2f"),
    "variance_m2": ("variance", ".2f"),
    "hit_rate": ("hits", ".0%"),
    "right_floor": ("floor", ".0%"),
    "ipin_m": ("IPIN", ".2f"),
    "inside_radius": ("in radius", ".0%"),
    "fix_ms": ("ms/fix", ".2f"),
}
_HEADINGS = {
    "mean m": "The mean distance from a fix to the true place, in metres.",
    "median": "Half of the fixes are within this many metres.",
    "75%": "Three fixes of four are within this many metres.",
    "95%": "19 fixes of 20 are within this many metres.",
    "RMSE": "The root of the mean squared error, in metres.",
    "variance": "Of the errors, in square metres.",
    "hits": "The share of fixes that are on the right floor, and nearer to the true place than "
    "to any other RP.",
    "floor": "The share of fixes that name the right floor.",
    "IPIN": "The score of the IPIN competitions: the 75th percentile of the errors, with "
    f"{FLOOR_PENALTY_M:g} m added for each floor that a fix is off. A wrong floor that has a name "
    "and no number counts as one.",
    "in radius": "The share of fixes whose circle holds the true place. It should be about 90%.",
    "ms/fix": "The time that one fix took on this computer, in milliseconds.",
    "behind best": "How many metres worse than the best method, on the same windows.",
    "clearly": "Whether that is more than chance would explain.",
}
QA_KNN = {"quartile-majority": "QA-kNN I", "quartile-centroid": "QA-kNN II"}
KNN_WORDS = {
    "QA-kNN": "Quartile analysis with k nearest neighbours, from a paper by Ferreira and others "
    "(2020). It sums up a window by the quartiles of each AP's levels, and finds the surveyed "
    "windows that are most like it.",
    "k": "How many of the most alike surveyed windows, the nearest neighbours, make the answer.",
}
METHOD_WORDS = {
    "radio-map": "The default. It learns each AP's level all over the site, and finds the spot "
    "that best explains the scans.",
    "quartile-majority": "QA-kNN I. It answers with the RP that most of the k neighbours are from.",
    "quartile-centroid": "QA-kNN II. It answers with the mean position of the k neighbours.",
    "best-quartile": "QA-kNN I with only the most telling quartile of each AP.",
    "powed-sorensen": "Nearest neighbours by mean levels, with strong APs counting most.",
    "pca": "Nearest neighbours by three principal components of the mean levels.",
    "mean-knn": "The mean position of the k RPs whose mean levels are most like the window's.",
    "naive-bayes": "The RP at which the levels of all APs together are likeliest.",
    "naive-bayes-average": "The RP that is likeliest on average, with each AP judging alone.",
    "trilateration": "It turns each AP's level into a distance, and finds where those meet.",
    CENTRE: "A guess that ignores the scans. A method is of use only if it does better.",
}


def meanings(tables: Iterable[TextTable]) -> dict[str, str]:
    """Of the headings that these tables have."""
    return {each: _HEADINGS[each] for header, _ in tables for each in header if each in _HEADINGS}


def score_table(scores: Mapping[str, Score], keys: Sequence[str] = tuple(COLUMNS)) -> TextTable:
    """The best method first, and no column that is empty."""
    summaries = {method: result.summary() for method, result in scores.items()}
    keys = [key for key in keys if any(each[key] is not None for each in summaries.values())]
    rows = [
        [method, *(_cell(key, summaries[method][key]) for key in keys)]
        for method in sorted(summaries, key=lambda method: summaries[method]["mean_m"])
    ]
    return ["method", *(COLUMNS[key][0] for key in keys)], rows


def _cell(key: str, value: float | None) -> str:
    return "" if value is None else format(value, COLUMNS[key][1])


def comparison_table(scores: Mapping[str, Score], comparisons: list[Comparison]) -> TextTable:
    digits = 3 if scores[comparisons[0].against].mean_m < 0.1 else 2

    def mean_cells(method: str) -> list[str]:
        score = scores[method]
        return [method, f"{score.mean_m:.{digits}f}", span(score.interval_m, digits)]

    rows = [[*mean_cells(comparisons[0].against), "", "", ""]]
    for each in comparisons:
        verdict = "yes" if each.is_clear else "no"
        behind = [f"{each.difference_m:+.{digits}f}", span(each.interval_m, digits), verdict]
        rows.append([*mean_cells(each.method), *behind])
    return ["method", "mean m", "95% interval", "behind best", "95% interval", "clearly"], rows


def span(interval: Interval | None, digits: int = 2) -> str:
    return " to ".join(f"{bound:z.{digits}f}" for bound in interval or ())


def sweep_table(sweeps: Mapping[str, Sweep], radios: str = "APs") -> TextTable:
    rows = []
    for method, result in sweeps.items():
        aps, k, mean_m = result.best()
        rows.append([method, str(aps), str(k or ""), f"{mean_m:.3f}"])
    return ["smallest best pair", radios, "k", "mean m"], rows


def confusion_table(score: ZoneScore) -> TextTable:
    """A row for each true zone. More zones are numbered, and with many the row lists them."""
    columns: list[str | None] = [*score.zones, None]
    is_wide = len(score.zones) > _MOST_COLUMNS
    headings = [said or NONE_OF_THESE for said in columns]
    labels = {zone: zone for zone in score.answers}
    if len(score.zones) > _MOST_NAMED_COLUMNS and not is_wide:
        headings = [*(str(number + 1) for number in range(len(score.zones))), "none"]
        labels |= {zone: f"{number} {zone}" for number, zone in enumerate(score.zones, 1)}
    rows = []
    for zone, answers in score.answers.items():
        listed = ", ".join(f"{said or NONE_OF_THESE} ({n})" for said, n in score.mistakes(zone))
        cells = [listed] if is_wide else [str(answers[said] or ".") for said in columns]
        rows.append([labels[zone], str(answers.total()), f"{score.share(zone):.0%}", *cells])
    return ["true zone", "windows", "right", *(["taken for"] if is_wide else headings)], rows
