"""Rooms from the zones of receivers, with and without captures and positions."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from qaknn.core.errors import SiteError
from qaknn.core.reading import Reading
from qaknn.core.scan import Scan
from qaknn.core.survey import ZoneCapture
from qaknn.live.findings import Observer
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.store.site import Site
from qaknn.tracking.model import Model
from qaknn.tracking.readings import gathered

HOUSE = {"cooker": {"zone": "kitchen"}, "sofa": {"zone": "living"}, "landing": {"zone": "hall"}}
PLACED = {
    "cooker": {"zone": "kitchen", "x": 0, "y": 0},
    "sofa": {"zone": "living", "x": 8, "y": 0},
    "landing": {"zone": "hall", "x": 4, "y": 7},
}
KITCHEN = {"cooker": -60, "sofa": -80, "landing": -88}
LIVING = {"cooker": -84, "sofa": -62, "landing": -78}
HALL = {"cooker": -88, "sofa": -80, "landing": -58}
PORCH = {"cooker": -74, "sofa": -92, "landing": -77}


def make_site(folder, receivers, **layout):
    aps = {name: {"receiver": name, **entry} for name, entry in receivers.items()}
    site = Site.create(folder / "site")
    site.edit({"aps": aps, **layout})
    return site


def readings(*stays, every_s=0.5, offset_db=0.0, noise_db=3.0):
    """Each stay is levels and seconds. The receivers report in turn."""
    rng = np.random.default_rng(0)
    start = 0.0
    for levels, seconds in stays:
        for time in np.arange(start, start + seconds, every_s):
            for turn, (receiver, dbm) in enumerate(levels.items()):
                heard_dbm = dbm + offset_db + rng.normal(0, noise_db)
                yield Reading(time + every_s * turn / len(levels), receiver, "keys", heard_dbm)
        start += seconds


def track(model, *stays, tracker=None, **options):
    tracker = tracker or model.tracker()
    return [tracker.update(scan) for scan in gathered(readings(*stays, **options), model.layout)]


def visited(fixes):
    return [
        fix.zone
        for before, fix in pairwise([None, *fixes])
        if not before or before.zone != fix.zone
    ]


def captured(site, *captures):
    """Each is a zone, and then stays."""
    snapshot = site.snapshot()
    aps = snapshot.survey.aps
    zone_captures = []
    for zone, *stays in captures:
        scans = list(gathered(readings(*stays), snapshot.layout))
        rssi_dbm = np.array([[scan.rssi_dbm.get(ap, np.nan) for ap in aps] for scan in scans])
        times = np.array([scan.time for scan in scans])
        zone_captures.append(ZoneCapture(zone, rssi_dbm, np.ones(len(aps), bool), times))
    return Model("", None, aps, snapshot, replace(snapshot.survey, zone_captures=zone_captures))


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path, HOUSE)


@pytest.mark.parametrize("every_s", [0.5, 3, 5])
@pytest.mark.parametrize("offset_db", [-15, 15])
def test_the_zones_of_receivers_are_enough(site, every_s, offset_db):
    stays = (KITCHEN, 60), (LIVING, 60), (HALL, 60)
    fixes = track(Locator(site), *stays, every_s=every_s, offset_db=offset_db)
    assert visited(fixes) == ["kitchen", "living", "hall"]
    assert fixes[-1].zone_probability > 0.95
    assert fixes[-1].x is None


def test_a_walk_is_smoothed_and_a_window_is_located(site):
    locator = Locator(site)
    scans = list(gathered(readings((KITCHEN, 20), (HALL, 20)), locator.layout))
    assert visited(list(locator.smooth(scans))) == ["kitchen", "hall"]
    assert locator.locate(LIVING).zone == "living"
    assert locator.locate({}).status == "no-signal"


def test_a_body_in_the_way_changes_nothing_and_a_clear_move_shows_at_once(site):
    shadowed = KITCHEN | {"cooker": -90}
    moved = {"sofa": -45, "landing": -78}
    fixes = track(Locator(site), (KITCHEN, 20), (shadowed, 2), (KITCHEN, 20), (moved, 0.5))
    assert {fix.zone for fix in fixes[:-1]} == {"kitchen"}
    assert fixes[-1].zone == "living"


def test_a_tag_that_lies_between_two_receivers_settles_and_says_that_it_is_unsure(site):
    fixes = track(Locator(site), ({"cooker": -70, "sofa": -70}, 1800), noise_db=5)
    assert len(visited(fixes)) <= 10
    assert np.mean([fix.zone_probability for fix in fixes]) < 0.75


def test_receivers_may_share_a_zone_or_have_none(tmp_path):
    locator = Locator(make_site(tmp_path, HOUSE | {"fridge": {"zone": "kitchen"}, "new": {}}))
    assert locator.locate(LIVING | {"fridge": -50}).zone == "kitchen"
    assert locator.locate(LIVING | {"new": -60}).zone == "living"
    assert locator.locate(PORCH | {"new": -45}).status == "no-match"


def test_receivers_with_no_zone_and_no_position_are_refused(tmp_path):
    with pytest.raises(SiteError, match="Give each the zone"):
        Locator(make_site(tmp_path, {"new": {}}))


def test_captures_stand_in_for_a_receiver_that_is_offline(site):
    model = captured(site, ("kitchen", (KITCHEN, 60)), ("living", (LIVING, 60)))
    others = {"sofa": -80, "landing": -88}

    def zone(listened):
        tracker = model.tracker()
        return [tracker.update(Scan(t, others, None, listened)) for t in range(30)][-1].zone

    assert zone(frozenset(others)) == "kitchen"
    assert zone(frozenset(HOUSE)) == "living"


@pytest.mark.parametrize("offset_db", [-8, 0, 8])
def test_a_capture_adds_a_room_that_has_no_receiver(site, offset_db):
    model = captured(site, ("porch", (PORCH, 30)), ("kitchen", (KITCHEN, 30)))
    stays = (KITCHEN, 60), (PORCH, 60), (HALL, 60)
    assert visited(track(model, *stays, offset_db=offset_db)) == ["kitchen", "porch", "hall"]


def test_a_tag_s_loudness_is_learnt(site):
    stays = {"kitchen": (KITCHEN, 90), "living": (LIVING, 90), "hall": (HALL, 90)}
    model = captured(site, *stays.items())
    offset_db = 0.0
    for _ in range(3):
        tracker = model.tracker(offset_db=offset_db)
        track(model, *stays.values(), tracker=tracker, offset_db=-10)
        offset_db = tracker.offset_db
    assert offset_db == pytest.approx(-10, abs=2)


def test_one_tap_corrects_its_spot_at_once_and_no_other(site):
    armchair = {"cooker": -68, "sofa": -74, "landing": -85}
    before = Locator(site)
    tracker = before.tracker()
    assert track(before, (armchair, 20), tracker=tracker)[-1].zone == "kitchen"
    after = captured(site, ("living", (armchair, 5)))
    assert after.tracker(tracker).current().zone == "living"
    assert visited(track(after, (KITCHEN, 30))) == ["kitchen"]


def test_a_capture_that_strayed_next_door_does_not_claim_that_room(site):
    model = captured(site, ("living", (LIVING, 80), (HALL, 40)))
    assert model.locate(HALL).zone_probabilities["hall"] > 0.95


def test_a_new_receiver_does_not_make_a_tracker_forget_the_others(site):
    before = Locator(site)
    tracker = before.tracker()
    track(before, (KITCHEN, 30), tracker=tracker, every_s=3)  # the last scan has the landing alone
    site.edit({"aps": {"new": {"receiver": "new"}}})
    assert Locator(site).tracker(tracker).current().zone == "kitchen"


def test_a_wsta_s_rooms_are_found_beside_those_of_tags(tmp_path):
    site = make_site(tmp_path, HOUSE)
    site.edit({"aps": {"router": {}, "repeater": {}}})
    near, far = {"router": -40, "repeater": -80}, {"router": -80, "repeater": -40}
    model = captured(site, ("study", (near, 20)), ("attic", (far, 20)))
    assert [model.locate(levels).zone for levels in (near, far, HALL)] == ["study", "attic", "hall"]


@pytest.mark.parametrize(
    "zones", [{}, {"kitchen": {"polygon": [[-2, -2], [3, -2], [3, 3], [-2, 3]]}}]
)
def test_the_dot_lies_in_the_room(tmp_path, zones):
    locator = Locator(make_site(tmp_path, PLACED, zones=zones))
    fixes = track(locator, (KITCHEN, 15), (LIVING, 15), (HALL, 15))
    assert visited(fixes) == ["kitchen", "living", "hall"]
    assert all(locator.zones.at(fix.x, fix.y, fix.floor) == fix.zone for fix in fixes)


def test_the_room_of_a_receiver_with_no_position_has_no_dot(tmp_path):
    locator = Locator(make_site(tmp_path, PLACED | {"car": {"zone": "garage"}}))
    there = (KITCHEN | {"car": -42}, 10)
    fix = track(locator, there)[-1]
    assert (fix.zone, fix.x) == ("garage", None)
    fix = track(locator, there, (LIVING | {"car": -90}, 30))[-1]
    assert fix.zone == locator.zones.at(fix.x, fix.y, fix.floor) == "living"


def test_a_tag_s_loudness_is_remembered_in_a_site_with_no_positions(site):
    observer = Observer(Observations(site), "keys")
    observer.take(site.snapshot(), track(Locator(site), (HALL, 1))[-1], HALL, -6.0)
    assert Observations(site).offset_db(site.snapshot(), "keys") == -6
