"""The history's file: what goes in, what is forgotten, and how it follows edits."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qaknn.core.history import Span, Visit
from qaknn.core.layout import Plan
from qaknn.store.edits import Editor
from qaknn.store.history import History
from qaknn.store.site import Site
from tests import helpers


@pytest.fixture
def home(tmp_path):
    return Site.create(tmp_path / "a home?#", {"zones": helpers.HALVES})


def stay(site, start, end, zone="west", wsta="cat", floor=None):
    span = Span(wsta, start, end, 1, 2, 0.5, floor, zone, "ok")
    return History(site).fill([span], [Visit(wsta, zone, start, end)])


def stays(rows):
    return [(row.start, row.end, row.zone) for row in rows]


def test_a_history_of_format_1_opens_whole(home):
    history = History(home)
    with closing(sqlite3.connect(history.path)) as db:
        db.executescript((Path(__file__).parent / "formats" / "history-1.sql").read_text())
    edits = '[{"id": 9, "zones": ["den", "study"], "scale": 2.0, "shift_m": [1.0, 0.0]}]'
    helpers.write(home.path / "history-edits.json", edits)
    start = 1_800_000_000
    placed = Span("cat", start, start + 60.5, 4, -0.5, 1.6, 1, "study", "ok")
    unplaced = Span("cat", start + 60.5, start + 61, None, None, None, None, None, "no-signal")
    assert history.trail() == [placed, unplaced]
    assert history.visits() == [Visit("cat", "study", start, start + 60.5)]
    assert history.last_seen() == [placed]
    assert history.period() == (start, start + 61)
    assert stay(home, start, start + 70) == 1


STEPS = st.tuples(st.integers(0, 9), st.integers(1, 6), st.sampled_from("ab-"))  # "-" forgets


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(STEPS, max_size=6))
def test_filling_and_forgetting_agree_with_a_list_of_seconds(tmp_path_factory, steps):
    site = Site.create(tmp_path_factory.mktemp("site"))
    history = History(site)
    expected = {}
    for start, length, zone in steps:
        seconds = range(start, start + length)
        if zone == "-":
            history.forget(None, start, start + length)
            expected = {second: z for second, z in expected.items() if second not in seconds}
        else:
            stay(site, start, start + length, zone)
            expected = dict.fromkeys(seconds, zone) | expected
    for rows in (history.trail(), history.visits()):
        kept = [(s, row.zone) for row in rows for s in range(int(row.start), int(row.end))]
        assert kept == sorted(expected.items())


def test_a_period_leaves_out_what_only_touches_it(home):
    for start, zone in ((0, "west"), (10, "east"), (20, "west")):
        stay(home, start, start + 10, zone)
    history = History(home)
    assert stays(history.trail(10, 20)) == stays(history.visits(10, 20)) == [(10, 20, "east")]
    assert stays(history.at(10)) == [(10, 20, "east")]


def test_a_forgotten_wsta_leaves_no_trace_while_another_program_has_the_file_open(home):
    stay(home, 0, 10)
    history = History(home)
    with closing(sqlite3.connect(history.path)) as other:
        other.execute("SELECT * FROM wstas").fetchall()
        stay(home, 1_800_000_000, 1_800_000_010, wsta="grandmother")
        files = list(home.path.glob("history.sqlite*"))
        traces = b"grandmother", (1_800_000_000_000).to_bytes(6)

        def found():
            return [any(trace in file.read_bytes() for file in files) for trace in traces]

        assert found() == [True, True]
        assert [file.stat().st_mode & 0o777 for file in files] == [0o600] * 3
        assert history.forget("Grandmother") == 1
        assert found() == [False, False]
    assert history.wstas() == ["cat"]


def test_pruning_gives_space_back(home):
    history = History(home)
    history.write([Span("cat", t, t + 1, t, 0, 1, None, None, "ok") for t in range(3000)], [])
    size = history.path.stat().st_size
    history.prune(2990.5)
    assert history.period() == (2990.5, 3000)
    assert history.path.stat().st_size < size / 2


def test_git_ignores_the_history_of_a_site_from_an_earlier_release(home):
    helpers.write(home.path / ".gitignore", "secrets.toml\n.cache/\n.lock\n.pending/\n.*.tmp\n")
    stay(home, 0, 10)
    Editor(home).rename_zone("west", "den")
    subprocess.run(["git", "init", "-q"], cwd=home.path, check=True)
    listed = subprocess.check_output(["git", "status", "--short"], cwd=home.path, text=True)
    assert listed.split() == ["??", ".gitignore", "??", "site.toml"]


def test_it_follows_a_rename_with_its_undo_and_redo(home):
    editor = Editor(home)
    stay(home, 0, 10)
    editor.rename_zone("west", "den")
    stay(home, 10, 20, "den")
    for step, zone in ((str, "den"), (editor.undo, "west"), (editor.redo, "den")):
        step()
        assert stays(History(home).visits()) == [(0, 20, zone)]
        assert {span.zone for span in History(home).trail()} == {zone}


def test_undo_parts_two_zones_that_were_joined(tmp_path):
    rps = {zone: {"x": x, "y": 0, "zone": zone} for x, zone in enumerate(["west", "east"])}
    site = Site.create(tmp_path / "site", {"rps": rps})
    stay(site, 0, 10)
    stay(site, 10, 20, "east")
    Editor(site).rename_zone("west", "east")
    stay(site, 20, 30, "east")
    assert stays(History(site).visits()) == [(0, 30, "east")]
    Editor(site).undo()
    assert stays(History(site).visits()) == [(0, 10, "west"), (10, 30, "east")]


def test_it_follows_floors_and_the_plan_of_one(home):
    def places():
        return [(s.floor, s.zone, s.x, s.y, s.radius_m) for s in History(home).trail()]

    editor = Editor(home)
    stay(home, 0, 10)
    editor.add_floor(1)
    editor.add_zone("west", helpers.HALVES["west"]["polygon"], 1)
    stay(home, 20, 30, floor=1)
    editor.change("adding a plan", {"plans": {"up.png": {"width_m": 4, "floor": 1}}})
    editor.move_plan("up.png", Plan(x=5, width_m=4, floor=1), carry=False)
    editor.move_plan("up.png", Plan(x=6, y=1, width_m=12, floor=1), carry=True)
    editor.rename_zone("west", "loft", 1)
    editor.rename_floor("1", "attic")
    assert places() == [(0, "west", 1, 2, 0.5), ("attic", "loft", -6, 7, 1.5)]
    assert [visit.zone for visit in History(home).visits()] == ["west", "loft"]
    History(home).write([Span("cat", 40, 50, -6, 7, 1.5, "attic", "loft", "ok")], [])
    for _ in range(3):
        editor.undo()
    assert places() == [(0, "west", 1, 2, 0.5), *[(1, "west", 1, 2, 0.5)] * 2]


def test_a_wsta_that_is_spelt_anew_is_forgotten_whole(home):
    stay(home, 0, 5, wsta="phone")
    stay(home, 6, 9, wsta="Phone")
    history = History(home)
    assert (history.wstas(), len(history.trail())) == (["Phone"], 2)
    history.forget("phone")
    assert history.wstas() == []
