"""Positions from the readings of receivers, in a simulated hall."""

import math
from dataclasses import replace

import numpy as np
import pytest

from qaknn.core.reading import Reading
from qaknn.core.scan import Scan
from qaknn.core.survey import Place, Stay
from qaknn.live.expected_error import expected_error
from qaknn.live.findings import Observer
from qaknn.methods import method_class
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.site import Site
from qaknn.tracking.model import Model
from qaknn.tracking.readings import Gatherer, gathered

RECEIVERS = {f"r{x}_{y}": (x, y) for x in (0, 6, 12) for y in (0, 5, 10)}
RPS = [(x, y) for x in range(1, 12, 2) for y in range(1, 10, 2)]
WIFI = {f"ap{n}": xy for n, xy in enumerate([(0, 1), (12, 1), (0, 9), (12, 9)])}


def level_dbm(source, xy):
    return -59 - 20 * math.log10(math.hypot(math.dist(source, xy), 1))


def stroll(time):
    return 6 + 4 * math.cos(time / 10), 5 + 3 * math.sin(time / 10)


def readings(route=stroll, every_s=0.5, offset_db=0, average_s=0, seconds=60, dead=None):
    """The receivers report in turn, and hear nothing below -95 dBm."""
    rng = np.random.default_rng(0)
    for start in np.arange(0, seconds, every_s).tolist():
        for turn, (name, source) in enumerate(RECEIVERS.items()):
            time = start + every_s * turn / len(RECEIVERS)
            times = np.arange(time, time - average_s - 0.1, -0.5)
            levels = [level_dbm(source, route(t)) + offset_db + rng.normal(0, 2) for t in times]
            if np.mean(levels) > -95 and name != dead:
                yield Reading(time, name, "keys", float(np.mean(levels)))


def make_site(folder, wifi=(), **entry):
    aps = {name: {"receiver": name, "x": x, "y": y, **entry} for name, (x, y) in RECEIVERS.items()}
    site = Site.create(folder / "site")
    site.edit({"aps": aps | {name: {"x": x, "y": y} for name, (x, y) in dict(wifi).items()}})
    return site


def surveyed(site, rps=RPS, method="radio-map", is_weak=lambda xy: False):
    rng = np.random.default_rng(1)
    stays = []
    for xy in rps:
        levels = [level_dbm(source, xy) - 8 * is_weak(xy) for source in RECEIVERS.values()]
        scans = levels + rng.normal(0, 2, len(levels)) + rng.normal(0, 2, (10, len(levels)))
        listened = np.ones(len(levels), bool)
        stays.append(Stay(Place(str(xy), *xy), scans, listened, wsta=str(is_weak(xy))))
    snapshot = site.snapshot()
    area = replace(snapshot.survey.area, outlines=())  # as once a floor has RPs
    survey = replace(snapshot.survey, stays=stays, area=area)
    return Model(method, method_class(method)(survey), survey.aps, snapshot, survey)


def track(model, **options):
    return list(map(model.tracker().update, gathered(readings(**options), model.layout)))


def error_m(fixes, route=stroll):
    return np.mean([math.dist((fix.x, fix.y), route(fix.time)) for fix in fixes if fix.time > 6])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("hall"))


@pytest.fixture(scope="module")
def model(site):
    return surveyed(site)


def test_a_receiver_is_asked_once_it_has_long_been_online_without_hearing_the_tag(site):
    gatherer = Gatherer(site.layout)
    asked = {}
    for second in range(30):
        gatherer.offline = {"r6_0"} if second < 15 else set()
        gatherer.add(Reading(second, "r0_0", "keys", -60))
        (scan,) = gatherer.scans(second + 1)
        asked[second] = scan.listened
    assert asked[10] == {"r0_0"}
    assert asked[11] == asked[25] == RECEIVERS.keys() - {"r6_0"}
    assert asked[26] == RECEIVERS.keys()


def test_a_tag_that_nobody_hears_is_forgotten(site):
    gatherer = Gatherer(site.layout)
    for second in range(100):
        gatherer.add(Reading(second, "r0_0", f"tag {second % 50}", -60))
        assert [scan.listened for scan in gatherer.scans(second + 1)] == [{"r0_0"}]
    assert len(gatherer._tags) <= 11


@pytest.mark.parametrize("every_s", [0.5, 3, 5])
@pytest.mark.parametrize("offset_db", [-18, -8, 10])
def test_a_tag_is_placed_whatever_its_loudness_and_the_receivers_pace(model, every_s, offset_db):
    fixes = track(model, every_s=every_s, offset_db=offset_db)
    assert error_m(fixes) < 1.6
    assert {(fix.status, fix.dead_aps, fix.findings) for fix in fixes} == {("ok", (), ())}


def test_the_first_fix_of_a_weak_tag_is_right(model):
    first = track(model, offset_db=-10, seconds=1)[0]
    assert math.dist((first.x, first.y), stroll(0)) < 1.5


@pytest.mark.parametrize("is_surveyed", [True, False])
def test_a_tags_loudness_is_remembered(tmp_path, is_surveyed):
    site = make_site(tmp_path)
    model = surveyed(site) if is_surveyed else Locator(site)
    tracker = model.tracker()
    observer = Observer(Observations(site), "keys")
    for scan in gathered(readings(offset_db=-8, every_s=3), model.layout):
        observer.take(model.snapshot, tracker.update(scan), scan.rssi_dbm, tracker.offset_db)
    observer.save()
    assert Observations(site).offset_db(model.snapshot, "keys") == pytest.approx(-8, abs=1.5)


def test_a_long_mean_is_brought_up_to_date(tmp_path, model):
    told = surveyed(make_site(tmp_path, average_s=15))
    errors_m = [error_m(track(each, every_s=5, average_s=15)) for each in (told, model)]
    assert errors_m[0] < 0.8 * errors_m[1]


def test_a_tag_that_is_put_into_a_pocket_is_found_again(model):
    heard = [r._replace(rssi_dbm=r.rssi_dbm - 14 * (r.time > 30)) for r in readings()]
    fixes = map(model.tracker().update, gathered(heard, model.layout))
    assert error_m([fix for fix in fixes if fix.time > 40]) < 1.2


def test_the_circle_stops_shrinking_at_rest(model):
    fixes = track(model, route=lambda time: (4, 4), every_s=3, seconds=300)
    radii_m = [fix.radius_m for fix in fixes]
    assert np.mean(radii_m[-100:]) > 0.7 * np.mean(radii_m[60:160])


def test_a_receiver_that_falls_silent_is_named(model):
    assert track(model, dead="r6_5")[-1].dead_aps == ("r6_5",)


def test_a_few_captures_in_a_corner_leave_the_rest_of_the_site_on_the_map(site):
    corner = surveyed(site, [(1, 1), (1, 3), (3, 1)])
    assert error_m(track(corner)) < 1.2 * error_m(track(Locator(site)))


def test_captures_with_two_tags_make_one_map(site, model):
    two = surveyed(site, is_weak=lambda xy: xy[0] > 6)
    assert error_m(track(two)) < 1.1 * error_m(track(model))


def test_smoothing_gains_on_sparse_readings(model):
    scans = list(gathered(readings(every_s=3), model.layout))
    assert error_m(model.smooth(scans)) < 0.8 * error_m(track(model, every_s=3))


@pytest.mark.parametrize("method", ["quartile-centroid", "mean-knn", "trilateration"])
def test_other_methods_take_the_same_scans(site, method):
    fixes = track(surveyed(site, method=method), every_s=3)
    assert error_m(fixes) < 2.5


def test_wifi_and_tags_share_a_site(tmp_path, site):
    both = Locator(make_site(tmp_path, WIFI))
    assert track(both, every_s=3) == track(Locator(site), every_s=3)

    heard = {name: level_dbm(source, (3, 3)) + 17 for name, source in WIFI.items()}
    assert both.readings([Scan(0, heard)])[1].sum() == len(WIFI)
    assert both.readings([Scan(0, {"r0_0": -60})])[1].sum() == len(RECEIVERS)
    tracker = both.tracker()
    tracked = [tracker.update(Scan(time, heard)) for time in range(30)][-1]
    for fix in (tracked, both.locate([heard] * 20), *both.smooth([Scan(0, heard)])):
        assert (fix.status, fix.dead_aps) == ("ok", ())
        assert math.dist((fix.x, fix.y), (3, 3)) < 2
    assert expected_error(both)
