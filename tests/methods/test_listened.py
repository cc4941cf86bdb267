"""An AP that a scan did not ask for differs from one that it did not hear."""

from dataclasses import replace

import numpy as np
import pytest

from qaknn.methods import METHODS, method_class
from qaknn.methods.radio_map.method import RadioMap
from tests.methods.rooms import error_m, walk


def three_ways(method, scans, listened=None):
    """The last fix of a window, of a tracker and of the smoother."""
    times = 0.3 * np.arange(len(scans))
    marks = [None] * len(scans) if listened is None else listened
    return [
        method.locate(scans, listened),
        list(map(method.tracker().update, times, scans, marks))[-1],
        list(method.smooth(times, scans, listened=listened))[-1],
    ]


def without(scans, aps):
    listened = np.ones(scans.shape, bool)
    listened[:, aps] = False
    return np.where(listened, scans, np.nan), listened


@pytest.mark.parametrize("name", METHODS)
def test_a_level_that_was_not_asked_for_counts_for_nothing(office, name):
    radio, survey, _ = office
    method = method_class(name)(survey)
    scans, listened = without(radio.scans(3, 3, 10), [0, 1])
    loud = np.where(listened, scans, -20)
    assert three_ways(method, loud, listened) == three_ways(method, scans, listened)
    assert three_ways(method, loud, np.zeros_like(listened)) == [None] * 3


def test_an_ap_is_dead_only_if_enough_scans_asked_for_it(office):
    radio, _, method = office
    scans, listened = without(radio.scans(3, 3, 30), [2])
    assert [fix.dead_aps for fix in three_ways(method, scans)] == [("AP3",)] * 3
    assert [fix.dead_aps for fix in three_ways(method, scans, listened)] == [()] * 3
    listened[::14, 2] = True
    assert [fix.dead_aps for fix in three_ways(method, scans, listened)] == [()] * 3


@pytest.fixture
def two_ends(office):
    """Both ends of the room read the same, but for four APs that reach only the left."""
    _, survey, _ = office
    rng = np.random.default_rng(0)
    stays = []
    for stay in survey.stays:
        rssi_dbm = rng.normal(-60, 2, (30, 8))
        rssi_dbm[:, 4:] += 0 if stay.place.x < 5 else np.nan
        stays.append(replace(stay, rssi_dbm=rssi_dbm))
    return RadioMap(replace(survey, stays=stays, ap_xyz=np.full((8, 3), np.nan)))


def test_scans_that_asked_for_nothing_leave_a_window_as_it_was(two_ends):
    window = np.full((10, 8), -60.0)
    listened = np.repeat(np.arange(10)[:, None] < 4, 8, axis=1)
    assert two_ends.locate(window, listened) == two_ends.locate(window[:4])


def test_the_silence_of_an_ap_says_where_only_if_it_was_asked_for(two_ends):
    scans, listened = without(np.full((3, 8), -60.0), slice(4, None))

    def on_the_left(fix):
        return fix.belief.weights[fix.belief.xy[:, 0] < 5].sum()

    silent = [on_the_left(fix) for fix in three_ways(two_ends, scans)]
    not_asked = [on_the_left(fix) for fix in three_ways(two_ends, scans, listened)]
    assert max(silent) < 0.25
    assert not_asked == pytest.approx([0.5] * 3, abs=0.1)


def test_what_was_asked_for_follows_two_aps_that_were_swapped(office):
    radio, _, method = office
    times, route, scans = walk(radio, seconds=45, step_s=0.3)
    listened = np.ones(scans.shape, bool)
    listened[-20:, 1] = False
    swapped = scans[:, [0, 5, 2, 3, 4, 1, 6, 7]]
    last = list(map(method.tracker().update, times, swapped, listened))[-1]
    assert ([found.kind for found in last.findings], last.dead_aps) == (["swapped"], ())
    assert error_m(last, *route[-1]) < 2
