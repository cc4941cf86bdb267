"""Ferreira, Souza and Carvalho, "QA-kNN", Sensors 20(17), 4714, 2020."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qaknn.core import templates
from qaknn.core.survey import Survey
from qaknn.evaluation.forecast import Simulation, fitted_model, given_model, simulated_survey
from qaknn.evaluation.papers import PaperValue, Reproduction, drawn, exact, published
from qaknn.evaluation.provenance import provenance, survey_data
from qaknn.evaluation.report import figures
from qaknn.evaluation.scores import score
from qaknn.evaluation.sweep import PAPER_METHODS, Sweep, sweep
from qaknn.evaluation.trials import at_rps
from qaknn.methods.features import quartiles
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey

_FILE = "Wi-FiPowerInOfficeDataset.csv"
_SOURCE = "github.com/ferreirad08/DSciBox"
_SEEDS = 20
_OWN_METHODS = PAPER_METHODS[:2]

# What the paper prints. Methods are in the order of PAPER_METHODS.
_TABLE_2 = {"RP1": (-47.25, -45, -44), "RP2": (-45, -45, -44)}
_SHARE_UNDER_12_CM = (1.0, 0.7347, 0.7143, 0.4524)
_WORST_M = (0.115, None, 0.323, None)
_BEST = ((4, 1, 0.0), (4, 1, 0.0), (5, 1, 0.0), (8, 1, 0.013))
_PROCESSING_MS = (7.288, 8.390, 8.027, 8.333)
_ROOMS_BEST_M = {7: (0.624, 0.490), 14: (1.242, 1.078), 28: (3.125, 2.941), 56: (5.896, 5.540)}


def reproduce(folder: Path, seed: int = 0) -> Reproduction:
    with TemporaryDirectory() as scratch:
        site = Site.create(Path(scratch, "room"), templates.room())
        survey = import_survey(site.path, published(folder, _FILE, _SOURCE)).site.survey()
    splits = [at_rps(survey, seed + n) for n in range(_SEEDS)]
    sweeps = {method: [sweep(method, split) for split in splits] for method in PAPER_METHODS}
    first = {method: each[0] for method, each in sweeps.items()}
    simulated = _same_room_simulated(survey, seed)
    result = Reproduction(provenance=provenance(seed, {"paper": "ferreira"}, survey_data(survey)))
    result.sections = {
        "Table 2: quartiles of AP2 in dBm": _table_2(survey),
        "Figures 7 and 8: the 49 treatments, mean error in m": _treatments(sweeps),
        "Table 5: processing time in ms": _times(survey, seed),
        "Figure 10: simulated against real": _simulated_against_real(first, simulated),
        "Figure 15: larger rooms, best pair's mean error in m": _larger_rooms(seed),
        "Future work: one quartile for each AP": _one_quartile(
            [sweep("best-quartile", split) for split in splits], sweeps["quartile-majority"]
        ),
    }
    errors_m = {method: first[method].mean_m.ravel() for method in PAPER_METHODS}
    side_by_side = {f"{method}, real": first[method] for method in _OWN_METHODS}
    side_by_side |= {f"{method}, simulated": simulated[method] for method in _OWN_METHODS}
    result.figures = {
        "figure-7-cdf": figures.cdf(errors_m, "treatments"),
        "figure-8-treatments": figures.heat_maps(first),
        "figure-10-simulated": figures.heat_maps(side_by_side),
    }
    return result


def _table_2(survey: Survey) -> list[PaperValue]:
    rows = []
    ap2 = survey.with_aps(["AP2"])
    for place in survey.places:
        if printed := _TABLE_2.get(place.name):
            ours = quartiles(ap2.scans_at(place)[None, :20])[0].tolist()
            rows += [exact(f"{place.name} Q{q + 1}", ours[q], printed[q]) for q in range(3)]
    return rows


def _treatments(sweeps: dict[str, list[Sweep]]) -> list[PaperValue]:
    rows = []
    for index, (method, by_seed) in enumerate(sweeps.items()):
        aps, k, best_m = _BEST[index]
        cell = (by_seed[0].ap_counts.index(aps), by_seed[0].ks.index(k))
        at_best_m = [result.mean_m[cell].item() for result in by_seed]
        shares = [float((result.mean_m < 0.12).mean()) for result in by_seed]
        rows.append(drawn(f"{method}: at n = {aps}, k = {k}", at_best_m, best_m))
        rows.append(drawn(f"{method}: share under 0.12 m", shares, _SHARE_UNDER_12_CM[index]))
        if worst_m := _WORST_M[index]:
            at_worst_m = [result.mean_m.max().item() for result in by_seed]
            rows.append(drawn(f"{method}: worst", at_worst_m, worst_m))
    return rows


def _times(survey: Survey, seed: int) -> list[PaperValue]:
    rows = []
    for method, (aps, k, _), paper_ms in zip(PAPER_METHODS, _BEST, _PROCESSING_MS, strict=True):
        ours_ms = score(method, at_rps(survey.with_aps(survey.aps[:aps]), seed), k).fix_ms
        what = f"{method}: n = {aps}, k = {k}"
        rows.append(PaperValue(what, ours_ms, paper_ms, None, "another computer"))
    return rows


def _same_room_simulated(survey: Survey, seed: int) -> dict[str, Sweep]:
    scans = len(survey.scans_at(survey.places[0]))
    layout = templates.planned({**templates.room(), "locating": {"scans_per_capture": scans}})
    model = fitted_model(survey, realistic=False)
    _, simulated = simulated_survey(layout, survey.places, model, np.random.default_rng(seed))
    return {method: sweep(method, at_rps(simulated, seed)) for method in _OWN_METHODS}


def _simulated_against_real(real: dict[str, Sweep], made: dict[str, Sweep]) -> list[PaperValue]:
    rows = []
    for method, result in made.items():
        both = np.array([real[method].mean_m.ravel(), result.mean_m.ravel()])
        ours = {
            "correlation over the treatments": np.corrcoef(both)[0, 1],
            "mean error, real": both[0].mean(),
            "mean error, simulated": both[1].mean(),
        }
        for what, value in ours.items():
            rows.append(PaperValue(f"{method}: {what}", float(value), note="only plotted"))
    return rows


def larger_room(side_m: int, seed: int, repeats: int = _SEEDS) -> Simulation:
    """The paper does not print its exponents and sigmas. These are 2 and 3 dB."""
    size = (float(side_m), float(side_m))
    room = templates.furnished(size, templates.PAPER_GRID, templates.opposite_walls(size))
    layout = templates.planned({**room, "locating": {"window": 20, "scans_per_capture": 200}})
    model = given_model(realistic=False, exponent=2.0, sigma_db=3.0)
    return Simulation(layout, model, test_points=16, repeats=repeats, seed=seed)


def _larger_rooms(seed: int) -> list[PaperValue]:
    rows = []
    for side_m, paper_m in _ROOMS_BEST_M.items():
        trials = list(larger_room(side_m, seed).trials())
        for method, paper in zip(_OWN_METHODS, paper_m, strict=True):
            best_m = [sweep(method, [trial]).best()[2] for trial in trials]
            rows.append(drawn(f"{method}: {side_m} by {side_m} m", best_m, paper))
    return rows


def _one_quartile(one: list[Sweep], three: list[Sweep]) -> list[PaperValue]:
    rows = []
    for method, by_seed in {"best-quartile": one, "quartile-majority": three}.items():
        mean_m = float(np.mean([result.mean_m for result in by_seed]))
        rows.append(PaperValue(f"{method}: mean error over the treatments", mean_m))
    return rows
