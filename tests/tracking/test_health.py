import numpy as np
import pytest

from qaknn.core.scan import Scan
from qaknn.live.survey import save_correction
from qaknn.methods.health import Health
from qaknn.store.locator import Locator
from qaknn.store.site import Site

APS = ("A", "B", "C")
LEVELS = {
    "kitchen": (-45, -70, -80),
    "hall": (-68, -48, -70),
    "study": (-85, -70, -50),
    "cellar": (np.nan, -85, -88),
}


def stay(levels, seconds, seed=1):
    return (levels + 2 * np.random.default_rng(seed).normal(size=(seconds, len(APS)))).round()


def scans(rows):
    return [
        Scan(second, {ap: dbm for ap, dbm in zip(APS, row, strict=True) if np.isfinite(dbm)})
        for second, row in enumerate(rows.tolist())
    ]


def tracked(locator, rows):
    return list(map(locator.tracker().update, scans(rows)))


@pytest.fixture
def home(tmp_path):
    names = {"aps": {ap: {} for ap in APS}, "zones": {zone: {} for zone in LEVELS}}
    site = Site.create(tmp_path / "home", names)
    for zone, levels in LEVELS.items():
        save_correction(site, zone, "w", scans(stay(levels, 40, seed=0)))
    return Locator(site)


@pytest.mark.parametrize("level_dbm", [np.nan, -45])
def test_a_failed_radio_is_named_and_left_out_until_it_recovers(home, level_dbm):
    zones = [zone for zone in ("hall", "study", "kitchen", "hall") for _ in range(30)]
    rows = np.vstack([stay(LEVELS[zone], 30) for zone in zones[::30]])
    rows[10:90, 0] = level_dbm
    fixes = tracked(home, rows)
    assert {fix.dead_aps for fix in fixes[50:90]} == {("A",)}
    assert {fix.dead_aps for fix in fixes[:10] + fixes[90:]} == {()}
    assert [fixes[at].zone for at in (55, 85, 115)] == ["study", "kitchen", "hall"]
    smoothed = list(home.smooth(scans(rows)))
    assert [at for at, fix in enumerate(smoothed) if fix.dead_aps] == list(range(10, 90))
    assert np.mean([fix.zone == zone for fix, zone in zip(smoothed, zones, strict=True)]) > 0.95


def test_a_long_window_names_a_dead_radio(home):
    fix = home.locate(stay((np.nan, -70, -80), 30))
    assert (fix.zone, fix.dead_aps) == ("kitchen", ("A",))


def test_a_radio_that_is_out_of_range_is_not_dead(home):
    fixes = tracked(home, stay(LEVELS["cellar"], 200))
    assert {(fix.zone, fix.dead_aps) for fix in fixes} == {("cellar", ())}


def test_the_room_of_a_dead_radio_is_silent_but_so_is_leaving_home(tmp_path):
    site = Site.create(
        tmp_path / "s", {"aps": {ap: {} for ap in APS}, "zones": {"hall": {}, "shed": {}}}
    )
    save_correction(site, "hall", "w", scans(stay(LEVELS["hall"], 40)))
    save_correction(site, "shed", "w", scans(stay((-50, np.nan, np.nan), 40)))
    rows = np.vstack([stay((np.nan, -48, -70), 30), np.full((70, 3), np.nan)])
    fixes = tracked(Locator(site), rows)
    assert (fixes[50].zone, fixes[50].dead_aps) == ("shed", ("A",))
    assert fixes[-1].status == "no-signal"


@pytest.mark.parametrize("later_dbm", [(-45, -70, -80), (-45, -70, -65)])
def test_a_steady_wsta_at_rest_has_no_stuck_radio_even_if_one_ap_changes(later_dbm):
    health = Health(len(APS))
    for second, row in enumerate(np.repeat([LEVELS["kitchen"], later_dbm], 60, axis=0)):
        health.update(second, row.astype(float), np.ones(len(APS), bool), None)
        assert not health.failed.any()


def test_a_stuck_radio_is_left_out_of_positions(small):
    rows = np.vstack([stay((-41, -60, -70), 30), stay((-60, -45, -55), 30)])
    rows[:, 0] = -41
    stuck = tracked(Locator(small), rows)[-1]
    assert stuck.dead_aps == ("A",)
    assert stuck.x > 1.5


def test_odd_scans_do_not_add_up_to_a_dead_radio(home):
    rows = stay(LEVELS["cellar"], 200)
    rows[::4] = (np.nan, -70, -80)
    assert {fix.dead_aps for fix in tracked(home, rows)} == {()}
