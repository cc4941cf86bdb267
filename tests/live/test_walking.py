import queue

import pytest

import qaknn
from qaknn.core.errors import LinkError, SiteError
from qaknn.live import walk as walking
from qaknn.sources import poller
from qaknn.store.edits import Editor
from tests.helpers import bssid, until

ROUTE = [(0, 0), (10, 0), (10, 10)]


class Scanner:
    """Its scans take 2 s by a clock that the test sets. A walk at 1 m/s has x = time."""

    name = "wsta"

    def __init__(self):
        self.now = -2.0
        self.requests = 0
        self.levels = {bssid(1): -50}
        self._coming = queue.Queue()

    def scans(self, count):
        self.requests += 1
        for _ in range(count):
            event = self._coming.get()
            try:
                if isinstance(event, Exception):
                    raise event
                yield event
            finally:
                self._coming.task_done()

    def deliver(self, event):
        self._coming.put(event)
        self._coming.join()

    def until(self, moment):
        while (end := self.now // 2 * 2 + 2) <= moment:
            self.now = end
            self.deliver(qaknn.Scan(end, self.levels))
        self.now = moment


@pytest.fixture
def scanner(monkeypatch):
    monkeypatch.setattr(walking, "_LAST_SCAN_S", 0)
    monkeypatch.setattr(poller, "RETRY_S", 0)
    return Scanner()


@pytest.fixture
def walk(site, scanner):
    with qaknn.Walk(site, scanner, ROUTE, clock=lambda: scanner.now) as walk:
        until(lambda: scanner.requests)
        scanner.until(0)
        yield walk


def play(walk, scanner, *steps):
    for moment, action in steps:
        scanner.until(moment)
        getattr(walk, action)()


def placed(site):
    return [tuple(spot) for each in site.captures() for spot in each.truth.xy.round(2).tolist()]


FIRST_LEG = [(1, 0), (3, 0), (5, 0), (7, 0), (9, 0)]
SECOND_LEG = [(10, 1), (10, 3), (10, 5), (10, 7), (10, 9)]


def test_scans_are_placed_by_their_middles_and_are_no_rps(site, walk, scanner):
    play(walk, scanner, (4, "corner"), (14, "corner"), (24, "corner"), (30, "close"))
    assert placed(site) == FIRST_LEG + SECOND_LEG
    (capture,) = site.captures()
    assert (capture.state, capture.times[0], len(site.layout.rps)) == ("finished", 5, 16)
    assert (Editor(site).undo(), site.captures()) == ("capturing walk 1", [])


def test_the_scan_under_way_at_a_corner_is_placed_when_it_arrives(site, walk, scanner):
    play(walk, scanner, (3.5, "corner"), (13.5, "corner"))
    assert walk.progress.saved == len(placed(site)) == 4
    scanner.until(14)
    assert placed(site)[-1] == (9.5, 0)


@pytest.mark.parametrize(
    "steps",
    [
        [(0, "corner"), (6, "corner"), (8, "back"), (10, "corner"), (20, "corner")],
        [(0, "corner"), (10, "corner"), (14, "corner"), (16, "back"), (20, "corner")],
        [(0, "corner"), (2, "back"), (4, "corner"), (14, "corner"), (24, "corner")],
        [(0, "corner"), (4, "pause"), (24, "resume"), (30, "corner"), (40, "corner")],
        [(0, "corner"), (10, "corner"), (10, "pause"), (20, "resume"), (30, "corner")],
        [(0, "corner"), (10, "corner"), (26, "again"), (40, "corner"), (50, "corner")],
        [(0, "corner"), (4, "skip"), (6, "back"), (10, "corner"), (20, "corner")],
    ],
)
def test_slips_and_pauses_leave_the_same_survey(site, walk, scanner, steps):
    play(walk, scanner, *steps)
    assert walk.progress.done
    assert placed(site) == FIRST_LEG + SECOND_LEG
    walk.close()
    assert placed(site) == FIRST_LEG + SECOND_LEG


def test_a_tap_that_is_taken_back_leaves_the_file_at_once(site, walk, scanner):
    play(walk, scanner, (0, "corner"), (10, "corner"), (14, "corner"), (16, "back"))
    assert placed(site) == FIRST_LEG
    walk.close()
    assert placed(site) == FIRST_LEG


def test_a_walk_is_one_step_to_undo_from_its_first_leg(site, walk, scanner):
    play(walk, scanner, (0, "corner"), (10, "corner"))
    assert Editor(site).last_step() == "capturing walk 1"
    play(walk, scanner, (12, "back"))
    assert (Editor(site).last_step(), site.captures()) == (None, [])
    play(walk, scanner, (14, "corner"), (24, "corner"), (26, "close"))
    Editor(site).undo()
    assert (Editor(site).last_step(), site.captures()) == (None, [])


def test_a_skipped_leg_has_no_scans(site, walk, scanner):
    play(walk, scanner, (0, "corner"), (2, "skip"), (20, "corner"), (30, "corner"))
    assert placed(site) == SECOND_LEG


def test_a_lost_link_leaves_a_gap_and_shifts_nothing(site, walk, scanner):
    play(walk, scanner, (0, "corner"))
    scanner.until(4)
    scanner.now = 12
    scanner.deliver(LinkError("No answer."))
    assert until(lambda: walk.progress.trouble and scanner.requests == 2)
    walk.corner()
    play(walk, scanner, (22, "corner"))
    assert walk.progress.trouble is None
    assert placed(site) == [(0.83, 0), (2.5, 0), *SECOND_LEG]


def test_a_walk_that_hears_nothing_is_not_kept(site, walk, scanner):
    scanner.levels = {}
    play(walk, scanner, (2, "corner"))
    assert "No AP was heard" in walk.progress.trouble
    play(walk, scanner, (12, "corner"))
    assert walk.progress.saved == 0
    play(walk, scanner, (14, "close"))
    assert (site.captures(), walk.progress.saved) == ([], 0)
    assert "No AP was heard" in walk.progress.trouble


def test_only_scans_that_hear_an_ap_are_saved(site, walk, scanner):
    scanner.levels = {bssid(99): -50}
    play(walk, scanner, (0, "corner"), (10, "corner"))
    assert (walk.progress.saved, walk.progress.scanning) == (0, False)
    scanner.levels = {bssid(1): -50}
    play(walk, scanner, (20, "corner"))
    assert (walk.progress.trouble, placed(site)) == (None, SECOND_LEG)


@pytest.mark.parametrize(
    ("route", "floor", "problem"),
    [
        ([(1, 1), (1, 1)], None, "two corners"),
        ([(1, 1), (4000, 1)], None, "in metres"),
        ([(1, 1), (float("nan"), 1)], None, "in metres"),
        (ROUTE, 2, "no floor 2"),
    ],
)
def test_a_bad_route_is_refused(site, scanner, route, floor, problem):
    with pytest.raises(SiteError, match=problem):
        qaknn.Walk(site, scanner, route, floor)
