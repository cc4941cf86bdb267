from dataclasses import replace

import numpy as np
import pytest

from qaknn.core import templates
from qaknn.core.survey import Place
from qaknn.evaluation.forecast import given_model, simulated_survey
from qaknn.methods.blunders import find_blunders
from qaknn.store.transfers import import_survey
from tests.helpers import dataset


def found_in(survey):
    return [(blunder.kind, *blunder.names) for blunder in find_blunders(survey)]


def simulated(seed=0, room=((9, 6), (6, 5), 8), model=(True, 2.5, 3.5), scans=10):
    layout = templates.planned({**templates.room(*room), "locating": {"scans_per_capture": scans}})
    places = [Place(name, rp.x, rp.y) for name, rp in layout.rps.items()]
    return simulated_survey(layout, places, given_model(*model), np.random.default_rng(seed))[1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [(f"sadowski/s1_{radio}", [("swapped-axes",)]) for radio in ("zigbee", "ble", "wifi")]
    + [(f"sadowski/s3_{radio}", []) for radio in ("zigbee", "ble", "wifi")]
    + [("ferreira", []), ("feng_office", [])],
)
def test_published_surveys(name, expected, tmp_path):
    folder = dataset(name)
    site = import_survey(tmp_path / "s", folder / "survey.csv", folder / "aps.csv").site
    assert found_in(site.survey()) == expected


def test_sound_surveys_are_seldom_flagged():
    flagged = [found_in(simulated(seed, (), (True, None, None))) for seed in range(60)]
    assert sum(map(bool, flagged)) <= 3


def test_mistakes_in_the_aps_positions():
    survey = simulated()
    moved = survey.ap_xyz.copy()
    moved[0, :2] = 8, 5
    assert found_in(survey) == []
    assert found_in(replace(survey, ap_xyz=moved)) == [("misplaced-ap", "AP1")]
    assert found_in(replace(survey, ap_xyz=survey.ap_xyz[:, [1, 0, 2]])) == [("swapped-axes",)]
    swapped = survey.ap_xyz[[0, 5, 2, 3, 4, 1, 6, 7]]
    assert found_in(replace(survey, ap_xyz=swapped)) == [("swapped-aps", "AP2", "AP6")]


def test_a_capture_taken_at_another_rp():
    survey = simulated(scans=20)
    stays = list(survey.stays)
    there = survey.stays[22]
    stays[22] = replace(there, rssi_dbm=there.rssi_dbm[:10])
    stays[1] = replace(stays[1], rssi_dbm=there.rssi_dbm[10:])
    assert found_in(survey.with_stays(stays)) == [("wrong-rp", "RP2", "RP23")]


def test_a_scan_that_was_returned_again_elsewhere_is_found():
    survey = simulated(room=((4, 4), (2, 2), 4))
    assert found_in(survey) == []
    first, second, *others = survey.stays
    cached = np.tile(first.rssi_dbm[0], (10, 1))
    stuck = [replace(stay, rssi_dbm=cached) for stay in (first, second)]
    assert found_in(survey.with_stays(stuck + others)) == [("cached-scan", "RP1", "RP2")]
