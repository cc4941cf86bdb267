import json
from dataclasses import replace

import numpy as np
import pytest

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import QaknnError
from qaknn.core.fix import Finding, Fix
from qaknn.core.scan import Scan
from qaknn.live.batch import track_file
from qaknn.live.findings import Observer
from qaknn.live.site_hub import SiteHub
from qaknn.store import observations as stored
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from tests.fakes.terminal import run
from tests.helpers import snapshot, until, write

SWAP = Finding("swapped", ("AP1", "AP2"))
SHIFT = Finding("shifted", ("AP1",), shift_db=-8.0)
MOVE = Finding("moved", ("AP1",), x=1.5, y=0.5)


def levels(site):
    return site.survey().means_dbm


def open_findings(site):
    return Observations(site).findings(site.snapshot())


class Walker:
    """Goes round the room once in 20 s, and then waits to be stopped."""

    name = "phone"

    def __init__(self, site, change, count=240):
        angles = np.arange(count) * 0.5 * 2 * np.pi / 20
        spots = 1.75 + 1.3 * np.column_stack([np.cos(angles), np.sin(angles)])
        rows = [change(site.radio.scans(x, y, 1)[0]) for x, y in spots]
        aps = list(site.layout.aps)
        self.left = [Scan(n / 2, dict(zip(aps, row, strict=True))) for n, row in enumerate(rows)]

    def scans(self, count):
        while self.left:
            yield self.left.pop(0)
        raise QaknnError("The walk is over.")

    def pace(self):
        return ""

    def close(self):
        pass


def walk(site, change):
    walker = Walker(site, change)
    with SiteHub(site, sources=[walker]) as hub:
        until(lambda: "over" in (hub.sightings()[0].trouble or ""))
    return hub


def test_a_swap_is_noticed_kept_accepted_and_undone(surveyed, caplog):
    def swapped(row):
        return row[[2, 1, 0, *range(3, 8)]]

    hub = walk(surveyed, swapped)
    assert hub.findings() == open_findings(surveyed) == [Finding("swapped", ("AP1", "AP3"))]
    assert "qaknn accept" in caplog.text
    captures = snapshot(surveyed.captures_path)
    assert "changed places" in run("accept", surveyed.path, typed="n\n").stdout
    assert open_findings(surveyed)
    run("accept", surveyed.path, "--yes")
    hub.refresh()
    assert hub.findings() == []
    assert walk(surveyed, swapped).findings() == []
    assert snapshot(surveyed.captures_path) == captures
    Editor(surveyed).undo()
    assert len(open_findings(surveyed)) == 1


def test_a_walk_that_misses_half_of_the_aps_leaves_a_stale_survey(surveyed):
    (finding,) = walk(surveyed, lambda row: np.where(np.arange(8) % 2, row, np.nan)).findings()
    assert finding.kind == "stale"
    run("accept", surveyed.path, "--yes")
    assert surveyed.snapshot().pending_rps() == list(finding.places)


def test_a_swap_needs_no_bssid_and_carries_an_earlier_shift(small):
    first, second, _ = small.layout.aps
    editor = Editor(small)
    editor.accept(replace(SHIFT, aps=(first,)))
    before = levels(small)
    swap = Finding("swapped", (first, second))
    Observations(small).keep(small.snapshot(), [swap])
    editor.accept(swap)
    np.testing.assert_array_equal(levels(small), before[:, [1, 0, 2]])
    assert open_findings(small) == []


def test_shifts_add_up_spare_later_captures_and_leave_nothing_pending(surveyed):
    editor = Editor(surveyed)
    before = levels(surveyed)
    editor.accept(SHIFT)
    first = next(iter(surveyed.layout.rps))
    contents = surveyed.snapshot()
    later = replace(contents.captures[0], columns=tuple(contents.layout.columns.values()))

    def as_read(capture):
        return Snapshot(surveyed.layout, [capture]).scans(capture).rssi_dbm

    np.testing.assert_array_equal(as_read(later), later.rssi_dbm)
    editor.accept(replace(SHIFT, shift_db=3.0))
    np.testing.assert_allclose(levels(surveyed) - before, [[-5] + [0] * 7] * len(before), atol=1e-3)
    np.testing.assert_allclose(as_read(later)[:, 0], later.rssi_dbm[:, 0] + 3)
    assert surveyed.snapshot().pending_rps() == []
    assert surveyed.warnings() == []
    editor.retire_aps(["AP1"])
    editor.restore_ap("AP1")
    np.testing.assert_allclose(levels(surveyed)[:, -1], before[:, 0] - 5, atol=1e-3)
    editor.accept(MOVE)
    assert first in surveyed.snapshot().pending_rps()
    assert np.isnan(levels(surveyed)[:, -1]).all()
    assert (surveyed.layout.aps["AP1"].x, surveyed.layout.aps["AP1"].y) == (1.5, 0.5)


def test_a_finding_follows_a_rename_and_goes_with_the_survey(surveyed):
    Observations(surveyed).keep(surveyed.snapshot(), [SHIFT])
    editor = Editor(surveyed)
    editor.rename("ap", "AP1", "hall")
    assert open_findings(surveyed) == [replace(SHIFT, aps=("hall",))]
    editor.drop_captures(next(iter(surveyed.layout.rps)))
    assert open_findings(surveyed) == []


def test_a_finding_outlasts_rest_but_not_a_walk_that_does_not_show_it(surveyed):
    observations = Observations(surveyed)
    contents = surveyed.snapshot()
    observations.keep(contents, [SWAP])
    observer = Observer(observations, "phone")

    def see(time, x, *findings):
        fix = Fix(time=time, x=x, y=0, status="ok", method="", findings=findings)
        observer.take(contents, fix, SWAP.aps, 0.0)

    for time in range(300):
        see(time, 0)
    assert open_findings(surveyed) == [SWAP]
    for time in range(300, 340):
        see(time, time % 10)
    assert open_findings(surveyed) == []
    see(341, 0, SHIFT)
    assert open_findings(surveyed) == [SHIFT]
    see(342, 0)
    assert open_findings(surveyed) == []


def test_a_read_only_site_keeps_them_in_memory(surveyed, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(stored, "write_whole", refuse)
    observations = Observations(surveyed)
    observations.keep(surveyed.snapshot(), [SWAP])
    assert observations.findings(surveyed.snapshot()) == [SWAP]
    assert open_findings(surveyed) == []


def test_an_offset_is_remembered_and_handed_to_the_next_tracker(surveyed, tmp_path, monkeypatch):
    stamp = surveyed.stamp()
    walk(surveyed, lambda row: row - 9)
    offset_db = Observations(surveyed).offset_db(surveyed.snapshot(), "Phone")
    assert offset_db == pytest.approx(-9, abs=3)
    assert surveyed.stamp() == stamp
    locator = Locator(surveyed)
    handed = []
    kind = type(locator.method)
    tracker = kind.tracker
    monkeypatch.setattr(kind, "tracker", lambda self, db: handed.append(db) or tracker(self, db))
    list(track_file(locator, write(tmp_path / "w.csv", "time,wsta,AP1\n0,phone,-50\n0,b,-50\n")))
    with SiteHub(surveyed, sources=[Walker(surveyed, np.copy, 1)]):
        until(lambda: len(handed) == 3)
    assert handed == [offset_db, 0, offset_db]


@pytest.mark.parametrize("method", ["radio-map", "quartile-centroid"])
def test_smoothing_looks_ahead_for_each_wsta_and_keeps_the_order(surveyed, tmp_path, method):
    lines = ["time,wsta," + ",".join(surveyed.layout.aps)]
    for time in range(12):
        for wsta, x in (("a" if time % 2 else "A", 0.5 + time / 5), ("b", 3)):
            lines.append(",".join(map(str, [time, wsta, *surveyed.radio.scans(x, 1, 1)[0]])))

    def track(rows, *options):
        path = write(tmp_path / "walk.csv", "\n".join([lines[0], *rows]))
        printed = run("track", surveyed.path, path, "--json", "--method", method, *options).stdout
        return [json.loads(line) for line in printed.splitlines()]

    smoothed = track(lines[1:], "--smooth")
    assert [f"{fix['time']:g},{fix['wsta']}" for fix in smoothed] == [
        ",".join(line.split(",")[:2]) for line in lines[1:]
    ]
    assert smoothed[::2] == track(lines[1::2], "--smooth")
    assert smoothed[::2] != track(lines[1::2])
    assert (smoothed[0]["covariance_m2"] is None) == (method != "radio-map")
