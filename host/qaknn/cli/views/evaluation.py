"""Evaluations and fits in the terminal."""

from collections.abc import Mapping

from qaknn.cli.output import note, print_json
from qaknn.cli.views.terminal import print_table
from qaknn.core.names import counted
from qaknn.evaluation.comparisons import comparison_table
from qaknn.evaluation.path_loss_data import Series
from qaknn.evaluation.result import TESTS, WALK_TESTS, ZONE_TESTS, Evaluation
from qaknn.evaluation.scores import CENTRE, score_table
from qaknn.evaluation.sweep import sweep_table
from qaknn.methods.path_loss import fit_curve


def print_evaluation(evaluation: Evaluation) -> None:
    for test, scores in evaluation.scores.items():
        title, meaning = TESTS[test]
        asked = counted(len(scores[CENTRE].truth), "scan" if test in WALK_TESTS else "window")
        print(f"{title.upper()} ({asked}). {meaning}")
        print_table(*score_table(scores))
        if scores[CENTRE].interval_m:
            places = scores[CENTRE].places.max() + 1
            print(f"The intervals resample whole places, of which there are {places:,}.")
            print_table(*comparison_table(scores, evaluation.comparisons[test]))
        if test in evaluation.sweeps:
            print_table(*sweep_table(evaluation.sweeps[test]))
    for test, result in evaluation.zones.items():
        title, meaning = ZONE_TESTS[test]
        print(f"{title.upper()}. {result.sentence} {meaning}")
        if result.windows:
            print_table(*result.table())
        for sentence in result.remarks:
            print(sentence)
    for sentence in evaluation.notes:
        print(sentence)
    for blunder in evaluation.blunders:
        print(f"CHECK: {blunder.message}")
    for sentence in evaluation.not_run():
        note(sentence)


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
