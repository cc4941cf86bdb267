from collections import Counter

from qaknn.engine.hub import Hub
from qaknn.sources.connection import connect_all
from tests.helpers import fixes, run, until


def test_a_recording_of_two_wstas_replays_to_the_same_fixes(room, tmp_path):
    walk = tmp_path / "walk.csv"
    with room.wsta("=one", 0.02), room.wsta("two", 0.03) as second:
        second.x = 0.3
        live = fixes("live", room.site.path, "--count", 40, "--record", walk)
        assert "exists" in run("live", room.site.path, "--record", walk, ok=False).stderr
    assert {fix["wsta"] for fix in live} == {"=one", "two"}
    assert fixes("track", room.site.path, walk) == live


def test_a_stuck_wsta_does_not_hold_up_another(room):
    seen = Counter()
    with room.wsta("stuck", 4), room.wsta("quick", 0.005):
        hub = Hub(room.site, connect_all(room.site, None))
        with hub.listening(lambda fix, scan: seen.update([fix.wsta])), hub:
            until(lambda: seen["quick"] >= 30)
            assert seen["stuck"] <= 1


def test_a_dropped_capture_is_gone_from_the_fixes_that_follow(room):
    with room.wsta(scan_s=0.02) as carrier:
        carrier.x, carrier.y = spot = 0.4375, 0.445
        with Hub(room.site, connect_all(room.site, None), "quartile-majority") as hub:

            def where():
                fix = hub.sightings()[0].fix
                return fix.x, fix.y

            until(lambda: where() == spot)
            room.site.drop([room.site.captures()[0].path])
            until(lambda: where() not in (spot, (None, None)))
