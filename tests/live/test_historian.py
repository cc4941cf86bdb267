"""A server's keeping of the history. The tests set the time, and stand in for its threads."""

import sqlite3
import time
from contextlib import closing

import pytest

from qaknn.core.fix import LOST, Fix
from qaknn.live.site_hub import SiteHub
from qaknn.store.edits import Editor
from qaknn.store.history import History
from qaknn.store.site import Site
from qaknn.tracking import timeline
from tests import helpers

START = 1_800_000_000


class Server:
    def __init__(self, site):
        self.now = START
        self.site = site
        self.history = History(site)
        self.events = []

    def start(self):
        self.hub = SiteHub(self.site, serving=True)
        self.hub.historian.listeners.append(self.events.append)
        self.hub.historian._is_keeping = True

    def see(self, first, last, zone="west", status="ok", save=True):
        for self.now in range(START + first, START + last + 1):
            self.hub.publish([Fix(time=self.now, wsta="cat", zone=zone, status=status, method="")])
            if save:
                self.hub.historian.save()

    def kept(self):
        return [(v.start - START, v.end - START, v.zone) for v in self.history.visits()]


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = Server(Site.create(tmp_path / "site", {"zones": helpers.HALVES}))
    monkeypatch.setattr(time, "time", lambda: server.now)
    server.start()
    return server


def test_a_stay_is_one_row_which_is_on_disk_up_to_its_last_fix(server, caplog):
    server.see(0, 5)
    assert len(server.history.trail()) == 1
    assert server.kept() == [(0, 5, "west")]
    server.start()
    server.see(7, 8)
    assert server.kept() == [(0, 5, "west"), (7, 8, "west")]
    assert caplog.text.count("days = 0") == 1


def test_a_loss_a_sleep_and_a_clock_that_is_set_back_leave_gaps_and_no_overlap(server):
    server.see(0, 2)
    server.see(4, 4, None, LOST)
    server.see(5, 7)
    server.see(100, 102)
    server.see(99, 104, "east")
    west = [(0, 2, "west"), (5, 7, "west")]
    assert server.kept() == [*west, (99, 100, "east"), (100, 102, "west"), (102, 104, "east")]


@pytest.mark.parametrize("wsta", ["cat", None])
def test_what_is_forgotten_of_a_present_stay_is_not_written_again(server, wsta):
    server.see(0, 3)
    server.see(4, 5, save=False)
    server.history.forget(wsta)
    server.hub.historian.save()
    assert server.history.wstas() == []
    server.see(6, 7)
    assert server.kept() == [(5, 7, "west")]


def test_a_rename_under_a_visit_gives_no_event_though_the_server_is_late_to_see_it(server):
    server.see(0, 2)
    editor = Editor(server.site)
    editor.rename_zone("west", "den")
    server.see(3, 4)
    server.see(5, 5, save=False)
    server.hub.refresh()
    server.see(6, 7, "den")
    assert server.kept() == [(0, 7, "den")]
    editor.undo()
    server.hub.refresh()
    server.see(8, 9)
    assert server.kept() == [(0, 9, "west")]
    assert [event.event for event in server.events] == ["enter"]


def test_the_server_follows_a_change_of_the_days(server):
    server.see(0, 2)
    for days, first in ((0, 3), (30, 6)):
        server.site.edit({"history": {"days": days}})
        server.hub.refresh()
        server.see(first, first + 2)
    assert server.kept() == [(0, 2, "west"), (5, 8, "west")]
    server.site.edit({"history": {"days": 1}})
    server.hub.refresh()
    server.see(86_406, 86_407)
    assert server.kept() == [(6, 8, "west"), (86_406, 86_407, "west")]


def test_a_damaged_file_is_reported_once_and_keeping_resumes(server, caplog, monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_WAITING", 2)
    server.start()
    server.see(0, 1)
    server.history.path.write_bytes(b"rubbish" * 1000)
    for second in range(2, 10):
        server.see(second, second, f"zone {second}")
    assert caplog.text.count("is damaged. Move it") == 1
    assert "is damaged" in server.hub.warnings[-1]
    server.history.path.unlink()
    server.see(10, 10, "zone 9")
    assert server.kept() == [(1, 2, "west"), (2, 2, "zone 2"), (8, 9, "zone 8"), (9, 10, "zone 9")]
    assert not any("history" in warning for warning in server.hub.warnings)


def test_a_full_disk_loses_nothing_once_there_is_room(server, caplog):
    resource = pytest.importorskip("resource")
    server.see(0, 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        server.see(2, 4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    server.see(5, 5)
    assert caplog.text.count("has room") == 1
    assert server.kept() == [(0, 5, "west")]


def test_a_query_under_way_does_not_hold_the_writer_up(server):
    server.see(0, 1)
    with closing(sqlite3.connect(server.history.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM spans").fetchall()
        server.see(2, 3)
        assert server.kept() == [(0, 3, "west")]


def test_a_method_that_hops_between_rps_makes_a_span_only_for_a_lasting_move():
    taken = timeline.Timeline()
    for second, x in enumerate([0, 0, 0, 3, 3, 0, 0, 3, 0, 3, 3, 3, 3]):
        taken.take(Fix(time=second, wsta="cat", x=x, y=0, status="ok", method=""))
    spans, _ = taken.changes()
    assert [(span.start, span.x) for span in spans] == [(0, 0), (11, 3)]


def test_a_clock_that_leaps_ahead_for_a_while_deletes_nothing(server, monkeypatch):
    monkeypatch.setattr("qaknn.live.historian._PRUNE_EVERY_S", 1e-9)
    server.see(0, 2)
    server.see(10**8, 10**8 + 2)
    assert server.kept()[0] == (0, 2, "west")
    a_day_on = time.monotonic() + 86_401
    monkeypatch.setattr(time, "monotonic", lambda: a_day_on)
    server.hub.historian.save()
    assert server.kept() == [(10**8, 10**8 + 2, "west")]


def test_nor_does_a_clock_that_is_ahead_at_one_start_or_at_several(server):
    server.see(0, 2)
    server.see(10, 12)
    for first in (10**8, 10**8 + 3600):
        server.now = START + first
        server.start()
        server.see(first, first + 2)
    assert server.kept()[:2] == [(0, 2, "west"), (10, 12, "west")]


def test_a_server_that_runs_now_and_then_still_deletes_what_is_old(server):
    kept_days = {0: [0], 20: [0, 20], 40: [0, 20, 40], 60: [20, 40, 60], 61: [40, 60, 61]}
    for day, kept in kept_days.items():
        server.now = START + day * 86_400
        server.start()
        server.see(day * 86_400, day * 86_400 + 2)
        assert [start // 86_400 for start, _, _ in server.kept()] == kept
