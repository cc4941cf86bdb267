"""The tracker and the smoother, in simulated rooms."""

import numpy as np
import pytest

from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.method import RadioMap
from qaknn.methods.radio_map.tracking import Evidence, GridFilter
from tests.helpers import survey_of
from tests.methods.rooms import error_m, errors_m, room, spots, tracked, walk
from tests.methods.simulated import SITES, Simulation


@pytest.fixture
def stroll(office):
    return walk(office[0], seconds=60, step_s=0.3)


def test_a_walk_is_tracked_better_than_located_and_smoothed_better_still(office, stroll):
    method = office[2]
    times, route, scans = stroll
    alone = errors_m([method.locate(scan[None]) for scan in scans], route)
    live = tracked(method, times, scans)
    smoothed = list(method.smooth(times, scans))
    assert errors_m(smoothed, route).mean() < 0.9 * errors_m(live, route).mean()
    assert errors_m(live, route).mean() < 0.9 * alone.mean()
    for estimates in (live, smoothed):
        assert np.mean(errors_m(estimates, route) <= [e.radius_m for e in estimates]) > 0.8
        assert {(e.status, e.findings) for e in estimates} == {("ok", ())}


def test_a_long_walk_is_smoothed_in_batches_to_the_same_fixes(office, stroll, monkeypatch):
    times, _, scans = stroll
    whole = [(estimate.x, estimate.y) for estimate in office[2].smooth(times, scans)]
    monkeypatch.setattr("qaknn.methods.radio_map.method._SMOOTHING_BATCH", 60)
    assert errors_m(list(office[2].smooth(times, scans)), whole).max() < 0.2


@pytest.mark.parametrize("without", [{"SPEED_M_PER_S": 1e-3}, {"MOST_PACE": 1}])
def test_the_velocity_and_the_pace_each_cut_a_walkers_lag(office, monkeypatch, without):
    radio, _, method = office
    times, route, scans = walk(radio, seconds=40, step_s=0.15, speed_m_per_s=1)
    with_it = errors_m(tracked(method, times, scans), route).mean()
    for name, value in without.items():
        monkeypatch.setattr(settings, name, value)
    assert with_it < 0.95 * errors_m(tracked(method, times, scans), route).mean()


@pytest.mark.parametrize("step_s", [0.3, 2.1])
def test_at_rest_the_circle_does_not_shrink_as_scans_repeat_one_error(step_s):
    radio, _, method = room((20, 15))
    ratios = []
    for x, y in 2 * spots(8):
        scans = radio.scans(x, y, 60)
        last = tracked(method, step_s * np.arange(60), scans)[-1]
        ratios.append(last.radius_m / method.locate(scans).radius_m)
    assert 0.9 < np.median(ratios) < 1.4


def test_at_rest_the_smoother_does_not_count_one_error_from_both_sides():
    radio, _, method = room((20, 15))
    times = 0.3 * np.arange(60)
    ratios = []
    for x, y in 2 * spots(8):
        scans = radio.scans(x, y, 60)
        smoothed = list(method.smooth(times, scans))[30]
        ratios.append(smoothed.radius_m / tracked(method, times, scans)[30].radius_m)
    assert np.median(ratios) > 0.82  # it is 0.9, and 0.72 if they are counted twice


def sure_of(grid, spot):
    """A filter whose belief is all on that spot."""
    grid_filter = GridFilter(grid)
    grid_filter.update(Evidence(np.where(np.arange(len(grid.prior)) == spot, 0, -50.0)))
    return grid_filter


def test_each_prediction_spreads_the_belief_and_an_update_draws_it_in(office):
    grid = office[2].model.grid
    apart_m2 = ((grid.inside_xy - (5, 4)) ** 2).sum(axis=1)
    grid_filter = sure_of(grid, apart_m2.argmin())
    spreads_m2 = []
    for _ in range(3):
        grid_filter.predict(1.0)
        spreads_m2.append(grid_filter.belief @ apart_m2)
    assert np.diff(spreads_m2).min() > 0.3
    grid_filter.update(Evidence(-apart_m2))
    assert grid_filter.belief @ apart_m2 < spreads_m2[-1] / 2


def test_a_wsta_may_take_the_stairs_to_the_spot_above():
    places = [(x, y, floor) for x in range(0, 21, 4) for y in range(0, 21, 4) for floor in (0, 1)]
    grid = RadioMap(survey_of({place: [[-50]] for place in places})).model.grid
    apart_m = np.linalg.norm(grid.inside_xy - (10, 10), axis=1)
    is_upstairs = grid.floor[grid.inside] == 1
    grid_filter = sure_of(grid, np.where(is_upstairs, np.inf, apart_m).argmin())
    grid_filter.predict(2.0)
    assert grid_filter.belief[is_upstairs & (apart_m < 3)].sum() == pytest.approx(0.05, abs=0.01)


def test_at_rest_on_an_rp_it_is_exact(office):
    radio, survey, method = office
    place = survey.places[8]
    last = tracked(method, 0.15 * np.arange(60), radio.scans(place.x, place.y, 60))[-1]
    assert error_m(last, place.x, place.y) < 0.02


def test_the_time_between_scans_decides_how_far_it_can_have_gone(office):
    radio, _, method = office
    scans = [*radio.scans(3, 3, 30), radio.mean_dbm(6, 5)]

    def after(gap_s):
        return tracked(method, [*np.arange(-29, 1) / 10, gap_s], scans)[-1]

    assert error_m(after(0.1), 6, 5) > 1.5
    alone = method.locate(scans[-1][None])
    assert error_m(after(10), alone.x, alone.y) < 0.05


def test_a_tracker_that_hears_nothing_soon_says_so(office):
    radio, _, method = office
    estimates = tracked(method, range(4), [radio.mean_dbm(3, 3), *np.full((3, 8), np.nan)])
    assert [estimate is None for estimate in estimates] == [False, False, False, True]


def test_a_wsta_that_leaves_matches_nowhere_and_blames_no_ap(office):
    radio, _, method = office
    scans = np.concatenate([radio.scans(x, 4, 1) for x in [*np.linspace(5, 22, 20), *[22] * 10]])
    estimates = tracked(method, 2.1 * np.arange(30), scans)
    assert (estimates[0].status, estimates[-1].status) == ("ok", "no-match")
    assert estimates[-1].findings == ()


def test_swapped_aps_are_named_allowed_for_and_forgiven(office, stroll):
    method = office[2]
    times, route, scans = stroll
    swapped = scans[:, [0, 5, 2, 3, 4, 1, 6, 7]]
    estimates = tracked(method, [*times, *times + 60], [*swapped, *scans[::-1]])
    late = slice(len(times) // 2, len(times))
    assert {(f.kind, f.aps) for e in estimates[late] for f in e.findings} == {
        ("swapped", ("AP2", "AP6"))
    }
    healthy_m = errors_m(tracked(method, times, scans)[late], route[late]).mean()
    assert errors_m(estimates[late], route[late]).mean() < 1.1 * healthy_m
    assert estimates[-1].findings == ()


def test_a_shift_that_begins_after_a_healthy_minute_is_named(office, stroll):
    times, _, scans = stroll
    weaker = scans[::-1] - 10 * np.eye(8)[1]
    last = tracked(office[2], [*times, *times + 60], [*scans, *weaker])[-1]
    assert last.shifted_aps == {"AP2": pytest.approx(-10, abs=2.5)}


def test_a_moved_ap_is_named_with_its_new_place(office):
    radio, _, method = room(moved_after_survey=(0, (8, 6)))
    times, _, scans = walk(radio, seconds=60, step_s=0.3)
    (finding,) = tracked(method, times, scans)[-1].findings
    assert (finding.kind, finding.aps) == ("moved", ("AP1",))
    assert error_m(finding, 8, 6) < 2.5


def named_after_a_move(site, ap, seed, step_s):
    simulation = Simulation(SITES[site], seed)
    scans = simulation.with_ap_moved(ap, simulation.route(step_s))
    last = tracked(simulation.surveyed(), step_s * np.arange(len(scans)), scans)[-1]
    return [(finding.kind, finding.aps) for finding in last.findings]


def test_with_slow_scans_at_least_14_of_64_moves_are_named_in_a_minute():
    found = [named_after_a_move("20 by 15 m, 6 APs", 0, seed, 2.1) for seed in range(64)]
    assert found.count([("moved", ("AP1",))]) >= 14


def test_an_ap_that_was_moved_upstairs_is_named_from_downstairs():
    found = [named_after_a_move("House, 6 APs", 3, seed, 1.0) for seed in range(8)]
    assert found.count([("moved", ("AP4",))]) >= 3


def test_a_wstas_own_offset_is_learned_and_used_from_the_start(office, stroll):
    method = office[2]
    times, _, scans = stroll
    last = tracked(method, times, scans - 8)[-1]
    assert (last.offset_db, last.findings) == (pytest.approx(-8, abs=2), ())
    remembering = method.tracker(offset_db=-8).update(0, scans[0] - 8)
    usual = method.tracker().update(0, scans[0])
    assert error_m(remembering, usual.x, usual.y) < 1e-3
