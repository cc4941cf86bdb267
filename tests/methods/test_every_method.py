from dataclasses import replace

import numpy as np
import pytest

from qaknn.methods import METHODS, method_class
from qaknn.methods.knn import BestQuartile
from qaknn.methods.radio_map.likelihood import WindowSummary
from qaknn.methods.radio_map.neighbours import log_nearness
from tests.helpers import survey_of


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_ragged_surveys_and_windows_give_a_position_on_a_surveyed_floor(method, seed):
    rng = np.random.default_rng(seed)

    def scans(count):
        levels = rng.integers(-95, -30, (count, 6)).astype(float)
        lost = (rng.random(levels.shape) < 0.3) | (rng.random(6) < 0.3)
        levels[lost & (np.arange(6) > 2)] = levels[:, 5] = np.nan
        return levels

    places = [(*rng.uniform(0, 9, 2), int(rng.integers(2))) for _ in range(1 + 3 * seed)]
    aps = [(0, 0, 2), (9, 0, 2), (0, 9, 2), (np.nan,) * 3, (9, 9, 2), (4, 4, 2)]
    survey = survey_of({place: scans(rng.integers(1, 35)) for place in places}, ap_xyz=aps)
    fitted = method_class(method)(survey)
    one_ap = np.array([[-50] + [np.nan] * 5])
    for window in (scans(1), scans(10), scans(200), one_ap, np.full((3, 6), -1.0)):
        found = fitted.locate(window)
        assert np.isfinite([found.x, found.y]).all()
        assert found.floor in {place[2] for place in places}
    assert fitted.locate(np.array([[np.nan] * 5 + [-50]])) is None


def test_the_best_quartile_is_the_one_that_parts_the_rps():
    low, high = [-70] * 4 + [-50] * 6, [-50] * 6 + [-30] * 4
    plain = np.full((10, 2), -50)
    fitted = BestQuartile(survey_of({(0, 0): plain, (1, 0): np.transpose([low, high])}))
    assert fitted.chosen.tolist() == [0, 5]


APS = np.array([(0, 0), (10, 0), (0, 8), (10, 8), (5, -1), (5, 9), (-1, 4), (11, 4)], float)
RPS = [(x, y) for x in (1, 3, 5, 7, 9) for y in (1, 3, 5, 7)]


def scans_at(spot, rng, aps=APS):
    distances_m = np.hypot(np.linalg.norm(aps - spot[:2], axis=1), 1)
    return -40 - 25 * np.log10(distances_m) + rng.normal(0, 1, (20, len(aps)))


def surveyed(places, listened_at, rng, aps=APS):
    xyz = np.column_stack([aps, np.full(len(aps), np.nan)])
    survey = survey_of({place: scans_at(place, rng, aps) for place in places}, ap_xyz=xyz)
    stays = []
    for stay in survey.stays:
        listened = listened_at(stay.place)
        rssi_dbm = np.where(listened, stay.rssi_dbm, np.nan)
        stays.append(replace(stay, rssi_dbm=rssi_dbm, listened=listened))
    return survey.with_stays(stays)


def half_the_aps_came_late(rng):
    return surveyed(RPS, lambda place: (np.arange(8) < 4) | (place.x > 6), rng)


def error_m(found, spot):
    return np.hypot(found.x - spot[0], found.y - spot[1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
def test_rps_surveyed_before_an_ap_came_are_still_found(method):
    rng = np.random.default_rng(0)
    fitted = method_class(method)(half_the_aps_came_late(rng), 1)
    for spots in (RPS[:12], RPS[12:]):
        assert np.mean([error_m(fitted.locate(scans_at(at, rng)), at) for at in spots]) < 0.5


# The other two count a silent AP against a place, so half of the APs are not enough for them.
@pytest.mark.parametrize("method", [m for m in METHODS if m not in ("pca", "powed-sorensen")])
def test_a_late_ap_is_used_where_it_was_listened_for(method):
    rng = np.random.default_rng(0)
    fitted = method_class(method)(half_the_aps_came_late(rng), 1)
    late_only = np.where(np.arange(8) < 4, np.nan, 0)
    errors_m = [error_m(fitted.locate(scans_at(at, rng) + late_only), at) for at in RPS[12:]]
    assert np.mean(errors_m) < 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("apart", ["wings", "floors"])
def test_parts_surveyed_with_different_aps_are_told_apart(method, apart):
    rng = np.random.default_rng(0)
    shift_m, floor = (30, 0) if apart == "wings" else (0, 1)
    aps = np.concatenate([APS[:4], APS[:4] + np.array([shift_m, 0])])
    places = [(x, y, 0) for x, y in RPS] + [(x + shift_m, y, floor) for x, y in RPS]

    def own_aps(x, floor):
        return (np.arange(8) >= 4) == (x > 20 or floor == 1)

    survey = surveyed(places, lambda place: own_aps(place.x, place.floor), rng, aps)
    fitted = method_class(method)(survey, 1)
    errors_m = []
    for at in places:
        found = fitted.locate(np.where(own_aps(at[0], at[2]), scans_at(at, rng, aps), np.nan))
        assert (found.floor, found.status, found.dead_aps) == (at[2], "ok", ())
        errors_m.append(error_m(found, at))
    # Three components cannot hold two coordinates for each of two parts.
    assert np.mean(errors_m) < (1 if method == "pca" else 0.5)


def test_an_ap_is_called_dead_only_where_it_was_listened_for():
    rng = np.random.default_rng(0)
    survey = half_the_aps_came_late(rng)
    fitted = method_class("radio-map")(survey)
    last_is_silent = np.where(np.arange(8) == 7, np.nan, 0)
    assert survey.sparsity == 0
    assert fitted.locate(scans_at((9, 3), rng) + last_is_silent).dead_aps == ("ap7",)
    assert fitted.locate(scans_at((1, 3), rng) + last_is_silent).dead_aps == ()


def test_the_nearest_neighbours_compare_only_what_was_listened_for():
    rng = np.random.default_rng(0)
    model = method_class("radio-map")(half_the_aps_came_late(rng)).model
    for at in RPS:
        summary = WindowSummary.of(scans_at(at, rng), np.ones((20, 8), bool))
        nearness = log_nearness(model.references, model.grid, summary, [])
        assert np.linalg.norm(model.grid.xy[nearness.argmax()] - at) < 0.5
