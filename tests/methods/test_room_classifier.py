import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from qaknn.core.errors import MethodError
from qaknn.core.survey import ZoneCapture
from qaknn.methods.zones.classifier import ClassifierTracker, ZoneClassifier
from tests.helpers import dataset

LEVELS = {"kitchen": (-45, -70, -80), "hall": (-68, -48, -70), "study": (-85, -70, -50)}


def scans(levels, count, seed=0):
    return levels + 3 * np.random.default_rng(seed).normal(size=(count, len(levels)))


def zone_capture(zone, rssi_dbm):
    return ZoneCapture(
        zone, rssi_dbm, np.ones(rssi_dbm.shape[1], bool), np.full(len(rssi_dbm), np.nan)
    )


def probabilities(rooms, window):
    """Of every zone, the likeliest first. It is empty for "none of these"."""
    shares = rooms.probabilities(window)
    if shares is None or shares.argmax() == len(rooms.zones):
        return {}
    return dict(sorted(zip(rooms.zones, shares[:-1], strict=True), key=lambda pair: -pair[1]))


@pytest.fixture
def rooms():
    return ZoneClassifier(
        [zone_capture(zone, scans(levels, 30)) for zone, levels in LEVELS.items()]
    )


@pytest.mark.parametrize("offset_db", [0, -8, 8])
def test_each_room_is_found_by_a_weaker_or_a_louder_receiver(rooms, offset_db):
    for zone, levels in LEVELS.items():
        found = probabilities(rooms, scans(levels, 10, seed=1) + offset_db)
        assert next(iter(found)) == zone
        assert found[zone] > 0.8


def test_a_strange_window_and_a_silent_one_are_in_none_of_these(rooms):
    assert probabilities(rooms, np.array([[-88.0, -92, -90]])) == {}
    assert rooms.probabilities(np.full((2, 3), np.nan)) is None


def test_rooms_that_sound_alike_share_the_probability():
    twins = ZoneClassifier(
        [zone_capture(zone, scans(LEVELS["hall"], 60, seed)) for seed, zone in enumerate("ab")]
    )
    assert probabilities(twins, scans(LEVELS["hall"], 10, 2))["a"] == pytest.approx(0.5, abs=0.15)


def test_one_scan_in_each_room_is_enough_but_silence_is_not():
    rooms = ZoneClassifier(
        [zone_capture(zone, scans(levels, 1)) for zone, levels in LEVELS.items()]
    )
    assert probabilities(rooms, scans(LEVELS["hall"], 1, seed=1))["hall"] > 0.8
    with pytest.raises(MethodError, match="hears an AP"):
        ZoneClassifier([zone_capture("cellar", np.full((5, 3), np.nan))])


def test_one_scan_filed_under_the_wrong_room_gives_no_sure_answer():
    stray = np.array([[-45.0, -82, -72]])
    captured = {zone: scans(levels, 8) for zone, levels in LEVELS.items()}
    captured["study"] = np.vstack([captured["study"], stray])
    rooms = ZoneClassifier([zone_capture(zone, rssi_dbm) for zone, rssi_dbm in captured.items()])
    found = probabilities(rooms, stray)
    assert found["study"] < 0.8
    assert found["kitchen"] > 0.15


def test_a_thinly_captured_room_leaves_doubt_next_door_and_nowhere_else():
    def found(pantry_scans):
        pantry = zone_capture("pantry", np.tile((-45.0, -84, -70), (pantry_scans, 1)))
        rooms = ZoneClassifier(
            [pantry, *(zone_capture(z, scans(levels, 30)) for z, levels in LEVELS.items())]
        )
        return {z: probabilities(rooms, np.array([LEVELS[z]], float)) for z in LEVELS}

    thin = found(2)
    assert thin["kitchen"]["pantry"] > 3 * found(30)["kitchen"]["pantry"]
    assert thin["kitchen"]["pantry"] > 3 * thin["study"]["pantry"]
    assert thin["study"]["study"] > 0.9


def test_a_room_is_excused_an_ap_that_it_never_listened_for():
    early = zone_capture("kitchen", scans((-50, -70, np.nan), 30))
    early = replace(early, listened=np.array([True, True, False]))
    rooms = ZoneClassifier([early, zone_capture("hall", scans((-65, -55, -45), 30))])
    assert probabilities(rooms, scans((-50, -70, -45), 10, seed=1))["kitchen"] > 0.8


def test_an_ap_that_was_not_asked_for_does_not_count_as_silent():
    levels = {"kitchen": (-45, -60, -70), "cellar": (np.nan, -66, -64)}
    rooms = ZoneClassifier([zone_capture(zone, scans(each, 30)) for zone, each in levels.items()])
    scan = np.array([np.nan, -60, -70])
    assert ClassifierTracker(rooms).update(0, scan).argmax() == 1
    assert ClassifierTracker(rooms).update(0, scan, np.isfinite(scan)).argmax() == 0


def test_repeating_a_doubtful_scan_makes_it_no_surer(rooms):
    doorway = np.array([-55.0, -57, -75])
    tracker = ClassifierTracker(rooms)
    tracked = [tracker.update(2.1 * number, doorway) for number in range(50)]
    assert tracked[-1] == pytest.approx(rooms.probabilities(doorway[None]), abs=0.01)
    assert tracked[-1].max() < 0.85


def stays(path):
    grouped = {}
    with path.open(newline="") as file:
        for point, zone, *cells in list(csv.reader(file))[1:]:
            grouped.setdefault((point, zone), []).append([float(cell or "nan") for cell in cells])
    return [(point, zone, np.array(rows)) for (point, zone), rows in grouped.items()]


def outcomes(survey, tests):
    """For each window of ten scans, whether its zone is right, and the probability claimed."""
    rooms = ZoneClassifier([zone_capture(zone, rssi_dbm) for _, zone, rssi_dbm in survey])
    rows = []
    for _, zone, rssi_dbm in tests:
        for start in range(0, len(rssi_dbm), 10):
            found = probabilities(rooms, rssi_dbm[start : start + 10])
            best, claim = next(iter(found.items()), (None, 0))
            rows.append((best == zone, claim))
    return np.array(rows)


@cache
def weeks_later(name):
    return outcomes(stays(dataset(name) / "survey.csv"), stays(dataset(name) / "test.csv"))


def assert_sure_claims_hold(rows):
    right, claim = rows[rows[:, 1] > 0.8].mean(axis=0)
    assert right == pytest.approx(claim, abs=0.1)


@pytest.mark.parametrize(("name", "most_wrong"), [("shib_house", 0.05), ("htw_rooms", 0.47)])
def test_measured_rooms_are_found(name, most_wrong):
    assert 1 - weeks_later(name)[:, 0].mean() < most_wrong


@pytest.mark.parametrize(("name", "most"), [("shib_house", 0.015), ("htw_rooms", 0.07)])
def test_few_measured_fixes_are_sure_and_wrong(name, most):
    right, claim = weeks_later(name).T
    assert np.mean((claim > 0.8) & (right == 0)) < most


@pytest.mark.parametrize("name", ["shib_house", "htw_rooms"])
def test_measured_rooms_are_found_about_as_often_as_is_claimed(name):
    rows = weeks_later(name)
    assert_sure_claims_hold(rows)
    assert rows[:, 0].mean() == pytest.approx(rows[:, 1].mean(), abs=0.1)
    assert np.mean(rows[:, 1] == 0) < 0.05  # "none of these"


@pytest.mark.parametrize("left_out", ["kitchen", "livingroom", "stairs", "bedroom"])
def test_a_measured_room_that_was_never_captured_is_seldom_taken_surely_for_another(left_out):
    survey, tests = (stays(dataset("shib_house") / name) for name in ("survey.csv", "test.csv"))
    rows = outcomes([s for s in survey if s[1] != left_out], [s for s in tests if s[1] == left_out])
    assert np.mean(rows[:, 1] >= 0.9) <= 0.1


def test_claims_hold_on_each_day_that_is_left_out_of_a_measured_survey():
    by_day = {}
    for stay in stays(dataset("htw_rooms") / "survey.csv"):
        by_day.setdefault(stay[0].split("-")[1], []).append(stay)
    rows = [
        outcomes([stay for day in by_day if day != left_out for stay in by_day[day]], tests)
        for left_out, tests in by_day.items()
    ]
    assert_sure_claims_hold(np.vstack(rows))
