import json

import numpy as np
import pytest

from qaknn.core import rooms
from qaknn.core.survey import Place
from qaknn.evaluation.forecast import fitted_model, given_model, simulated_survey
from tests.fakes.terminal import run


def simulate(*options):
    done = run("simulate", "--json", "--repeats", 4, "--method", "mean-knn", *options)
    assert "SIMULATED" in done.stderr
    return [json.loads(line)["methods"]["mean-knn"] for line in done.stdout.splitlines()]


def test_more_aps_help_and_the_papers_model_flatters():
    options = ["--room", "8x6", "--grid", "5x4", "--aps", "3,12"]
    few, many = simulate(*options)
    assert few["mean_m"] > many["mean_m"] > simulate(*options, "--model", "paper")[1]["mean_m"]
    assert few["spread_m"] > 0


def test_a_sites_own_layout_and_radio_are_seeded(surveyed):
    options = ["--layout", surveyed.path, "--fit", surveyed.path]
    assert simulate(*options) == simulate(*options) != simulate(*options, "--seed", 1)


def test_a_fit_recovers_the_exponent_and_both_sigmas():
    layout = rooms.planned(rooms.room((30, 30), (15, 15), 8))
    rng = np.random.default_rng(0)
    places = [Place(name, rp.x, rp.y) for name, rp in layout.rps.items()]
    _, survey = simulated_survey(layout, places, given_model(True, 2.2, 4.0), rng)
    fitted = fitted_model(survey, realistic=True)(8, rng)
    found = [
        field.mean() for field in (fitted.exponent, fitted.fixed_sigma_db, fitted.scan_sigma_db)
    ]
    assert found == pytest.approx([2.2, 4.0, 1.28], rel=0.1)
