"""radio-map with no survey, a short one, or a walk."""

from dataclasses import replace

import numpy as np
import pytest

from qaknn.core import templates
from qaknn.core.assembly import Snapshot, area_of
from qaknn.core.capture import AlongPath, Capture
from qaknn.live.expected_error import expected_error
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.expected_error import expected_error_m
from qaknn.methods.radio_map.method import RadioMap
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.methods.rooms import errors_m, room, spots, tracked, walk
from tests.methods.simulated import SITES, Simulation, share_in_circle

LAYOUT = templates.planned(templates.room((10, 8), (6, 5), 8))


@pytest.fixture
def office(office):
    radio, survey, _ = office
    return radio, replace(survey, area=area_of(LAYOUT))


def scored(method, radio, shift_db=0):
    """The mean error, and the share of fixes that hold the truth in their circle."""
    found = [method.locate(radio.scans(x, y, 10) + shift_db) for x, y in spots(60)]
    errors = errors_m(found, spots(60))
    return errors.mean(), np.mean(errors <= [each.radius_m for each in found])


def test_no_survey_locates_whatever_the_level_of_the_radios(office, monkeypatch):
    radio, survey = office
    method = RadioMap(survey.with_stays([]))
    error_m, in_circle = scored(method, radio)
    assert error_m < 0.6 * np.hypot(*(spots(60) - (5, 4)).T).mean()
    assert in_circle > 0.8
    assert scored(method, radio, shift_db=-8)[0] < 1.15 * error_m
    monkeypatch.setattr(settings, "SLIGHT_TREND_ERROR_SHARE", np.inf)
    assert scored(RadioMap(survey.with_stays([])), radio)[0] > 1.1 * error_m


def test_no_survey_tracks_honestly_and_blames_no_ap(office):
    radio, survey = office
    times, route, scans = walk(radio, 60, 0.3)
    found = tracked(RadioMap(survey.with_stays([])), times, scans)
    assert np.mean(errors_m(found, route) <= [each.radius_m for each in found]) > 0.8
    assert {(each.status, each.findings, each.dead_aps) for each in found} == {("ok", (), ())}


@pytest.mark.parametrize("outline", [{}, {"room": {"width_m": 3, "depth_m": 3}}])
def test_with_no_survey_a_wsta_beside_an_ap_matches(outline):
    aps = {"A": {"x": 0, "y": 0}, "B": {"x": 3, "y": 0}, "C": {"x": 1.5, "y": 3}}
    method = RadioMap(Snapshot(templates.planned({"aps": aps, **outline})).survey)
    found = method.locate(np.tile([-38.0, -60, -72], (10, 1)))
    assert found.status == "ok"
    assert np.hypot(found.x, found.y) < 1


def test_with_no_survey_uneven_aps_match_and_random_levels_do_not(office):
    radio, survey = office
    method = RadioMap(survey.with_stays([]))
    uneven_db = np.array([7, -7, -6, 6, -5, 5, 7, -7])
    honest = [method.locate(radio.scans(x, y, 10) + uneven_db) for x, y in spots(40)]
    assert np.mean([found.status == "ok" for found in honest]) > 0.9
    random_dbm = np.random.default_rng(0).uniform(-90, -30, (40, 1, 8))
    assert np.mean([method.locate(window).status == "no-match" for window in random_dbm]) > 0.6


@pytest.mark.parametrize("site", ["20 by 15 m, 6 APs", "20 by 15 m, 12 APs", "House, 6 APs"])
def test_with_no_survey_the_circle_widens_for_aps_that_are_not_alike(site):
    shares = []
    for seed in range(8):
        simulation = Simulation(SITES[site], seed)
        method = RadioMap(simulation.no_survey)
        places = simulation.spots(25)
        found = [method.locate(simulation.radio.scans(x, y, 10)) for x, y in places]
        assert np.mean([each.status == "ok" for each in found]) > 0.9
        shares.append(share_in_circle(found, places))
    assert np.mean(shares) > 0.8
    assert min(shares) > 0.65


@pytest.mark.parametrize("step_s", [0.15, 2.1])
def test_with_no_survey_rest_makes_it_no_surer_than_one_scan(office, step_s):
    radio, survey = office
    method = RadioMap(survey.with_stays([]))
    ratios = []
    for x, y in spots(6):
        scans = np.tile(radio.mean_dbm(x, y), (100, 1))
        last = tracked(method, step_s * np.arange(100), scans)[-1]
        ratios.append(last.radius_m / method.locate(scans[:1]).radius_m)
    assert 0.97 < np.median(ratios) < 1.3


def test_a_short_surveys_own_errors_are_not_taken_for_changes(monkeypatch):
    walks = []
    for seed in range(10):
        radio, survey, _ = room(grid=(2, 2), exponent=None, seed=seed)
        times, _, scans = walk(radio, 180, 2.1)
        walks.append((RadioMap(replace(survey, area=area_of(LAYOUT))), times, scans))

    def false_alarms():
        return sum(any(fix.findings for fix in tracked(*each)) for each in walks)

    assert false_alarms() == 0
    monkeypatch.setattr(settings, "PLACES_IN_A_WALK", 0)
    assert false_alarms() >= 2


def test_the_first_captures_leave_the_rest_of_the_room_in_reach(office):
    radio, survey = office
    unsurveyed_m = scored(RadioMap(survey.with_stays([])), radio)[0]
    for count in (1, 2, 4):  # all in one corner
        error_m, in_circle = scored(RadioMap(survey.with_stays(survey.stays[:count])), radio)
        assert error_m < 1.2 * unsurveyed_m
        assert in_circle > 0.75


def test_an_ap_that_the_first_capture_did_not_hear_is_still_used(office):
    _, survey = office
    deaf = replace(survey.stays[0], rssi_dbm=survey.stays[0].rssi_dbm + ([0] * 7 + [np.nan]))
    assert RadioMap(survey.with_stays([deaf])).surveyed.all()


def test_no_survey_tells_the_floor():
    aps = {
        f"AP{floor}{corner}": {"x": x, "y": y, "floor": floor}
        for floor in (0, 1)
        for corner, (x, y) in enumerate([(0, 0), (8, 0), (4, 6)])
    }
    method = RadioMap(Snapshot(templates.planned({"aps": aps})).survey)
    upstairs = np.array([[-70.0, -71, -69, -55, -56, -52]])
    assert method.locate(upstairs).floor == 1
    assert method.locate(np.roll(upstairs, 3)).floor == 0


def test_a_walk_is_a_survey_with_no_rps(office):
    radio, survey = office
    times, route, scans = walk(radio, 120, 0.3)
    layout = LAYOUT.model_copy(update={"rps": {}})
    columns = tuple(layout.columns.values())
    walked = Snapshot(layout, [Capture(AlongPath("w", route), "", columns, scans, times)]).survey
    method = RadioMap(walked)
    assert not len(method.model.grid.places)
    error_m, in_circle = scored(method, radio)
    assert error_m < 1.15 * scored(RadioMap(survey), radio)[0]
    assert in_circle > 0.8


@pytest.mark.parametrize("every", [1, 4])
def test_the_expected_error_is_near_the_true_one(office, every):
    radio, survey = office
    method = RadioMap(survey.with_stays(survey.stays[::every]))
    assert expected_error_m(method.model) == pytest.approx(scored(method, radio)[0], rel=0.3)


def test_the_expected_error_of_a_new_site_says_what_a_survey_would_gain(tmp_path):
    site = Site.create(tmp_path / "s", templates.room((5, 4), (4, 4), 6))
    ahead = expected_error(Locator(site), scan_s=2.1)
    assert ahead.surveyed_error_m < 0.8 * ahead.error_m
    assert 16 * 21 < ahead.seconds_left < 16 * 30
    assert ahead.sentence.startswith("With no survey, expect a mean error of about")
    assert "16 remaining RPs takes about 8 minutes" in ahead.sentence


def test_with_no_survey_an_aps_own_level_does_not_add_up_to_certainty(office):
    radio, survey = office
    times, route, scans = walk(radio, 60, 0.3)
    uneven_db = np.array([5, -5, -4, 4, -3, 3, 5, -5])
    found = tracked(RadioMap(survey.with_stays([])), times, scans + uneven_db)
    assert np.mean(errors_m(found, route) <= [each.radius_m for each in found]) > 0.75


def test_a_site_of_named_zones_has_no_expected_error(tmp_path):
    table = {"zone": ["hall", "study"], "A": [-40, -70], "B": [-70, -40]}
    assert expected_error(Locator(import_survey(tmp_path / "s", table).site)) is None
