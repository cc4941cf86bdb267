"""Sadowski, Spachos and Plataniotis, "Memoryless Techniques...", IEEE IoT Journal, 2020."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.evaluation.inputs import Series, read_series
from qaknn.evaluation.papers import PaperValue, Reproduction, exact, published
from qaknn.evaluation.provenance import places_data, provenance, survey_data
from qaknn.evaluation.report import figures
from qaknn.evaluation.scores import CENTRE, score
from qaknn.evaluation.trials import Trial, on_stays
from qaknn.exchange.readings import ReadOptions
from qaknn.methods.blunders import find_blunders
from qaknn.methods.path_loss import fit_curve
from qaknn.store.transfers import import_survey

_SOURCE = "github.com/pspachos/RSSI-Dataset-for-Indoor-Localization-Fingerprinting"
_RADIOS = ("Zigbee", "BLE", "WiFi")
_METHODS = ("trilateration", "mean-knn", "naive-bayes-average")

# What the paper prints, by scenario and then radio. The APs are read off its figures 3 and 5.
_APS = {1: ((0, 0), (4, 0), (0, 4)), 3: ((0, 0), (9.625, 0), (4.8125, 2.492))}
_TABLE_II = {  # n, C, R squared
    1: ((2.935, -50.33, 0.9051), (2.271, -75.48, 0.85), (2.162, -45.73, 0.7177)),
    2: ((1.912, -52.73, 0.7689), (1.999, -62.27, 0.9274), (2.018, -37.37, 0.7091)),
    3: ((2.085, -48.52, 0.9006), (2.442, -62.5, 0.9317), (2.563, -33.75, 0.9294)),
}
_TABLE_III = {  # mean and variance for each of _METHODS
    1: (
        ((3.5016, 7.1631), (2.0007, 0.1672), (2.3068, 1.0668)),
        ((2.2734, 4.1409), (1.6814, 0.7059), (2.3834, 0.8061)),
        ((2.3529, 0.4536), (1.8307, 0.4394), (2.1372, 0.8483)),
    ),
    2: (
        ((2.0851, 5.4278), (1.3803, 0.7377), (2.5814, 2.4208)),
        ((2.9406, 2.1079), (1.2794, 0.7089), (2.1905, 2.04)),
        ((3.4214, 6.0842), (1.4147, 0.5812), (2.0717, 2.0715)),
    ),
    3: (
        ((4.2323, 5.4876), (1.7984, 1.3857), (3.8673, 5.2735)),
        ((3.7358, 3.9799), (1.6472, 0.6773), (2.739, 4.091)),
        ((4.7907, 1.5336), (1.3856, 0.5921), (2.8274, 3.5895)),
    ),
}


def reproduce(folder: Path) -> Reproduction:
    data: list[Any] = []
    table_ii: list[PaperValue] = []
    table_iii: list[PaperValue] = []
    result = Reproduction({"Table II: path loss": table_ii, "Table III: error in m": table_iii})
    for scenario in _TABLE_III:
        errors_m: dict[str, list[Array]] = {}
        series = {}
        for index, radio in enumerate(_RADIOS):
            label = f"scenario {scenario} {radio}"
            exponent, level_1m_dbm, _ = _TABLE_II[scenario][index]
            series[radio] = read_series(_book(folder, "Pathloss", scenario), ReadOptions(radio))
            table_ii += _path_loss(label, series[radio], _TABLE_II[scenario][index])

            trials = _trials(folder, scenario, radio, path_loss=(level_1m_dbm, exponent))
            data += [*series[radio], *survey_data(trials[0].known), trials[0].windows]
            data += places_data(trials[0].truth)
            for method, printed in zip(_METHODS, _TABLE_III[scenario][index], strict=True):
                what = f"{label}, {method}"
                if method == "trilateration" and scenario not in _APS:
                    note = "the APs' positions are not published"
                    table_iii.append(PaperValue(f"{what}: mean", None, printed[0], None, note))
                    continue
                ours_m = score(method, trials).errors_m
                errors_m.setdefault(method, []).append(ours_m)
                table_iii += _mean_and_variance(what, ours_m, printed)

            if any(blunder.kind == "swapped-axes" for blunder in find_blunders(trials[0].known)):
                title = f"Scenario {scenario}'s survey has x and y swapped: mean error in m"
                result.sections.setdefault(title, []).extend(_unswapped(radio, trials[0]))
        pooled_m = {method: np.concatenate(by_radio) for method, by_radio in errors_m.items()}
        result.figures[f"figure-6-scenario-{scenario}"] = figures.path_loss(series)
        result.figures[f"figure-7-scenario-{scenario}"] = figures.cdf(pooled_m)
    result.provenance = provenance(None, {"paper": "sadowski"}, data)
    return result


def _path_loss(label: str, series: Series, printed: tuple[float, ...]) -> list[PaperValue]:
    """RSSI = C - 10 n log10(d)"""
    curve = fit_curve(*series)
    rows = zip(("n", "C", "R2"), (*curve.coefficients, curve.r_squared), printed, strict=True)
    return [exact(f"{label}: {name}", ours, paper) for name, ours, paper in rows]


def _book(folder: Path, kind: str, scenario: int) -> Path:
    return published(folder, f"{kind}_Scenario{scenario}.xlsx", _SOURCE)


def _trials(folder: Path, scenario: int, radio: str, path_loss: tuple[float, float]) -> list[Trial]:
    def read(kind: str) -> Survey:
        with TemporaryDirectory() as scratch:
            book = _book(folder, kind, scenario)
            options = ReadOptions(radio, unsigned=True)
            return import_survey(Path(scratch, "site"), book, options=options).site.survey()

    survey = replace(read("Database"), path_loss=path_loss)
    if scenario in _APS:
        survey = replace(survey, ap_xyz=np.array([(*xy, np.nan) for xy in _APS[scenario]]))
    return on_stays(survey, read("Tests").stays)


def _mean_and_variance(what: str, errors: Array, paper: tuple[float, float]) -> list[PaperValue]:
    note = "the paper does not give its Gaussians' widths" if "bayes" in what else ""
    mean = exact(f"{what}: mean", float(errors.mean()), paper[0], note)
    if mean.ours and abs(mean.ours + 1 - paper[0]) < 0.0002:
        mean = replace(mean, note="only the first digit differs: a misprint?")
    return [mean, exact(f"{what}: variance", float(errors.var(ddof=1)), paper[1])]


def _unswapped(radio: str, trial: Trial) -> list[PaperValue]:
    stays = [
        replace(stay, place=replace(stay.place, x=stay.place.y, y=stay.place.x))
        for stay in trial.known.stays
    ]
    put_right = replace(trial, known=trial.known.with_stays(stays))
    scores = {
        "mean-knn with them put right": score("mean-knn", [put_right]),
        CENTRE: score(CENTRE, [trial]),
    }
    return [PaperValue(f"{radio}, {what}", result.mean_m) for what, result in scores.items()]
