import time
from contextlib import ExitStack
from datetime import datetime
from itertools import count

import pytest

from qaknn.cli.output import print_fix
from qaknn.cli.views import live
from qaknn.cli.views.live import live_view
from qaknn.cli.views.terminal import results
from qaknn.core.fix import Fix
from qaknn.core.motion import Pose
from qaknn.live.client import connect
from qaknn.live.follower import Follower
from qaknn.live.hub import Tap
from qaknn.live.site_hub import SiteHub
from qaknn.store.locator import Locator
from qaknn.store.transfers import import_survey
from qaknn.tracking.events import Trouble
from tests.helpers import fixes, install_wsta, networked, our_networks, until, write


def stand_at(board, site, rp):
    spot = site.layout.rps[rp]
    networks = our_networks(site, site.radio.mean_dbm(spot.x, spot.y).round())
    board.sdk.air = lambda: networks
    return spot.x, spot.y


def screen(site, follower):
    console = results()
    with console.capture() as captured:
        console.print(live_view(site.layout, [follower.sighting()]))
    return captured.get()


def test_the_first_scan_gives_a_fix(board, surveyed):
    spot = stand_at(board, surveyed, "RP7")
    [fix] = fixes("live", surveyed.path, "--count", 1, "--method", "quartile-majority")
    assert (fix["x"], fix["y"], fix["wsta"], fix["status"]) == (*spot, "wsta", "ok")


def test_the_map_takes_in_a_walk_far_from_the_origin(tmp_path):
    rows = [f"{100 + step},{200 + step / 2},{step},{-40 - step},{step - 70}" for step in range(21)]
    walk = write(tmp_path / "walk.csv", "\n".join(["x,y,time,A,B", *rows]))
    left, bottom, right, top = live._bounds(
        SiteHub(import_survey(tmp_path / "s", walk).site, serving=True)
    )
    assert (left, bottom, right, top) == pytest.approx((100, 200, 120, 210), abs=2)


def test_piped_lines_have_the_local_time(capsys):
    for seconds in (datetime(2027, 1, 2, 9, 15, 4, 250_000).timestamp(), 12.5):
        print_fix(Fix(time=seconds, wsta="cat", status="lost", method=""), as_json=False)
    assert capsys.readouterr().out == "2027-01-02 09:15:04.250  cat  LOST\n12.50 s  cat  LOST\n"


def test_a_lost_wsta_has_no_position_and_comes_back(board, surveyed):
    stand_at(board, surveyed, "RP7")
    statuses = []
    source, locator = connect(surveyed, board.url), Locator(surveyed)
    with Follower(source, locator, lambda fix, _: statuses.append(fix.status)) as follower:
        until(lambda: follower.sighting().fix.status == "ok")
        assert all(text in screen(surveyed, follower) for text in ("@ wsta", "dBm", "plain scans"))
        board.power_off()
        until(lambda: statuses[-1] == "lost")
        assert follower.sighting().fix.x is None
        assert "LOST" in screen(surveyed, follower)
        assert "@" not in screen(surveyed, follower)
        board.reset()
        until(lambda: statuses[-1] == "ok")
    assert statuses.count("lost") == 1


def test_a_hung_wsta_goes_stale_and_holds_up_no_other(board, new_board, surveyed):
    other = new_board()
    other_url = install_wsta(other, networked(surveyed))
    for each in (board, other):
        stand_at(each, surveyed, "RP1")
    locator = Locator(surveyed)
    with ExitStack() as stack:
        hung, well = (
            stack.enter_context(Follower(connect(surveyed, url, timeout_s=60), locator))
            for url in (board.url, other_url)
        )
        until(lambda: hung.sighting().fix.status == "ok")
        board.sdk.speed = 0.05
        until(lambda: hung.sighting().fix.status == "lost")
        scans = len(other.sdk.scans)
        until(lambda: len(other.sdk.scans) > scans + 5 and well.sighting().fix.status == "ok")


def test_a_sighting_ages_while_the_laptop_sleeps(board, surveyed, monkeypatch):
    with Follower(connect(surveyed), Locator(surveyed)) as follower:
        until(lambda: follower.sighting().fix.x is not None)
    awake = time.time
    monkeypatch.setattr(time, "time", lambda: awake() + 600)
    assert follower.sighting().age_s >= 600
    assert follower.sighting().fix.status == "lost"


def test_a_robot_coasts_without_its_board_and_a_capture_is_told_at_once(
    board, surveyed, monkeypatch
):
    def drive():
        step = next(steps)
        return follower.move(Pose(step, step / 10, 0, 0))

    monkeypatch.setattr("qaknn.live.hub._TAP_GRACE_S", 0)
    stand_at(board, surveyed, "RP7")
    steps = count()
    with Follower(connect(surveyed, board.url), Locator(surveyed)) as follower:
        until(lambda: drive().status == "ok")
        for _ in range(10):
            drive()
        tapped = []
        Tap(follower, "wsta").start(tapped.append)
        board.power_off()
        until(lambda: drive() and tapped and isinstance(tapped[-1], Trouble))
        assert drive().x is not None
        assert follower.sighting().rssi_dbm == {}
