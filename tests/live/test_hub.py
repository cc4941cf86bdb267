import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from qaknn.core.scan import Scan
from qaknn.live.batch import track_file
from qaknn.live.hub import Tap
from qaknn.live.recorder import recording
from qaknn.live.site_hub import SiteHub
from qaknn.live.survey import capture
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.tracking.tracker import FixTracker
from tests.helpers import QAKNN, bssid, fixes, until


class OwnSource:
    """As a user would write one: keyed by name, and silent on what it listened for."""

    name = "own"
    fault = None

    def scans(self, count):
        for _ in range(count):
            time.sleep(0.003)
            if self.fault:
                raise self.fault
            now = round(time.time(), 3)
            yield Scan(now, {"a": -40 - int(now * 997) % 9, "B": -60, "C": -70, "neighbour": -50})

    def pace(self):
        return "steady"

    def close(self):
        pass


@pytest.fixture(autouse=True)
def quick_to_notice(monkeypatch):
    monkeypatch.setattr("qaknn.live.site_hub._WATCH_S", 0.1)


def status(hub):
    return hub.sightings()[0].fix.status


def wait_for_more(items):
    goal = len(items) + 5
    until(lambda: len(items) >= goal)


def test_a_recording_of_two_wstas_replays_to_the_same_fixes(room, tmp_path):
    walk = tmp_path / "walk.csv"
    with room.wsta("=one", 0.02), room.wsta("two", 0.03) as second:
        second.x = 0.3
        live = fixes("live", room.site.path, "--count", 40, "--record", walk)
    assert {fix["wsta"] for fix in live} == {"=one", "two"}
    assert fixes("track", room.site.path, walk) == live


def test_a_stuck_wsta_does_not_hold_up_another(room):
    seen = Counter()
    released = threading.Event()
    scan = room._scan
    room._scan = lambda carrier: (carrier is not stuck or released.wait(60)) and scan(carrier)
    with room.wsta("stuck", 0.005) as stuck, room.wsta("quick", 0.005):
        hub = SiteHub(room.site)
        with hub.listening(lambda fix, scan: seen.update([fix.wsta])), hub:
            try:
                until(lambda: seen["quick"] >= 30)
                assert seen["stuck"] <= 1
            finally:
                released.set()


def test_a_dropped_capture_is_gone_from_the_fixes_that_follow(room):
    with room.wsta(scan_s=0.02) as carrier:
        carrier.x, carrier.y = spot = 0.4375, 0.445
        with SiteHub(room.site, method="quartile-majority") as hub:

            def where():
                fix = hub.sightings()[0].fix
                return fix.x, fix.y

            until(lambda: where() == spot)
            Editor(room.site).drop_captures("RP1")
            until(lambda: where() not in (spot, (None, None)))


def test_tracking_and_edits_go_on_during_a_capture(small):
    seen = []
    hub = SiteHub(small, sources=[OwnSource()])
    with hub.listening(lambda fix, scan: seen.append(fix.status)), hub:
        steps = capture(small, OwnSource(), "desk", scans=100_000)
        next(steps)
        wait_for_more(seen)
        Editor(small).rename("rp", "door", "gate")
        until(lambda: next(steps) and "gate" in hub.layout.rps)
        steps.close()
    assert "lost" not in seen
    assert "neighbour" not in small.captures()[-1].path.read_text()


def test_a_tap_gets_no_scan_that_was_taken_before_it(small):
    class Buffered(OwnSource):
        level = -40

        def scans(self, count):
            for level in [self.level] * count:  # all are taken at once, and wait to be read
                time.sleep(0.003)
                yield Scan(time.time(), {"A": level})

    source = Buffered()
    tapped = []
    with SiteHub(small, sources=[source]) as hub:
        until(lambda: status(hub) != "lost")
        source.level = -70
        Tap(hub, "own").start(tapped.append)
        wait_for_more(tapped)
    assert {scan.rssi_dbm["A"] for scan in tapped} == {-70}


def test_a_follower_that_fails_in_any_way_is_lost_and_restarts(small):
    source = OwnSource()
    with SiteHub(small, sources=[source]) as hub:
        until(lambda: status(hub) != "lost")
        source.fault = ZeroDivisionError()
        until(lambda: "ZeroDivisionError" in (hub.sightings()[0].trouble or ""))
        assert status(hub) == "lost"
        source.fault = None
        until(lambda: status(hub) != "lost")


def test_a_failing_listener_or_method_stops_nobody(small, monkeypatch):
    seen = []
    with (
        SiteHub(small, sources=[OwnSource()]) as hub,
        hub.listening(lambda *_: 1 / 0),
        hub.listening(lambda fix, scan: seen.append(scan)),
    ):
        wait_for_more(seen)
        assert None not in seen
        with monkeypatch.context() as patch:
            patch.setattr(FixTracker, "update", lambda *_: [][0])
            until(lambda: "IndexError" in (hub.sightings()[0].trouble or ""))
        until(lambda: status(hub) != "lost")


def test_a_closed_pipe_ends_live(room):
    command = [*QAKNN, "live", room.site.path, "--json"]
    with room.wsta(scan_s=0.02), subprocess.Popen(command, stdout=subprocess.PIPE) as live:
        try:
            live.stdout.readline()
            live.stdout.close()
            assert live.wait(30) != 0
        finally:
            live.kill()


def test_wstas_come_move_and_go(room):
    with SiteHub(room.site) as hub:
        for _ in range(2):  # the second has another address
            with room.wsta("robot", 0.02):
                until(lambda: hub.wstas == ["robot"] and status(hub) != "lost")
            until(lambda: all(sighting.fix.x is None for sighting in hub.sightings()))
        Editor(room.site).remove_wsta("robot")
        until(lambda: hub.wstas == [])


def test_a_hub_that_starts_before_the_aps_are_flashed_recovers(board, site):
    site.edit({"aps": {name: {"bssid": None} for name in site.layout.aps}})
    with SiteHub(site) as hub:
        until(lambda: "Flash the APs" in hub.sightings()[0].trouble)
        site.edit({"aps": {"AP2": {"bssid": bssid(2)}}})
        until(lambda: hub.sightings()[0].rssi_dbm == {"AP2": -42})


def test_only_a_change_to_the_survey_refits_and_a_typo_stops_nothing(small):
    hub = SiteHub(small)
    editor = Editor(small)
    editor.add_zone("some", [(0, 0), (3, 0), (3, 3)])  # its outline is part of the area
    hub.refresh()
    model = hub.locator.method
    editor.rename("rp", "door", "gate")
    editor.rename("zone", "some", "all")
    hub.refresh()
    assert hub.locator.method is model
    assert "all" in hub.locator.layout.zones
    text = small.layout_text()
    small.layout_path.write_text(text + "\n[oops")
    hub.refresh()
    assert hub.locator.method is model
    assert "site.toml" in hub.problem
    small.layout_path.write_text(text)
    editor.drop_captures("gate")
    hub.refresh()
    assert hub.locator.method is not model
    assert hub.problem is None


def test_the_options_survive_a_change_of_method(small):
    hub = SiteHub(small, method="mean-knn", k=2, use_aps=["A", "B"])
    window = [{"A": -50, "B": -52, "C": -30}]
    expected = Locator(small, "mean-knn", 2, ["A", "B"]).locate(window)
    assert expected != Locator(small, "mean-knn", None, ["A", "B"]).locate(window)
    hub.choose("radio-map")
    assert hub.locator.aps == ("A", "B")
    assert hub.locator_for("mean-knn").locate(window) == expected
    hub.choose("mean-knn")
    assert hub.locator.locate(window) == expected


def test_a_recording_replays_to_the_same_fixes_after_an_ap_is_renamed_and_one_added(room, tmp_path):
    walk = tmp_path / "walk.csv"
    live = []
    room.site.edit({"aps": {"AP8": {"bssid": None}}})
    with room.wsta(scan_s=0.01):
        hub = SiteHub(room.site)

        def record(fix, scan):
            recorder(fix, scan)
            live.extend([fix] if scan else [])

        with recording(hub, walk) as recorder, hub.listening(record), hub:
            wait_for_more(live)
            Editor(room.site).rename("ap", "AP1", "window")
            room.site.edit({"aps": {"new": {"bssid": "02:71:61:6b:6e:08"}}})
            until(lambda: {"new", "window"} <= hub.sightings()[0].rssi_dbm.keys())
            wait_for_more(live)
    header = walk.read_text(encoding="utf-8-sig").splitlines()[0]
    assert header == "time,wsta,window,AP2,AP3,AP4,AP5,AP6,AP7,AP8,delay,new"
    assert walk.read_text(encoding="utf-8").splitlines()[1].split(",")[-3::2] == ["not asked"] * 2
    replayed = track_file(Locator(room.site), walk)
    assert [(f.x, f.y, f.zone) for f in replayed] == [(f.x, f.y, f.zone) for f in live]


_EXIT_DURING_A_REFIT = """
import threading
import numpy as np
from scipy.spatial.distance import cdist
from qaknn import cli
from qaknn.live import site_hub
from qaknn.store.site import Site

fitting = threading.Event()

def endless_fit(*_, **__):
    fitting.set()
    while True:
        cdist(np.ones((500, 2)), np.ones((500, 2)))

@cli.app.command()
def refit(path: str):
    site_hub._WATCH_S = 0.01
    site = Site(path)
    with site_hub.SiteHub(site, method="mean-knn"):
        site_hub.Locator = endless_fit
        site.edit({"rps": {"new": {"x": 2, "y": 2}}})
        fitting.wait()

cli.main()
"""


def test_leaving_during_a_refit_neither_waits_nor_aborts(small):
    command = [sys.executable, "-c", _EXIT_DURING_A_REFIT, "refit", small.path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
