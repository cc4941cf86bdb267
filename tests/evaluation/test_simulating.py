import json

import numpy as np
import pytest

from qaknn.core import templates
from qaknn.core.scan import PLAIN_SCAN_S
from qaknn.core.survey import Place
from qaknn.evaluation.forecast import Simulation, fitted_model, given_model, simulated_survey
from qaknn.evaluation.scores import score
from qaknn.evaluation.survey_times import METHOD, Itinerary
from qaknn.simulation.building import Building, house
from qaknn.simulation.radio import Propagation
from qaknn.store.site import Site
from tests.fakes.terminal import run


def simulate(*options):
    done = run("simulate", "--json", "--repeats", 2, "--method", "mean-knn", *options)
    assert "SIMULATED" in done.stderr
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert len({line["provenance"]["data_sha256"] for line in lines}) == len(lines)
    return [line["methods"]["mean-knn"] for line in lines]


def test_more_aps_help_and_the_papers_model_flatters():
    options = ["--room", "8x6", "--grid", "5x4", "--aps", "3,12"]
    few, many = simulate(*options)
    assert few["mean_m"] > many["mean_m"] > simulate(*options, "--model", "paper")[1]["mean_m"]
    assert few["spread_m"] > 0


def test_a_sites_own_layout_and_radio_are_seeded(surveyed):
    options = ["--layout", surveyed.path, "--fit", surveyed.path]
    assert simulate(*options) == simulate(*options) != simulate(*options, "--seed", 1)


def test_a_fit_recovers_the_exponent_and_both_sigmas():
    layout = templates.planned(templates.room((30, 30), (15, 15), 8))
    rng = np.random.default_rng(0)
    places = [Place(name, rp.x, rp.y) for name, rp in layout.rps.items()]
    _, survey = simulated_survey(layout, places, given_model(True, 2.2, 4.0), rng)
    fitted = fitted_model(survey, realistic=True)(8, rng)
    found = [
        field.mean() for field in (fitted.exponent, fitted.fixed_sigma_db, fitted.scan_sigma_db)
    ]
    assert found == pytest.approx([2.2, 4.0, 1.28], rel=0.1)


def by_time(*options):
    done = run("simulate", "--json", "--repeats", 2, "--method", "mean-knn", *options)
    return json.loads(done.stdout)["by_time"]


def test_no_survey_five_minutes_and_an_hour():
    none, five, five_fast, hour, _ = found = by_time("--room", "5x4", "--aps", 6, "--grid", "4x4")
    assert [each["minutes"] for each in found] == [0, 5, 5, 60, 60]
    assert all(each["used_minutes"] <= each["minutes"] for each in found)
    assert 0 == none["rps"] < five["rps"] < five_fast["rps"] <= hour["rps"]
    assert none["error"]["mean_m"] > five["error"]["mean_m"] > hour["error"]["mean_m"]


def test_four_minutes_come_within_15_percent_of_a_full_survey():
    def error_m(layout, places=None):
        trials = Simulation(layout, Propagation.realistic, 40, repeats=16).trials(places)
        return score(METHOD, list(trials)).errors_m.mean()

    room = templates.room((5, 4), (4, 4), 6)
    usual = templates.planned(room)
    full = templates.planned({**room, "locating": {"scans_per_capture": 60}})
    itinerary = Itinerary(usual)
    rps = itinerary.rps_within(240, PLAIN_SCAN_S)
    assert rps * 10 * 2.1 < itinerary.seconds(rps, PLAIN_SCAN_S) < 240
    assert error_m(usual, itinerary.places(rps)) < 1.15 * error_m(full) < error_m(usual, [])


@pytest.mark.parametrize(
    ("x", "y", "storey", "walls"),
    [(2, 2, 0, 0), (5, 2, 0, 1), (8, 2, 0, 2), (2, 6, 0, 1), (2, 2, 1, 0), (8, 2, 1, 2)],
)
def test_each_wall_and_floor_from_the_kitchens_ap_counts_once(x, y, storey, walls):
    plan = house()
    plan["zones"]["table"] = {"floor": 0, "polygon": [[1, 1], [3, 1], [3, 3], [1, 3]]}
    layout = templates.planned(plan)
    ap_xy = np.array([(ap.x, ap.y) for ap in layout.aps.values()])
    loss_db = Building(layout, wall_db=5, floor_db=20).loss_db(ap_xy, x, y, storey)
    assert loss_db[0] == 5 * walls + 20 * storey


def test_in_a_house_it_is_the_walls_and_floors_that_tell_rooms_apart():
    def found(*losses_db):
        simulation = Simulation(
            templates.planned(house()), Propagation.realistic, 60, 2, 0, *losses_db
        )
        return simulation.run([METHOD])[METHOD]

    solid = found(8, 18)
    open_plan = found(0, 0)
    assert solid["right_floor"] > max(open_plan["right_floor"], 0.95)
    assert solid["right_zone"] > max(open_plan["right_zone"], 0.8)


def test_the_house_in_the_terminal():
    options = ["--house", "--repeats", 1, "--test-points", 4, "--method", "mean-knn"]
    lines = [line.split() for line in run("simulate", *options).stdout.splitlines()]
    assert ["RPs", "takes", "radio-map", "floor", "zone"] in lines
    assert ["no", "survey", "0"] in [line[:3] for line in lines]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--layout SITE --aps 3,4,6,8", "--layout or --aps"),
        ("--layout SITE --room 5x4", "--layout or --room"),
        ("--layout SITE --house", "--layout or --house"),
        ("--house --grid 4x4", "--house or --grid"),
        ("--fit SITE --sigma 3", "--fit or --sigma"),
        ("--wall-loss 7", "--wall-loss needs walls"),
        ("--layout SITE --floor-loss 7", "--floor-loss needs floors"),
        ("--layout SITE --method mean-knn", "--method needs a site with RPs"),
        ("--layout SITE -k 3", "-k needs a site with RPs"),
        ("--method radio-map -k 3", "-k applies only to the kNN methods"),
    ],
)
def test_an_option_that_would_change_nothing_is_refused(tmp_path, options, complaint):
    site = Site.create(tmp_path / "site", {**templates.room(), "rps": {}})
    words = [site.path if word == "SITE" else word for word in options.split()]
    assert complaint in run("simulate", *words, ok=False).stderr
