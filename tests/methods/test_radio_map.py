from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import qaknn
from qaknn.core import templates
from qaknn.core.scan import Scans
from qaknn.evaluation import trials
from qaknn.evaluation.forecast import Simulation
from qaknn.evaluation.scores import score
from qaknn.methods.probability import StudentT
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.gaussian_process import Fields
from qaknn.methods.radio_map.method import RadioMap
from qaknn.simulation.radio import Propagation
from qaknn.store.transfers import import_survey
from tests.helpers import dataset, survey_of
from tests.methods.rooms import error_m, errors_m, room, spots


def test_between_rps_it_beats_qa_knn_and_its_radius_is_honest():
    layout = templates.planned(templates.room((7, 7)))
    asked = list(Simulation(layout, Propagation.realistic, 40, 8).trials())
    ours, knn = score("radio-map", asked), score("quartile-centroid", asked)
    assert ours.errors_m.mean() < 0.85 * knn.errors_m.mean()
    assert 0.85 <= ours.summary()["inside_radius"] <= 0.97
    assert np.mean([estimate.status != "ok" for estimate in ours.estimates]) <= 0.05


def test_the_papers_own_data(ferreira):
    survey = ferreira.survey()
    assert score("radio-map", trials.between_rps(survey)).errors_m.mean() <= 0.53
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
    assert np.mean([found.status == "ok" and not found.findings for found in shuffled]) < 0.15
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


@pytest.mark.parametrize("places", [[(0, 0), (0.001, 0), (0, 0.001), (2900, 2900)], [(5, 5)]])
def test_an_odd_survey_gives_a_small_grid(places):
    method = RadioMap(survey_of({at: [[-40 - n]] for n, at in enumerate(places)}))
    assert len(method.model.grid.cells) <= 6000
    assert np.isfinite(method.locate(np.array([[-41]])).radius_m)


def located(method, radio, places, scans=10):
    return [method.locate(radio.scans(x, y, scans)) for x, y in places]


def test_places_surveyed_twice_a_few_centimetres_apart_change_nothing(office):
    radio, survey, method = office
    twins = [
        replace(stay, place=replace(stay.place, x=stay.place.x + dx), rssi_dbm=rows)
        for stay in survey.stays
        for dx, rows in zip((0, 0.02, 0.04), np.split(stay.rssi_dbm, 3), strict=True)
    ]
    twice = RadioMap(survey.with_stays(twins))
    for window in [radio.scans(x, y, 10) for x, y in spots(10)]:
        usual = method.locate(window)
        found = twice.locate(window)
        assert (found.status, found.radius_m) == ("ok", pytest.approx(usual.radius_m, rel=0.3))


def test_a_wsta_well_outside_the_room_matches_nowhere(office, monkeypatch):
    radio, _, method = office
    outside = [(18, y) for y in np.linspace(0, 8, 20)]
    assert np.mean([f.status == "no-match" for f in located(method, radio, outside)]) > 0.8
    monkeypatch.setattr(settings, "OUTSIDE_CHANCE", 1e-30)
    assert np.mean([f.status == "no-match" for f in located(method, radio, outside)]) < 0.6


def test_beyond_the_survey_a_fix_is_flagged_or_its_circle_reaches_the_truth(office, monkeypatch):
    radio, survey, _ = office
    half = survey.with_stays([stay for stay in survey.stays if stay.place.x < 5])
    beyond = [(x, y) for x, y in spots(150) if x > 8]

    def sure_and_wrong():
        found = located(RadioMap(half), radio, beyond)
        is_out = errors_m(found, beyond) > [each.radius_m for each in found]
        return np.mean(is_out & [each.status == "ok" for each in found])

    assert sure_and_wrong() < 0.1
    monkeypatch.setattr(settings, "OUTSIDE_CHANCE", 1e-30)
    assert sure_and_wrong() > 0.15


def test_a_fix_lies_on_its_own_floor():
    """Two floors that read alike, one of them in two wings. The middle of it all is outdoors."""
    wings = {(x, y, 0): [[-50, -60]] for x in (0, 2, 40, 42) for y in (0, 2)}
    tower = {(x, y, 1): [[-50, -60]] for x in (20, 22) for y in (30, 32)}
    found = RadioMap(survey_of(wings | tower)).locate(np.array([[-50, -60]]))
    assert found.floor == 0
    assert min(error_m(found, x, y) for x, y, _ in wings) < 5.5


def test_the_covariance_is_long_where_the_doubt_is():
    """Two APs at the ends of a hall tell x far better than y."""
    xyz = np.array([[-30, 3, 1], [36, 3, 1]])
    scans = {(x, y): [[-40 - 4 * x, -64 + 4 * x]] for x in range(7) for y in range(7)}
    found = RadioMap(survey_of(scans, ap_xyz=xyz)).locate(np.array([[-52, -52]] * 10))
    (xx, xy), (_, yy) = found.covariance_m2
    assert (yy > 3 * xx, abs(xy) < xx) == (True, True)
    assert found.belief.weights @ found.belief.xy == pytest.approx([3, 3], abs=0.2)


def test_two_swapped_aps_are_allowed_for_in_one_window(office, monkeypatch):
    radio, _, method = office
    windows = [radio.scans(x, y, 10)[:, [4, 1, 2, 3, 0, 5, 6, 7]] for x, y in spots(100)]
    with_it = errors_m(list(map(method.locate, windows)), spots(100)).mean()
    monkeypatch.setattr(settings, "SWAP_CHANCE", 0)
    assert with_it < 0.9 * errors_m(list(map(method.locate, windows)), spots(100)).mean()


def test_an_ap_with_no_readings_borrows_its_trend_from_the_others(office):
    radio, survey, _ = office
    listened = np.arange(8) > 0
    stays = [
        replace(stay, listened=listened, rssi_dbm=np.where(listened, stay.rssi_dbm, np.nan))
        for stay in survey.stays
    ]
    model = RadioMap(survey.with_stays(stays)).model
    true_dbm = [radio.mean_dbm(x, y)[0] for x, y in model.grid.inside_xy]
    assert np.sqrt(np.mean((model.map.level_dbm[0, model.grid.inside] - true_dbm) ** 2)) < 4.5


def test_an_offset_of_a_whole_visit_is_kept_out_of_the_map(office, monkeypatch):
    _, survey, method = office
    rng = np.random.default_rng(3)
    stays = [replace(stay, rssi_dbm=stay.rssi_dbm + rng.normal(0, 5)) for stay in survey.stays]

    def distortion_db():
        moved_db = (
            RadioMap(survey.with_stays(stays)).model.map.level_dbm - method.model.map.level_dbm
        )
        return moved_db[:, : len(method.model.grid.cells)].std()

    with_it = distortion_db()
    monkeypatch.setattr(Fields, "remove_common_offsets", lambda self: None)
    assert with_it < 0.9 * distortion_db()


def test_two_networks_of_one_router_do_not_shrink_the_circle(office):
    radio, survey, method = office
    twice = replace(
        survey,
        aps=(*survey.aps, *(f"{ap} guest" for ap in survey.aps)),
        ap_xyz=np.tile(survey.ap_xyz, (2, 1)),
        stays=[
            replace(s, rssi_dbm=np.tile(s.rssi_dbm, 2), listened=np.tile(s.listened, 2))
            for s in survey.stays
        ],
    )
    doubled = RadioMap(twice)
    windows = [radio.scans(x, y, 10) for x, y in spots(15)]
    ratios = [doubled.locate(np.tile(w, 2)).radius_m / method.locate(w).radius_m for w in windows]
    assert np.mean(ratios) > 0.87


def test_visits_that_disagree_widen_the_circle_enough(office):
    """Each day has its own levels, which two visits to each RP reveal."""
    radio, survey, _ = office
    rng = np.random.default_rng(4)
    stays = [
        replace(stay, rssi_dbm=np.repeat(stay.rssi_dbm[:1], 5, axis=0) + rng.normal(0, 5, 8))
        for stay in survey.stays * 2
    ]
    method = RadioMap(survey.with_stays(stays))
    found = [method.locate(radio.scans(x, y, 10) + rng.normal(0, 5, 8)) for x, y in spots(60)]
    assert np.mean(errors_m(found, spots(60)) <= [fix.radius_m for fix in found]) > 0.85


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """A sparse site of measured data, and some scans of another day with their true places."""
    folder = dataset("nycu_robot")
    sites = tmp_path_factory.mktemp("robot")
    survey = import_survey(sites / "a", folder / "survey.csv").site.survey()
    tests = import_survey(sites / "b", folder / "test.csv").site.survey()
    stays = tests.stays[::3]
    windows = [Scans(tests.aps, s.rssi_dbm, s.rssi_dbm[:, 0]).columns(survey.aps) for s in stays]
    return RadioMap(survey), windows, [(stay.place.x, stay.place.y) for stay in stays]


def test_in_a_sparse_site_tempering_keeps_the_circle_honest(robot, monkeypatch):
    method, windows, truth = robot

    def inside():
        found = list(map(method.locate, windows))
        return np.mean(errors_m(found, truth) <= [fix.radius_m for fix in found])

    assert inside() > 0.9
    monkeypatch.setattr(settings, "APS_PER_TEMPERING", 1e9)
    assert inside() < 0.85


def test_in_a_sparse_site_the_second_opinion_cuts_the_error(robot, monkeypatch):
    method, windows, truth = robot
    with_it = errors_m(list(map(method.locate, windows)), truth).mean()
    monkeypatch.setattr(settings, "NEIGHBOURS_WEIGHT", 0)
    assert with_it < 0.98 * errors_m(list(map(method.locate, windows)), truth).mean()


@pytest.mark.parametrize("along", [(1, 0), (0, 1), (1, -1)])
def test_the_covariance_of_a_fix_is_long_where_the_levels_do_not_change(tmp_path, along):
    """The levels change only across one direction, so they cannot tell how far along it is."""
    rows = ["point,x,y,A,B,C"]
    for x, y in np.ndindex(7, 7):
        across_db = 6 * (along[1] * (x - 3) - along[0] * (y - 3))
        rows.append(f"P{x}{y},{x},{y},{-60 + across_db},{-60 - across_db},-50")
    (tmp_path / "survey.csv").write_text("\n".join(rows))
    import_survey(tmp_path / "site", tmp_path / "survey.csv")
    fix = qaknn.Locator(tmp_path / "site").locate({"A": -60, "B": -60, "C": -50})
    variances_m2, axes = np.linalg.eigh(fix.covariance_m2)
    assert variances_m2[1] > 4 * variances_m2[0]
    assert abs(axes[:, 1] @ along) == pytest.approx(np.hypot(*along), rel=0.02)


@pytest.mark.parametrize("nu", [1, 9, 10, 11, 31])
def test_students_t_is_scipys_at_any_degrees_of_freedom(nu):
    residuals = np.linspace(-30, 30, 61)
    density = StudentT(np.array(1 / 4), nu, floor=0).density(residuals)
    assert density == pytest.approx(stats.t.pdf(residuals, nu, scale=2), rel=1e-9, abs=0)
