import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from qaknn.core.fix import Finding, Fix
from qaknn.core.layout import Ap, Layout
from qaknn.core.scan import Scan
from qaknn.core.survey import Survey, ZoneCapture
from qaknn.mqtt.discovery import Entities
from qaknn.mqtt.presence import ApHealth, Presence
from qaknn.mqtt.topics import Topics
from qaknn.tracking.pipeline import Sighting

LOST = Sighting(Fix(status="lost", method=""))


def seen(zone, status="ok", heard=("A",), **fields):
    fix = Fix(time=1e9, zone=zone, status=status, method="", **fields)
    return Sighting(fix, rssi_dbm=dict.fromkeys(heard, -50.0))


def shown(presence, *keys):
    return tuple(presence.as_dict()[key] for key in keys)


def test_lost_shows_at_once_and_the_room_outlasts_it_by_the_grace():
    presence = Presence(60, now=0)
    presence.update(seen("hall"), 1)
    presence.update(LOST, 60)
    assert shown(presence, "status", "zone", "home") == ("lost", "hall", True)
    assert presence.last_seen == {"zone": "hall", "until": None}
    presence.update(LOST, 61)
    assert shown(presence, "status", "zone", "home") == ("lost", None, False)
    assert presence.last_seen == {"zone": "hall", "until": "2001-09-09T01:46:40+00:00"}


@pytest.mark.parametrize(
    ("sighting", "home"), [(seen(None, "no-match"), True), (seen(None, "no-signal", ()), False)]
)
def test_home_is_wherever_an_ap_is_heard(sighting, home):
    presence = Presence(60, now=0)
    presence.update(seen("hall"), 1)
    presence.update(sighting, 100)
    assert shown(presence, "zone", "home") == (None, home)


def test_nobody_is_called_away_before_their_first_report_is_due():
    presence = Presence(60, now=0)
    slow = Sighting(LOST.fix, fresh_s=600)
    presence.update(slow, 659)
    assert presence.home is None
    presence.update(slow, 660)
    assert presence.home is False


@pytest.mark.parametrize("dwell_s", [5, 60, 600])
def test_a_day_between_floors_is_quiet_and_a_new_zone_still_brings_its_floor(dwell_s):
    rng = random.Random(dwell_s)
    presence = Presence(60, now=0)
    sightings = [seen("stairs", floor=floor) for floor in (0, 1)]
    floors = []
    for now in range(0, 86_400, 5):
        if rng.random() < min(5 / dwell_s, 0.5):
            sightings.reverse()
        presence.update(sightings[0], now)
        floors.append(shown(presence, "floor"))
    assert 1 < sum(one != other for one, other in itertools.pairwise(floors)) < 80
    presence.update(seen("loft", floor=2), 86_400)
    assert shown(presence, "zone", "floor") == ("loft", 2)


def test_the_zone_is_that_of_the_fix_however_often_it_changes():
    presence = Presence(60, now=0)
    for now in range(60):
        zone = ["hall", "den", None][now % 3]
        presence.update(seen(zone, x=0.0, y=0.0, zone_probability=0.5), now)
        assert shown(presence, "zone") == (zone,)


def test_walking_up_and_down_is_followed_in_a_site_with_no_zones():
    presence = Presence(60, now=0)
    for step in range(40):
        floor, x = [(0, 0.0), (1, 3.0)][step % 2]
        presence.update(seen(None, floor=floor, x=x, y=0.0), 20 * step)
        assert shown(presence, "floor", "x") == (floor, x)


def test_a_position_changes_seldom_and_by_a_step():
    presence = Presence(60, now=0)
    for now, x, expected in ((0, 1.0, 1.0), (5, 3.0, 1.0), (20, 1.3, 1.0), (21, 3.0, 3.0)):
        presence.update(seen(None, x=x, y=0.0), now)
        assert shown(presence, "x") == (expected,)


def test_an_ap_is_silent_only_if_it_is_missed_where_it_should_be_heard():
    def zone_capture(zone, levels):
        return ZoneCapture(zone, np.array([levels] * 5), np.ones(2, bool), np.arange(5.0))

    def problems_after_a_while(*sightings, every_s=1):
        for now in itertools.islice(clock, 70):
            fixes = [replace(each.fix, time=now // every_s) for each in sightings]
            pairs = zip(sightings, fixes, strict=True)
            health.update([replace(each, fix=fix) for each, fix in pairs], now)
        return health.problems([])

    zone_captures = [zone_capture("hall", [-50, np.nan]), zone_capture("den", [-60, -50])]
    health = ApHealth()
    health.learn(
        ["A", "B"], Survey(("A", "B"), np.full((2, 3), np.nan), [], zone_captures=zone_captures)
    )
    clock = iter(range(1000))
    assert problems_after_a_while(seen("hall"), LOST) == {}
    assert problems_after_a_while(seen("den"), seen("den", heard="AB")) == {}
    assert problems_after_a_while(seen("den"), every_s=30) == {}
    assert problems_after_a_while(seen("den")) == {"B": "silent"}
    assert problems_after_a_while(seen("hall")) == {"B": "silent"}
    assert problems_after_a_while(seen("den", heard="AB")) == {}
    assert health.problems([Finding("swapped", ("A", "B"))]) == {"A": "swapped", "B": "swapped"}


@pytest.mark.parametrize("since", [{"recent_scans": (Scan(0, {}),)}, {"trouble": "No scan."}])
def test_fixes_from_odometry_are_no_evidence_against_an_ap(since):
    health = ApHealth()
    health.learn(["A", "B"], None)
    sighting = replace(seen("den", dead_aps=("B",)), **since)
    for now in range(70):
        health.update([replace(sighting, fix=replace(sighting.fix, time=now))], now)
    assert health.problems([]) == {}


@pytest.mark.parametrize(("own", "adopted", "enabled"), [(6, 6, 12), (6, 300, 6), (300, 0, 0)])
def test_only_a_few_aps_have_their_sensors_enabled(own, adopted, enabled):
    aps = {f"AP{n}": Ap(existing=n >= own) for n in range(own + adopted)}
    configs = Entities("homeassistant", Topics("site"), "site").of_site(Layout(aps=aps))
    assert sum('"enabled_by_default": true' in config for config in configs.values()) == enabled


def test_a_stuck_radio_has_failed_though_it_is_heard_and_so_has_an_offline_receiver():
    def problems_after_a_while(sighting, offline=frozenset()):
        for now in itertools.islice(clock, 70):
            health.update([replace(sighting, fix=replace(sighting.fix, time=now))], now, offline)
        return health.problems([])

    health = ApHealth()
    health.learn(["A", "B"], None)
    clock = iter(range(1000))
    assert problems_after_a_while(seen("den", heard="AB", dead_aps=("B",))) == {"B": "stuck"}
    assert problems_after_a_while(seen("den", heard="AB")) == {}
    assert problems_after_a_while(LOST, {"A"}) == {"A": "offline"}
    assert problems_after_a_while(LOST) == {}
