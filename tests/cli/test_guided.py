"""`survey` and `walk` at the prompt. They run in this process, which is quicker."""

import csv
import os
import sys
import threading
import time

import pytest
import typer

import qaknn
from qaknn.cli import app, output
from qaknn.cli.views import guiding
from qaknn.cli.views import survey as survey_view
from qaknn.core.errors import SiteError
from qaknn.core.templates import room
from qaknn.live.site_hub import SiteHub
from qaknn.simulation.room import SimulatedRoom
from qaknn.store.edits import Editor
from tests.helpers import until
from tests.test_docs import examples


class Keyboard:
    """Each key is a line, or something to do meanwhile that gives one."""

    def __init__(self, keys):
        self._keys = iter(keys)

    def isatty(self):
        return False

    def readline(self):
        key = next(self._keys, None)
        return "" if key is None else f"{key() if callable(key) else key}\n"


@pytest.fixture
def lab(tmp_path):
    lab = SimulatedRoom(tmp_path / "lab", changes=room((3, 2), (2, 2), 4))
    with lab.wsta(scan_s=0):
        yield lab.site


@pytest.fixture
def home(lab):
    lab.edit({"rps": dict.fromkeys(lab.layout.rps), "zones": {"kitchen": {}, "hall": {}}})
    return lab


@pytest.fixture
def command(lab, monkeypatch, capsys):
    monkeypatch.setattr(survey_view, "_GLANCE_S", 0)

    def run(name, *options, keys=()):
        monkeypatch.setattr(sys, "stdin", Keyboard(keys))
        app([name, str(lab.path), *map(str, options)], standalone_mode=False)
        return capsys.readouterr().err

    return run


def after_a_leg():
    time.sleep(0.7)
    return ""


def counts(site):
    return [(capture.truth.name, len(capture)) for capture in site.captures()]


def test_one_can_skip_go_back_redo_and_name_an_rp(lab, command):
    said = command("survey", "--scans", 2, keys=["s", "b", "", "", "r", "", "oops", "rp2", "", "q"])
    assert counts(lab) == [("RP1", 2), ("RP3", 2), ("RP2", 2)]
    assert len(list(lab.dropped_path.glob("*RP3*"))) == 1
    assert "oops is not on the list" in said
    assert "1 RP to go" in said


def test_the_command_to_carry_on_keeps_the_wsta(lab, command):
    said = command("survey", "--wsta", "wsta", keys=["", "q"])
    assert f"Carry on with: qaknn survey {lab.path} --wsta wsta" in said


def test_a_redo_in_a_second_round_keeps_the_first(lab, command):
    command("survey", "--scans", 2, "--yes")
    command("survey", "--again", "--scans", 3, keys=["", "r", "", "q"])
    assert [count for name, count in counts(lab) if name == "RP1"] == [2, 3]


def test_each_capture_is_followed_by_the_error_and_the_time_left(command, monkeypatch):
    monkeypatch.setattr(survey_view, "_GLANCE_S", 60)
    said = command("survey", keys=["", "q"])
    assert "With no survey, expect a mean error of about" in said
    assert "So far, expect a mean error of about" in said
    assert "the 3 remaining RPs takes about" in said


def test_the_survey_goes_on_while_a_fit_takes_its_time(lab, command, monkeypatch):
    ended = threading.Event()

    def slow_fit(*_):
        ended.wait()
        raise SiteError("too late")

    monkeypatch.setattr("qaknn.store.locator.Locator", slow_fit)
    command("survey", "--scans", 2, keys=[""] * 4)
    ended.set()
    assert qaknn.pending_rps(lab) == []


def test_the_paper_protocol_tops_a_short_survey_up_and_qa_knn_works_after_either(
    lab, command, tmp_path
):
    lab.edit({"rps": {"RP3": None, "RP4": None}})
    for options, instances in (([], 2), (["--paper"], 44), (["--paper"], 44)):
        command("survey", "--yes", *options)
        folder = tmp_path / f"export{len(list(tmp_path.iterdir()))}"
        qaknn.export(lab, folder)
        (quartiles,) = folder.glob("*quartile*")
        rows = list(csv.reader(quartiles.read_text(encoding="utf-8").splitlines()))
        assert len(rows) - 1 == instances
        window = lab.snapshot().scans(lab.captures()[1])
        assert qaknn.Locator(lab, "quartile-majority", k=1).locate(window).x == 2.25
    assert counts(lab) == [("RP1", 10), ("RP2", 10), ("RP1", 210), ("RP2", 210)]


def test_zones_are_gone_through_added_to_and_redone(home, command):
    def zones():
        return sorted(name for name, _ in counts(home))

    assert "hall to go" in command("survey", "--seconds", 0.05, keys=["", "q"])
    assert "Every zone is surveyed" in command("survey", "--seconds", 0.05, "--yes")
    assert "--scans has no effect" in command("survey", "--scans", 2, "--yes")
    command("survey", "--zone", "Hall", "--seconds", 0.05, "--yes")
    assert zones() == ["hall", "hall", "kitchen"]
    with pytest.raises(SiteError, match="hall to go"):
        command("survey", "--redo-zone", "hall", keys=["q"])
    assert (qaknn.pending_zones(home), len(zones())) == (["hall"], 3)
    command("survey", "--seconds", 0.05, "--yes")
    assert zones() == ["hall", "kitchen"]
    with pytest.raises(SiteError, match="There is no zone attic"):
        command("survey", "--zone", "attic")


def test_a_site_with_no_aps_is_offered_those_of_the_building(home, command):
    home.edit({"aps": dict.fromkeys(home.layout.aps)})
    with pytest.raises(SiteError, match="qaknn adopt"):
        command("survey", keys=["n"])
    command("survey", "--seconds", 0.05, keys=["", "y", "", "", ""])
    assert next(iter(home.layout.aps)) == "EX1"
    assert qaknn.pending_zones(home) == []


def test_a_correction_is_one_capture_and_one_step_to_undo(home):
    with qaknn.connect(home) as wsta:
        qaknn.save_correction(home, "Hall", wsta.name, list(wsta.scans(3)))
    assert counts(home) == [("hall", 3)]
    Editor(home).undo()
    with pytest.raises(SiteError, match="has had no signal lately"):
        qaknn.save_correction(home, "hall", "wsta", [qaknn.Scan(0, {"other": -50})])
    assert counts(home) == []


def test_a_correction_does_not_stand_in_for_a_redo(home, command):
    command("survey", "--seconds", 0.05, "--yes")
    Editor(home).redo_zone("hall")
    with qaknn.connect(home) as wsta:
        qaknn.save_correction(home, "hall", wsta.name, list(wsta.scans(1)))
    assert (qaknn.pending_zones(home), len(home.captures())) == (["hall"], 3)


def test_a_walk_beside_a_hub_keeps_its_legs_through_ctrl_c(lab, command):
    def interrupt():
        until(lab.captures)
        raise KeyboardInterrupt

    with SiteHub(lab, method="mean-knn") as hub:
        until(lambda: hub.sightings()[0].rssi_dbm)
        said = command("walk", "--route", "0,0.5", "rp2", "3,2", keys=["", after_a_leg, interrupt])
    (capture,) = lab.captures()
    assert f"Saved {len(capture):,} scans as walk 1" in said
    assert (capture.state, set(capture.truth.xy[:, 1])) == ("finished", {0.5})


@pytest.mark.parametrize(
    "route", [[], ["--route", "RP1,RP3,RP4,RP2"], ["--route", "RP1 RP3 RP4 RP2"]]
)
def test_a_route_is_suggested_or_given(command, route, capsys):
    with pytest.raises(SiteError, match="The input ended"):
        command("walk", *route)
    assert "--route 0.75,0.5 0.75,1.5 2.25,1.5 2.25,0.5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "keys", "why"),
    [
        ("survey", [], "the input ended"),
        ("survey --redo RP1", [], "the input ended"),
        ("survey", ["q"], "4 RPs to go"),
        ("survey", ["s"] * 4 + [""], "4 RPs to go"),
        ("walk", ["", "q"], "between two corners"),
    ],
)
def test_saving_nothing_is_a_failure(command, words, keys, why):
    with pytest.raises(SiteError, match=f"Nothing was .*{why}"):
        command(*words.split(), keys=keys)


def test_having_nothing_to_survey_is_a_failure_unless_all_is_surveyed(lab, command):
    assert "--seconds has no effect" in command("survey", "--scans", 1, "--seconds", 9, "--yes")
    assert "Every RP is surveyed" in command("survey")
    for rp in list(lab.layout.rps):
        Editor(lab).remove_rp(rp)
    with pytest.raises(SiteError, match="The site has no RPs"):
        command("survey", "--yes")


def test_a_doubled_enter_passes_one_corner(lab, command):
    keys = ["", "", after_a_leg, "", "q"]
    said = command("walk", "--route", "0,0.5", "1,0.5", "1,2", "3,2", keys=keys)
    assert "corner 3 of 4" in said
    assert "corner 4 of 4" not in said
    assert set(lab.captures()[0].truth.xy[:, 1]) == {0.5}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")
@pytest.mark.parametrize("is_during_the_capture", [True, False])
def test_a_doubled_enter_starts_one_capture(lab, monkeypatch, is_during_the_capture):
    """The second one waits in the terminal, however long, or follows a very quick capture."""
    typist, terminal = os.openpty()
    lines = iter([b"\n\n", b"q\n"] if is_during_the_capture else [b"\n", b"\n", b"q\n"])
    ask = output.ask

    def type_and_ask(question):
        os.write(typist, next(lines))
        return ask(question)

    monkeypatch.setattr(output, "ask", type_and_ask)
    monkeypatch.setattr(guiding, "_DOUBLE_PRESS_S", 0 if is_during_the_capture else 60)
    with open(terminal) as stdin, open(typist):  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", stdin)
        app(["survey", str(lab.path), "--scans", "1"], standalone_mode=False)
    assert counts(lab) == [("RP1", 1)]


def test_a_walk_that_hears_no_ap_says_so_and_claims_no_scans(tmp_path, monkeypatch, capsys):
    lab = SimulatedRoom(tmp_path / "deaf", changes=room((3, 2), (2, 2), 4))
    lab.dead_aps.update(lab.site.layout.aps)
    monkeypatch.setattr(sys, "stdin", Keyboard(["y", "", after_a_leg, "q"]))
    with lab.wsta(scan_s=0.02), pytest.raises(SiteError, match=r"Nothing was saved\. No AP"):
        app(["walk", str(lab.site.path)], standalone_mode=False)
    assert "Saved" not in capsys.readouterr().err


def test_a_mistyped_corner_is_named(command):
    with pytest.raises(typer.BadParameter, match="'RP9' is neither"):
        command("walk", "--route", "RP1", "RP9")


def test_the_example_of_the_library_with_a_walk_and_a_room(lab, capsys):
    def after_a_whole_scan(_):
        walk = names["walk"]
        goal = len(walk._scans) + 2
        until(lambda: walk.is_closed or len(walk._scans) >= goal)

    names = {"input": after_a_whole_scan}
    lab.edit({"zones": {"hall": {}}})
    code = examples("library", "python")[-1].replace('"my-room"', repr(str(lab.path)))
    exec(code.replace("seconds=60", "seconds=0.05"), names)
    assert capsys.readouterr().out.startswith("With no survey")
    assert [name for name, _ in counts(lab)] == ["walk 1", "hall"]
