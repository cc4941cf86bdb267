"""Correcting a site, and taking that back."""

import errno
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from qaknn.cli import app
from qaknn.core.errors import ChoiceNeeded, SiteError
from qaknn.core.fix import Finding
from qaknn.core.layout import Plan
from qaknn.store.edits import Editor
from qaknn.store.observations import Observations
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.fakes.terminal import run
from tests.helpers import snapshot, write
from tests.store.capturing import capture_at

LEFT = [[0, 0], [1, 0], [1, 1], [0, 1]]
WIDE = [[0, 0], [3, 0], [3, 1], [0, 1]]


@pytest.fixture
def editor(small):
    return Editor(small)


def in_use(site):
    return site.layout_text(), snapshot(site.captures_path)


def captured(editor, rp, level=-50, redo=False, finish=True):
    capture_at(editor.site, rp, dict.fromkeys(editor.site.layout.aps, level), redo, finish)


def level_at(site, rp, ap="A"):
    survey = site.survey()
    return survey.means_dbm[[place.name for place in survey.places].index(rp), survey.aps.index(ap)]


def test_a_rename_keeps_the_survey_the_order_and_the_comment(small, editor):
    before = small.survey().means_dbm
    write(small.layout_path, small.layout_text().replace("}\ndoor", "}  # by the lamp\ndoor"))
    editor.rename("ap", "a", "Große Halle")
    editor.rename("rp", "desk", "table")
    assert list(small.layout.aps) == ["Große Halle", "B", "C"]
    assert "table = {x = 0.5, y = 0.5}  # by the lamp" in small.layout_text()
    np.testing.assert_array_equal(small.survey().means_dbm, before)
    with pytest.raises(SiteError, match="in use"):
        editor.rename("rp", "table", "DOOR")


def test_an_entry_in_the_long_form_can_be_renamed(small, editor):
    write(small.layout_path, small.layout_text() + "\n[rps.mine]\nx = 1\ny = 2\n")
    editor.rename("rp", "mine", "yours")
    editor.rename("rp", "desk", "table")
    assert set(small.layout.rps) == {"table", "door", "sofa", "yours"}


def test_moving_a_surveyed_rp_asks_what_is_meant(small, editor):
    before = in_use(small)
    with pytest.raises(ChoiceNeeded):
        editor.change_rp("desk", {"x": 0.9})
    assert in_use(small) == before
    editor.change_rp("desk", {"x": 0.9}, "keep")
    editor.change_rp("door", {"x": 2.9}, "drop")
    editor.change_rp("door", {"x": 2.5})
    editor.change_rp("sofa", {"zone": "lounge"})
    assert (small.survey().places[0].x, level_at(small, "desk")) == (0.9, -41)
    assert (small.snapshot().pending_rps(), small.warnings()) == (["door"], [])


def test_floors_and_zones(small, editor):
    editor.add_zone("hall", LEFT)
    editor.add_floor("attic")
    editor.add_zone("hall", WIDE, "attic")
    editor.add_rp(1, 1, "attic", name="bed")
    captured(editor, "bed")
    with pytest.raises(SiteError, match="in use on that floor"):
        editor.add_zone("Hall", LEFT, 0)
    editor.reshape_zone("hall", WIDE, 0)
    editor.rename_floor(0, "ground")
    editor.rename_zone("hall", "loft", "attic")
    outlines = [(name, zone.floor, zone.polygon[1]) for name, zone in small.layout.outlines()]
    assert outlines == [("hall", "ground", (3, 0)), ("loft", "attic", (3, 0))]
    assert [place.floor for place in small.survey().places] == ["ground"] * 3 + ["attic"]
    editor.remove_floor("attic")
    assert (small.layout.floors(), list(small.layout.zones)) == (["ground"], ["hall"])
    assert (len(small.captures()), small.warnings()) == (3, [])


def test_rooms_by_name_stay_on_no_floor_until_they_are_outlined(tmp_path):
    site = import_survey(tmp_path / "site", {"zone": ["office", "den"], "A": [-40, -70]}).site
    editor = Editor(site)
    editor.add_floor(1)
    editor.add_zone("office", LEFT, 1)
    editor.rename_zone("office", "study", 1)
    editor.rename_zone("study", "den", 1)  # which joins the two
    editor.rename_zone("den", "loft", 1)
    editor.add_zone("cellar")
    editor.remove_floor(0)
    by_zone = site.snapshot().captures_by_zone
    assert {zone: len(each) for zone, each in by_zone.items()} == {"loft": 2, "cellar": 0}


def test_a_retired_ap_does_not_bring_a_removed_floor_back(small, editor):
    editor.add_floor(1)
    editor.place_ap("A", {"x": 1, "y": 1, "floor": 1})
    editor.retire_aps(["A"])
    editor.remove_floor(1)
    editor.restore_ap("A")
    assert (small.layout.floors(), small.layout.aps["A"].x) == ([0], None)


def test_a_move_that_was_noticed_is_forgotten_when_its_frame_changes(small, editor):
    editor.change("adding a plan", {"plans": {"p.png": {"width_m": 4}}})
    editor.place_ap("A", {"x": 1, "y": 0})
    observations = Observations(small)
    observations.keep(small.snapshot(), [Finding("moved", ("A",), x=3, y=3)])
    assert observations.findings(small.snapshot())
    editor.move_plan("p.png", Plan(width_m=8), carry=True)
    assert not observations.findings(small.snapshot())


def test_captures_may_be_on_another_disk(small, editor, tmp_path, monkeypatch):
    disk = small.captures_path.rename(tmp_path / "disk")
    small.captures_path.symlink_to(disk)
    replace = os.replace

    def within_a_disk(source, target):
        if len({disk in Path(path).parent.resolve().parents for path in (source, target)}) > 1:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(source, target)

    monkeypatch.setattr(os, "replace", within_a_disk)
    before = in_use(small)
    editor.rename("rp", "desk", "table")
    editor.remove_rp("door")
    assert [capture.truth.name for capture in small.captures()] == ["table", "sofa"]
    editor.undo()
    editor.undo()
    assert in_use(small) == before
    disk.rename(tmp_path / "unplugged")
    with pytest.raises(SiteError, match="Connect its disk"):
        editor.rename("rp", "desk", "table")


def test_a_rescaled_plan_can_carry_what_is_on_it(small, editor):
    editor.change("adding a plan", {"plans": {"p.png": {"x": 0, "y": 0, "width_m": 4}}})
    editor.add_zone("hall", LEFT)
    editor.place_ap("A", {"x": 1, "y": 0})
    editor.place_ap("B", {"x": 2, "y": 1})
    editor.retire_aps(["B"])
    editor.resize_room(3, 2.5)
    with pytest.raises(ChoiceNeeded):
        editor.move_plan("p.png", Plan(width_m=8))
    editor.move_plan("p.png", Plan(x=1, width_m=8), carry=True)
    editor.move_plan("p.png", Plan(width_m=5), carry=False)
    layout = small.layout
    assert (layout.aps["A"].x, layout.zones["hall"][0].polygon[2]) == (3, (3, 2))
    assert (layout.room.walls, layout.retired_aps["B"].x) == ((1, 0, 7, 5), 5)
    assert small.survey().area.outlines[-1].corners[::2] == ((1, 0), (7, 5))
    assert small.survey().xy.tolist() == [[2, 1], [6, 1], [4, 4.5]]


def test_an_interrupted_redo_keeps_the_good_capture(small, editor):
    captured(editor, "desk", redo=True, finish=False)
    assert (level_at(small, "desk"), small.snapshot().pending_rps()) == (-41, [])
    captured(editor, "desk", redo=True)
    assert level_at(small, "desk") == -50
    editor.undo()
    assert level_at(small, "desk") == -41


def test_redoing_a_zone_keeps_each_capture_until_it_is_replaced(small, editor):
    editor.add_zone("front", WIDE)
    editor.redo_zone("front")
    captured(editor, "desk")
    captured(editor, "door", finish=False)
    assert small.snapshot().pending_rps() == ["door"]
    assert (level_at(small, "desk"), level_at(small, "door")) == (-50, -60.5)


def test_redoing_the_last_round_or_all(small, editor):
    captured(editor, "desk", -80)
    editor.redo_round()
    assert small.snapshot().pending_rps() == ["desk"]
    captured(editor, "desk", -41)
    assert level_at(small, "desk") == -41
    editor.redo_all()
    captured(editor, "desk", -55)
    assert (level_at(small, "desk"), small.snapshot().pending_rps()) == (-55, ["door", "sofa"])


def test_redoing_one_ap_keeps_the_readings_of_the_others(small, editor):
    editor.redo_ap("A")
    captured(editor, "desk", -59)
    assert (level_at(small, "desk", "A"), level_at(small, "desk", "B")) == (-59, -60)
    assert np.isnan(level_at(small, "door", "A"))
    assert (small.snapshot().pending_rps(), small.warnings()) == (["door", "sofa"], [])


def test_rps_added_at_once_all_get_names(small):
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda x: Editor(Site(small.path)).add_rp(x, 3), range(4)))
    assert sorted(names) == ["RP1", "RP2", "RP3", "RP4"]


def test_an_address_update_neither_blocks_undo_nor_is_undone(small, editor):
    small.edit({"wstas": {"wsta": {"address": "http://127.0.0.1:1"}}})
    editor.add_rp(1, 1)
    editor.remove_rp("desk")
    small.edit({"wstas": {"wsta": {"address": "http://127.0.0.1:2"}}})
    assert [editor.undo(), editor.undo()] == ["removing desk", "adding RP1"]
    assert list(small.layout.rps) == ["desk", "door", "sofa"]
    assert (small.layout.wstas["wsta"].address[-1], level_at(small, "desk")) == ("2", -41)


def test_a_refused_undo_keeps_its_step(small, editor):
    editor.add_rp(7, 1)
    text = small.layout_text()
    write(small.layout_path, text.replace("x = 7", "x = 8"))
    with pytest.raises(SiteError, match="has changed since adding RP1"):
        editor.undo()
    write(small.layout_path, text)
    assert Editor(Site(small.path)).undo() == "adding RP1"


def test_undo_never_overwrites_a_capture_that_was_edited_since(small, editor):
    editor.rename("rp", "desk", "table")
    path = small.snapshot().captures_by_rp["table"][0].path
    renamed = path.read_bytes()
    write(path, renamed.replace(b"-40", b"-30"))
    corrected = in_use(small)
    with pytest.raises(SiteError, match=f"{path.name} has changed since renaming desk"):
        editor.undo()
    assert in_use(small) == corrected
    write(path, renamed)
    assert editor.undo() == "renaming desk"


def test_a_new_step_ends_redo(small, editor):
    editor.remove_rp("desk")
    editor.undo()
    editor.change_rp("door", {"x": 2.5})  # which changes nothing
    assert editor.next_step() == "removing desk"
    captured(editor, "door")
    with pytest.raises(SiteError, match="nothing to redo"):
        editor.redo()


def test_redo_overwrites_no_hand_edit(small, editor):
    editor.rename("rp", "desk", "table")
    editor.undo()
    for path, old, new in [
        (small.layout_path, b"desk = {x = 0.5", b"desk = {x = 0.6"),
        (small.captures()[0].path, b"-40", b"-30"),
    ]:
        undone = path.read_bytes()
        write(path, undone.replace(old, new))
        with pytest.raises(SiteError, match=f"{path.name} has changed since renaming desk was"):
            editor.redo()
        write(path, undone)
    assert editor.redo() == "renaming desk"


def test_a_capture_that_was_copied_back_and_edited_is_not_overwritten(small, editor):
    path = small.captures()[0].path
    corrected = path.read_bytes().replace(b"-40", b"-30")
    editor.drop_captures("desk")
    write(path, corrected)
    with pytest.raises(SiteError, match="has changed since dropping"):
        editor.undo()
    assert path.read_bytes() == corrected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_undo_gives_back_the_very_bytes_that_a_spreadsheet_or_an_editor_saved(
    small, editor, encoding
):
    path = small.captures()[0].path
    head, first, last = path.read_text(encoding="utf-8-sig").splitlines()
    saved = f'{head},note\r\n{first},"fenêtre\nouverte"\r\n{last},\r\n'
    write(path, saved.encode(encoding))
    write(small.layout_path, f"# fenêtre\n{small.layout_text()}".encode(encoding))
    before = path.read_bytes(), small.layout_path.read_bytes()
    editor.rename("rp", "desk", "Küche")
    assert (small.captures()[0].truth.name, small.warnings()) == ("Küche", [])
    for _ in range(2):
        assert '"fenêtre\nouverte"' in path.read_text("cp1252" if encoding == "cp1252" else "utf-8")
        editor.undo()
        assert (path.read_bytes(), small.layout_path.read_bytes()) == before
        editor.redo()


def test_an_ap_or_an_rp_can_go_to_another_floor(small, editor):
    editor.add_floor(1)
    with pytest.raises(ChoiceNeeded):
        editor.change_rp("desk", {"floor": 1})
    with pytest.raises(SiteError, match="no floor 7"):
        editor.change_rp("desk", {"floor": 7}, "keep")
    editor.change_rp("desk", {"floor": "1"}, "keep")
    editor.change_rp("door", {"floor": 1}, "drop")
    editor.place_ap("A", {"floor": 1})
    survey = small.survey()
    assert [(place.name, place.floor) for place in survey.places] == [("desk", 1), ("sofa", 0)]
    assert (survey.ap_floors[0], small.warnings()) == (1, [])


def test_an_import_can_be_undone(small, editor):
    assert editor.undo() == "importing small.csv"
    assert (small.layout.rps, list(small.captures())) == ({}, [])
    assert len(snapshot(small.dropped_path)) == 3
    with pytest.raises(SiteError, match="nothing to undo"):
        editor.undo()


def test_a_step_cannot_reach_out_of_the_site(small, editor, tmp_path):
    step = next((small.cache_path / "undo").glob("0*.json"))
    write(step, step.read_text().replace('"moves": []', '"moves": [["taken.csv","../small.csv"]]'))
    with pytest.raises(SiteError, match="outside"):
        editor.undo()
    assert (tmp_path / "small.csv").exists()


@pytest.mark.parametrize("seed", range(4))
def test_any_run_of_edits_keeps_the_site_sound_and_undoes_to_where_it_was(small, editor, seed):
    rng = random.Random(seed)

    def pick(names):
        return rng.choice([*names, "other"])

    edits = [
        lambda s: editor.add_rp(rng.random(), 3, pick(s.floors()) if s.floors() else None),
        lambda s: editor.change_rp(pick(s.rps), {"x": rng.random()}, pick(["keep", "drop"])),
        lambda s: editor.remove_rp(pick(s.rps)),
        lambda s: editor.rename("rp", pick(s.rps), pick(["desk", "door"])),
        lambda s: editor.rename("ap", pick(s.aps), pick("AB")),
        lambda s: editor.retire_aps([pick(list(s.aps)[1:])]),
        lambda s: editor.restore_ap(pick(s.retired_aps)),
        lambda s: editor.add_zone("hall", WIDE, pick(s.floors())),
        lambda s: editor.rename_zone(pick(s.zones), pick(["hall"])),
        lambda s: editor.add_floor(rng.randrange(3)),
        lambda s: editor.rename_floor(pick(s.floors()), rng.randrange(4)),
        lambda s: editor.remove_floor(pick(s.floors())),
        lambda s: editor.redo_all(),
        lambda s: editor.redo_ap(pick(s.aps)),
        lambda s: captured(editor, pick(s.rps), redo=rng.random() < 0.3, finish=rng.random() < 0.7),
    ]
    earlier = []
    steps_before = len(list(small.cache_path.glob("undo/*.json")))
    for _ in range(40):
        before = in_use(small)
        with suppress(SiteError):
            rng.choice(edits)(small.layout)
        assert small.warnings() == []
        if len(list(small.cache_path.glob("undo/*.json"))) > steps_before + len(earlier):
            earlier.append(before)
        else:
            assert in_use(small) == before
    assert len(earlier) > 10
    states = [*earlier, in_use(small)]
    for _ in range(2):
        for before in reversed(earlier):
            label = editor.undo()
            assert (in_use(small), editor.next_step()) == (before, label)
        for after in states[1:]:
            assert (editor.redo(), in_use(small)) == (editor.last_step(), after)
    assert editor.next_step() is None


def test_the_commands(small):
    def qaknn(words, typed=""):
        command, *rest = words.split()
        arguments = [command, str(small.path), *rest]
        return CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False).stderr

    with pytest.raises(SiteError, match="--keep-scans or --survey-anew"):
        qaknn("edit move rp desk -1,2")
    assert "Finished moving desk" in qaknn("edit move rp desk -1,2", typed="1\n")
    assert "Nothing needed to change" in qaknn("edit move rp desk -1,2")
    for words in (
        "rename ap A hall",
        "move ap hall 0,1 --height 2",
        "retire C",
        "zone den 0,0 1,0 1,1",
        "zone den -2,0 1,0 1,3",
        "add-floor -1",
        "zone den 0,0 1,0 1,1 --floor -1",
        "resize 6x4",
        "move ap B --floor -1",
        "remove rp sofa",
        "remove floor 0",
    ):
        qaknn(f"edit {words}")
    assert "Undid removing floor 0" in qaknn("undo")
    assert "Redid removing floor 0" in qaknn("redo")
    qaknn("undo")
    layout = small.layout
    assert layout.aps["B"].floor == -1
    assert (list(layout.aps), layout.aps["hall"].z, layout.room.width_m) == (["hall", "B"], 2, 6)
    assert [(zone.floor, zone.polygon[0]) for zone in layout.zones["den"]] == [
        (0, (-2, 0)),
        (-1, (0, 0)),
    ]
    assert small.survey().xy.tolist() == [[-1, 2], [2.5, 0.5]]


def test_a_change_to_many_captures_is_whole_even_if_one_file_holds_it_up(tmp_path, monkeypatch):
    table = {"point": range(80), "x": range(80), "y": [0] * 80, "A": [-40] * 80}
    site = import_survey(tmp_path / "site", table).site
    before = in_use(site)
    held = site.captures()[50].path
    replace = type(held).replace

    def refusing(source, target):
        if target == held:
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(type(held), "replace", refusing)
        with pytest.raises(SiteError, match=f"waiting for .*{held.name}"):
            Editor(site).add_floor(1)
    assert [capture.truth.floor for capture in site.captures()] == [0] * 80
    Editor(site).undo()
    assert in_use(site) == before


def test_a_basement_is_a_floor_and_a_mistyped_option_is_no_name(small):
    for words in ("add-floor -1", "rename floor -1 -2", "remove floor -2"):
        run("edit", small.path, *words.split())
    assert small.layout.floors() == [0]
    for words in ("add-floor --yes", "rename ap A -y", "remove --yes rp desk", "zone --flor 1"):
        assert "no option -" in run("edit", small.path, *words.split(), ok=False).stderr


def test_a_zone_is_not_sought_on_a_floor_that_the_site_lacks(small, editor):
    with pytest.raises(SiteError, match="survey has no floors"):
        editor.add_zone("attic", [(0, 0), (1, 0), (1, 1)], floor=3)
    editor.add_floor(1)
    editor.change_rp("desk", {"zone": "study"})
    with pytest.raises(SiteError, match="Floor 7 has no zone study"):
        editor.rename_zone("study", "office", floor=7)


def test_a_site_that_was_moved_away_is_not_made_again(small, editor):
    small.path.rename(small.path.with_name("moved"))
    with pytest.raises(SiteError, match="no longer there"):
        editor.add_floor(1)
    assert not small.path.exists()


def test_a_survey_gets_the_floor_of_its_aps_with_the_second_floor(small, editor):
    small.edit({"aps": {name: {"floor": 1} for name in small.layout.aps}})
    editor.add_floor(2)
    assert (small.layout.floors(), small.layout.rps["desk"].floor) == ([1, 2], 1)
