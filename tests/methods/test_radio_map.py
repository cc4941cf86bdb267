from dataclasses import replace

import numpy as np
import pytest

from qaknn.core import rooms
from qaknn.core.survey import Place
from qaknn.evaluation import trials
from qaknn.evaluation.forecast import Simulation, given_model, simulated_survey
from qaknn.evaluation.scores import score
from qaknn.methods.radio_map.method import RadioMap
from qaknn.simulation.radio import Propagation
from tests.helpers import survey_of


def room(size=(10, 8), grid=(6, 5), exponent=3.0):
    layout = rooms.planned(rooms.room(size, grid, 8))
    places = [Place(name, rp.x, rp.y) for name, rp in layout.rps.items()]
    model = given_model(True, exponent, 3.5)
    radio, survey = simulated_survey(layout, places, model, np.random.default_rng(0))
    return radio, survey, RadioMap(survey)


@pytest.fixture(scope="module")
def office():
    return room()


def spots(count):
    return np.random.default_rng(1).uniform((0.5, 0.5), (9.5, 7.5), (count, 2))


def error_m(estimate, x, y):
    return np.hypot(estimate.x - x, estimate.y - y)


def test_between_rps_it_beats_qa_knn_and_its_radius_is_honest():
    layout = rooms.planned(rooms.room((7, 7)))
    asked = list(Simulation(layout, Propagation.realistic, 40, 8).trials())
    ours, knn = score("radio-map", asked), score("quartile-centroid", asked)
    assert ours.errors_m.mean() < 0.85 * knn.errors_m.mean()
    assert 0.85 <= ours.summary()["inside_radius"] <= 0.97
    assert np.mean([estimate.status != "ok" for estimate in ours.estimates]) <= 0.05


def test_the_papers_own_data(ferreira):
    survey = ferreira.survey()
    assert score("radio-map", trials.between_rps(survey)).errors_m.mean() <= 0.60
    assert score("radio-map", trials.at_rps(survey)).errors_m.mean() <= 0.02


@pytest.mark.parametrize(
    ("change_db", "dead", "shifted"),
    [
        ([0] * 8, (), []),
        ([-6] * 8, (), []),
        ([0, 0, np.nan, 0, 0, 0, 0, 0], ("AP3",), []),
        ([0, 0, 0, 0, -10, 0, 0, 0], (), ["AP5"]),
    ],
)
def test_on_an_rp_it_is_exact_and_names_a_faulty_ap(office, change_db, dead, shifted):
    radio, survey, method = office
    found = [method.locate(radio.scans(p.x, p.y, 10) + change_db) for p in survey.places]
    assert (
        np.median([error_m(f, p.x, p.y) for f, p in zip(found, survey.places, strict=True)]) < 0.01
    )
    assert np.mean([(f.dead_aps, list(f.shifted_aps)) == (dead, shifted) for f in found]) > 0.8
    assert {f.status for f in found} == {"ok"}


def test_an_ap_out_of_range_is_not_dead():
    radio, survey, method = room((70, 20), (14, 4), exponent=3.8)
    windows = [radio.scans(place.x + 1, place.y, 10) for place in survey.places]
    assert np.mean([np.isnan(window).all(axis=0).any() for window in windows]) > 0.9
    assert np.mean([bool(method.locate(window).dead_aps) for window in windows]) <= 0.02
    near_ap1 = radio.scans(3, 3, 10) + ([np.nan] + [0] * 7)
    assert method.locate(near_ap1).dead_aps == ("AP1",)


def test_lost_packets_do_not_move_the_fix(office):
    radio, _, method = office
    rng, moves = np.random.default_rng(2), []
    for x, y in spots(30):
        window = radio.scans(x, y, 10)
        whole = method.locate(window)
        holed = method.locate(np.where(rng.random(window.shape) < 0.3, np.nan, window))
        moves.append(error_m(holed, whole.x, whole.y))
        assert holed.dead_aps == ()
    assert np.median(moves) < 0.1


def test_another_room_and_shuffled_aps_match_nowhere(office):
    radio, _, method = office
    windows = [radio.scans(x, y, 10) for x, y in spots(40)]
    assert {method.locate(window - 28).status for window in windows} == {"no-match"}
    shuffled = [method.locate(window[:, [0, 4, 1, 5, 2, 6, 3, 7]]) for window in windows]
    assert np.mean([found.status == "no-match" for found in shuffled]) > 0.7
    assert all(np.isfinite(found.x) for found in shuffled)


def test_in_the_papers_small_room_most_shuffles_on_an_rp_are_noticed(ferreira):
    (trial,), rng = trials.at_rps(ferreira.survey()), np.random.default_rng(0)
    method = RadioMap(trial.known)
    found = [method.locate(window[:, rng.permutation(8)]) for window in trial.windows]
    assert np.mean([estimate.status == "no-match" for estimate in found]) > 0.5


def test_floors_are_told_apart(office):
    radio, survey, _ = office
    slab_db = np.array([0, -15] * 4)
    stays = [
        replace(s, place=replace(s.place, floor=floor), rssi_dbm=s.rssi_dbm + loss)
        for floor, loss in (("ground", slab_db), (2, slab_db[::-1]))
        for s in survey.stays
    ]
    method = RadioMap(survey.with_stays(stays))
    assert {method.locate(radio.scans(*at, 5) + slab_db).floor for at in spots(20)} == {"ground"}
    tracker, level = method.tracker(), radio.mean_dbm(4, 4)
    climb = [level + slab_db] * 20 + [level + slab_db[::-1]] * 3
    assert [tracker.update(n * 0.15, scan).floor for n, scan in enumerate(climb)][-4:] == [
        "ground",
        2,
        2,
        2,
    ]
    assert {method.locate(radio.scans(*at, 5) + slab_db[::-1]).floor for at in spots(20)} == {2}


def test_a_walk_is_tracked_better_than_it_is_located_and_shows_a_shifted_ap(office):
    radio, _, method = office
    turns = np.linspace(0, 4 * np.pi, 200)
    route = np.column_stack([5 + 3.5 * np.cos(turns), 4 + 2.5 * np.sin(turns)])
    scans = np.concatenate([radio.scans(x, y, 1) for x, y in route])
    tracker, weaker = method.tracker(), method.tracker()
    tracked = [tracker.update(0.2 * n, scan) for n, scan in enumerate(scans)]
    alone = [method.locate(scan[None]) for scan in scans]
    errors = [
        np.mean([error_m(f, *at) for f, at in zip(each, route, strict=True)])
        for each in (tracked, alone)
    ]
    assert errors[0] < errors[1]
    assert tracked[-1].shifted_aps == {}
    last = [weaker.update(0.2 * n, scan - 9 * np.eye(8)[1]) for n, scan in enumerate(scans)][-1]
    assert last.shifted_aps == {"AP2": pytest.approx(-9, abs=3)}


def test_the_time_between_scans_decides_how_far_it_can_have_gone(office):
    radio, _, method = office

    def after(gap_s):
        tracker = method.tracker()
        for n, scan in enumerate(radio.scans(3, 3, 30)):
            tracker.update(n / 10 - 2.9, scan)
        return error_m(tracker.update(gap_s, radio.mean_dbm(6, 5)), 6, 5)

    assert after(30) < 1.5 < after(0.1)


def test_a_tracker_that_hears_nothing_soon_says_so(office):
    radio, _, method = office
    tracker = method.tracker()
    tracker.update(0, radio.mean_dbm(3, 3))
    assert [tracker.update(n, np.full(8, np.nan)) is None for n in (1, 2, 3)] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("places", [[(0, 0), (0.001, 0), (0, 0.001), (2900, 2900)], [(5, 5)]])
def test_an_odd_survey_gives_a_small_grid(places):
    method = RadioMap(survey_of({at: [[-40 - n]] for n, at in enumerate(places)}))
    assert len(method.model.grid.cells) <= 6000
    assert np.isfinite(method.locate(np.array([[-41]])).radius_m)
