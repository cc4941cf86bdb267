"""Evaluations, fits and forecasts in the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from qaknn.cli.output import note, pasteable, print_json
from qaknn.cli.views.terminal import print_table
from qaknn.core.layout import Layout
from qaknn.evaluation.inputs import Series
from qaknn.evaluation.result import Evaluation, described
from qaknn.evaluation.scores import CENTRE
from qaknn.evaluation.survey_times import METHOD, Outcome
from qaknn.evaluation.tables import (
    COLUMNS,
    KNN_WORDS,
    QA_KNN,
    TextTable,
    comparison_table,
    confusion_table,
    meanings,
    score_table,
    sweep_table,
)
from qaknn.evaluation.variants import without_k
from qaknn.evaluation.wording import worded
from qaknn.methods.path_loss import fit_curve

Errors = Mapping[str, Mapping[str, Any]]  # by method

# One table of all the figures would not fit 80 columns.
_OF_FLOORS = ("right_floor", "ipin_m")
_MAIN = [key for key in COLUMNS if key not in (*_OF_FLOORS, "variance_m2")]
_SHARES = {"right_floor": "floor", "right_zone": "zone"}


def print_evaluation(evaluation: Evaluation) -> None:
    tables = []
    radios = worded("APs", evaluation.layout)
    for test, scores in evaluation.scores.items():
        title, meaning = described(test, str.upper)
        print(f"{title} ({scores[CENTRE].asked}). {meaning}")
        if sampled := evaluation.sampled(test):
            print(sampled)
        for header, rows in (score_table(scores, _MAIN), score_table(scores, _OF_FLOORS)):
            if len(header) > 1:
                tables.append((header, rows))
                _print_marked(tables[-1])
        if scores[CENTRE].interval_m:
            places = scores[CENTRE].places.max() + 1
            print(f"The intervals resample whole places, of which there are {places:,}.")
            tables.append(comparison_table(scores, evaluation.comparisons[test]))
            _print_marked(tables[-1])
        if test in evaluation.sweeps:
            pairs = f"Of the numbers of {radios} and the k that were tried"
            print(f"{pairs}, the smallest pair with the least error is:")
            print_table(*sweep_table(evaluation.sweeps[test], radios))
    _print_legend(tables, evaluation.layout)
    for test, result in evaluation.zones.items():
        title, meaning = described(test, str.upper)
        print(f"{title}. {result.sentence} {meaning}")
        if result.method:
            print(f"The positions are those of {result.method}.")
        if result.windows:
            print_table(*confusion_table(result))
        for sentence in result.remarks:
            print(sentence)
    for sentence in evaluation.notes:
        print(pasteable(sentence))
    for blunder in evaluation.blunders:
        print(f"CHECK: {blunder.message}")
    if evaluation.provenance["options"]["only"] == ["blunders"] and not evaluation.blunders:
        print("No blunder was found.")
    for sentence in evaluation.not_run():
        note(f"Not run: {sentence}")


def _print_marked(table: TextTable) -> None:
    """QA-kNN gets only a star, as its name would take the table past 80 columns."""
    header, rows = table
    marked = ([f"{name} *" if without_k(name) in QA_KNN else name, *rest] for name, *rest in rows)
    print_table(header, marked)


def _print_legend(tables: Sequence[TextTable], layout: Layout) -> None:
    shown = {without_k(row[0]) for _, rows in tables for row in rows}
    if starred := [f"{method} is {title}" for method, title in QA_KNN.items() if method in shown]:
        print(f"* {', and '.join(starred)}.\n")
    if tables:
        words = meanings(tables) | (KNN_WORDS if starred else {})
        rows = [(word, worded(meaning, layout)) for word, meaning in words.items()]
        print_table(["word", "meaning"], rows, labels=2)


def print_path_loss(series: Mapping[str, Series], as_json: bool) -> None:
    fits = {}
    for name, data in series.items():
        log_normal = fit_curve(*data)
        exponent, level_1m_dbm = log_normal.coefficients
        quadratic = fit_curve(*data, "quadratic")
        a, b, c = quadratic.coefficients
        fits[name] = {
            "log_normal": {
                "exponent": exponent,
                "level_1m_dbm": level_1m_dbm,
                "sigma_db": log_normal.sigma_db,
                "r_squared": log_normal.r_squared,
            },
            "quadratic": {"a": a, "b": b, "c": c, "r_squared": quadratic.r_squared},
        }
    if as_json:
        print_json(fits)
        return
    print("Log-normal: C - 10 n log10(d), in dBm. Quadratic: a d^2 + b d + c.")
    rows = [
        [name, *(f"{value:.3f}" for curve in fit.values() for value in curve.values())]
        for name, fit in fits.items()
    ]
    print_table(["", "n", "C", "sigma", "R2", "a", "b", "c", "R2"], rows)


def print_errors(results: Sequence[tuple[Layout, Errors]]) -> None:
    print("WITH EVERY RP CAPTURED")
    rows = [
        [str(len(layout.aps)), str(len(layout.rps)), *map(_error, errors.values())]
        for layout, errors in results
    ]
    print_table(["APs", "RPs", *results[0][1]], rows, labels=0)


def print_outcomes(layout: Layout, outcomes: Sequence[Outcome]) -> None:
    print(f"BY TIME SPENT SURVEYING, moving included, with {len(layout.aps)} APs")
    shares = [key for key in _SHARES if outcomes[0].error[key] is not None]
    rows = [
        [
            f"{each.minutes:g} min, {each.scan_s} s a scan" if each.minutes else "no survey",
            str(each.rps),
            f"{each.used_minutes:.0f} min",
            _error(each.error),
            *(f"{each.error[key]:.0%}" for key in shares),
        ]
        for each in outcomes
    ]
    print_table(["", "RPs", "takes", METHOD, *(_SHARES[key] for key in shares)], rows)


def _error(error: Mapping[str, Any]) -> str:
    return f"{error['mean_m']:.2f} ± {error['spread_m']:.2f} m"
