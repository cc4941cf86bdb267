import time

import numpy as np
import pytest

from qaknn.cli.views.live import live_view
from qaknn.cli.views.terminal import results
from qaknn.core.errors import MethodError
from qaknn.core.scan import Scan, Scans
from qaknn.live.site_hub import SiteHub
from qaknn.live.survey import save_correction
from qaknn.store.locator import Locator
from qaknn.store.site import Site
from tests.helpers import fixes, until

APS = ("A", "B", "C")
LEVELS = {"kitchen": (-45, -70, -80), "hall": (-68, -48, -70), "[study]": (-85, -70, -50)}
SHED = (-88, -92, -90)


def scans(levels, count, step_s=2.1, start_s=0.0, seed=0):
    rows = levels + 2 * np.random.default_rng(seed).normal(size=(count, len(APS)))
    return [
        Scan(start_s + step_s * number, dict(zip(APS, row.round().tolist(), strict=True)))
        for number, row in enumerate(rows)
    ]


def located(site, levels):
    return Locator(site).locate(Scans.of(scans(levels, 10, seed=1), APS))


@pytest.fixture
def home(tmp_path):
    names = {"aps": {ap: {} for ap in APS}, "zones": {zone: {} for zone in LEVELS}}
    site = Site.create(tmp_path / "home", names)
    for zone, levels in LEVELS.items():
        save_correction(site, zone, "w", scans(levels, 28))
    return site


def test_a_fix_is_a_zone_with_no_position_or_none_of_these(home):
    fix = located(home, LEVELS["hall"])
    assert (fix.zone, fix.x, fix.y, fix.radius_m, fix.status) == ("hall", None, None, None, "ok")
    assert fix.zone_probability == fix.zone_probabilities["hall"] > 0.9
    stranger = located(home, SHED)
    assert (stranger.zone, stranger.status) == (None, "no-match")
    assert Locator(home).locate([{}]).status == "no-signal"
    with pytest.raises(MethodError, match="needs captures at RPs"):
        Locator(home, "mean-knn")


@pytest.mark.parametrize("step_s", [0.15, 2.1, 30])
def test_a_tracked_zone_is_steady_and_follows_a_move(home, step_s):
    walk = scans(LEVELS["kitchen"], 60, step_s) + scans(LEVELS["hall"], 60, step_s, 60 * step_s)
    locator = Locator(home)
    tracker = locator.tracker()
    zones = [tracker.update(scan).zone for scan in walk]
    moved = zones.index("hall")
    assert zones == ["kitchen"] * moved + ["hall"] * (120 - moved)
    assert 0 <= (moved - 60) * step_s < 4
    smoothed = [fix.zone for fix in locator.smooth(Scans.of(walk, APS))]
    assert abs(smoothed.index("hall") - 60) * step_s < 1


def test_a_stray_scan_or_a_failed_one_does_not_change_the_zone(home):
    walk = scans(LEVELS["kitchen"], 20)
    walk[8] = Scan(walk[8].time, dict(zip(APS, LEVELS["hall"], strict=True)))
    walk[14] = Scan(walk[14].time, {})
    tracker = Locator(home).tracker()
    assert {tracker.update(scan).zone for scan in walk} == {"kitchen"}
    assert [tracker.update(Scan(time, {})) for time in (42, 44, 46)][-1].status == "no-signal"


def test_a_room_by_name_takes_no_position_from_the_surveyed_part(small):
    small.edit({"zones": {"shed": {}}})
    save_correction(small, "shed", "w", scans(SHED, 28))
    away = located(small, SHED)
    assert (away.zone, away.x, away.status) == ("shed", None, "ok")

    desk = (-41, -60, -70)
    walk = scans(desk, 10) + scans(SHED, 40, start_s=21) + scans(desk, 10, start_s=105)
    locator = Locator(small)
    for track in (
        list(map(locator.tracker().update, walk)),
        list(locator.smooth(Scans.of(walk, APS))),
    ):
        assert {(fix.zone, fix.x) for fix in track[12:48]} == {("shed", None)}
        back = track[-1]
        assert (back.zone, back.status, back.findings) == (None, "ok", ())
        assert (back.x, back.y) == pytest.approx((0.5, 0.5), abs=0.5)


@pytest.mark.parametrize("is_surveyed", [False, True])
def test_a_correction_mends_the_answer_there_and_leaves_the_rest(tmp_path, small, is_surveyed):
    spots = {"A": (0, 0), "B": (3, 0), "C": (1.5, 3)}
    aps = {"aps": {ap: {"x": x, "y": y} for ap, (x, y) in spots.items()}}
    site = small if is_surveyed else Site.create(tmp_path / "bare", aps)
    halves = {"west": 0, "east": 1.5}
    zones = {
        n: {"polygon": [[x, 0], [x + 1.5, 0], [x + 1.5, 3], [x, 3]]} for n, x in halves.items()
    }
    site.edit({"zones": zones})
    misleading = (-48, -60, -60)
    elsewhere = [(-38, -60, -66), (-41, -60, -70)]
    before = [located(site, levels) for levels in elsewhere]
    assert {fix.zone for fix in [located(site, misleading), *before]} == {"west"}
    save_correction(site, "east", "w", scans(misleading, 3))
    mended = located(site, misleading)
    assert mended.zone == "east"
    assert mended.x >= 1.5
    after = [located(site, levels) for levels in elsewhere]
    assert [(fix.zone, fix.x, fix.y) for fix in after] == [("west", f.x, f.y) for f in before]


class Still:
    name = "phone"

    def scans(self, count):
        for scan in scans(SHED, count):
            time.sleep(0.005)
            yield Scan(time.time(), scan.rssi_dbm)

    def pace(self):
        return "steady"

    def close(self):
        pass


def test_recent_scans_correct_a_running_hub_and_rooms_are_shown_as_bars(home):
    with SiteHub(home, sources=[Still()]) as hub:
        until(lambda: len(hub.sightings()[0].recent_scans) >= 10)
        [sighting] = hub.sightings()
        assert sighting.fix.status == "no-match"
        save_correction(home, "[study]", "phone", sighting.recent_scans)
        until(lambda: hub.sightings()[0].fix.zone == "[study]")
        console = results()
        with console.capture() as captured:
            console.print(live_view(hub.layout, hub.sightings()))
    assert all(text in captured.get() for text in ("kitchen  ...", "[study]  ######"))


def test_track_prints_nulls_for_the_position(home, tmp_path):
    walk = tmp_path / "walk.csv"
    walk.write_text("time,A,B,C\n0,-45,-70,-80\n2,-46,-69,\n")
    lines = fixes("track", home.path, walk, "--smooth")
    assert [(fix["time"], fix["zone"], fix["x"]) for fix in lines] == [
        (0, "kitchen", None),
        (2, "kitchen", None),
    ]
