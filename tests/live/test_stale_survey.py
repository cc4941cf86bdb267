from dataclasses import replace

import numpy as np

from qaknn.boards.doctor import check_site
from qaknn.core.assembly import Snapshot
from qaknn.core.capture import AlongPath
from qaknn.core.fix import Finding, Fix
from qaknn.live.findings import Observer
from qaknn.store.edits import Editor
from qaknn.store.observations import Observations
from tests.fakes.terminal import run


def stale_at(site, *rps):
    spots = [(site.layout.rps[rp].x + 0.1, site.layout.rps[rp].y, None) for rp in rps]
    return Finding("stale", (), spots=tuple(spots), radius_m=0.3)


def stale_places(site, snapshot=None):
    findings = Observations(site).findings(snapshot or site.snapshot())
    return [place for finding in findings for place in finding.places]


def test_stale_places_are_named_marked_undone_and_cleared_one_by_one(surveyed):
    for rp in ("RP1", "RP2"):
        Observations(surveyed).keep(surveyed.snapshot(), [stale_at(surveyed, rp)])
    editor = Editor(surveyed)
    editor.rename("rp", "RP2", "door")
    assert any("near RP1, door. To capture there again" in line for line in check_site(surveyed))
    assert "qaknn undo" in run("accept", surveyed.path, "--yes").stderr
    assert "qaknn undo" not in run("accept", surveyed.path, "--yes").stderr
    assert surveyed.snapshot().pending_rps() == ["RP1", "door"]
    editor.undo()
    assert surveyed.snapshot().pending_rps() == []
    (old,) = surveyed.snapshot().captures_by_rp["RP1"]
    editor.add_captures("capturing", {}, [replace(old, rssi_dbm=old.rssi_dbm - 3)])
    assert stale_places(surveyed) == ["door"]
    run("accept", surveyed.path, "--yes", "--dismiss")
    assert stale_places(surveyed) == []


def test_a_walk_is_named_by_position_is_not_marked_and_clears_with_another(surveyed):
    capture = surveyed.snapshot().captures[0]
    xy = np.linspace((0, 9), (12, 9), len(capture))
    rssi_dbm = capture.rssi_dbm - np.arange(len(capture))[:, None]
    walk = replace(capture, truth=AlongPath("old", xy), rssi_dbm=rssi_dbm)
    editor = Editor(surveyed)
    editor.add_captures("walking", {}, [walk])
    observations = Observations(surveyed)
    found = Finding("stale", (), spots=((0, 9, None),), radius_m=1.0)
    observations.keep(surveyed.snapshot(), [found])
    assert stale_places(surveyed) == ["(1, 9)"]
    editor.accept(*observations.findings(surveyed.snapshot()))
    assert editor.steps_made == 1
    for north_m, left in ((20, ["(1, 9)"]), (0.6, [])):
        new = replace(walk, truth=AlongPath("new", xy + np.array([0, north_m])))
        captures = [*surveyed.snapshot().captures, new]
        assert stale_places(surveyed, Snapshot(surveyed.layout, captures)) == left


def test_a_tracker_adds_and_takes_back_its_own_places_and_respects_a_dismissal(surveyed):
    observations = Observations(surveyed)
    snapshot = surveyed.snapshot()
    clock = iter(range(0, 10_000, 40))

    def after(observer, *rps):
        findings = (stale_at(surveyed, *rps),) if rps else ()
        for x in range(8):
            fix = Fix(time=next(clock), x=2.0 * x, y=0, status="ok", method="", findings=findings)
            observer.take(snapshot, fix, surveyed.layout.aps, 0.0)
        return stale_places(surveyed)

    first = Observer(observations, "first")
    assert after(first, "RP1", "RP2") == ["RP1", "RP2"]
    assert after(Observer(observations, "elsewhere")) == ["RP1", "RP2"]
    assert after(first, "RP2", "RP3") == ["RP2", "RP3"]
    observations.drop(snapshot, observations.findings(snapshot))
    assert after(first, "RP2", "RP3") == []
