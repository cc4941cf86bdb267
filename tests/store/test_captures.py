"""What a capture means after its site has been edited by hand, and after its file has suffered."""

import logging
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qaknn.core.capture import AtRp, Capture, Column
from qaknn.store.captures import capture_text, read_capture
from qaknn.store.edits import Editor
from qaknn.store.transfers import import_survey
from tests.helpers import bssid, write
from tests.store.capturing import capture_at


def retype(site, *replacements):
    text = site.layout_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    write(site.layout_path, text)


def test_an_ap_and_an_rp_renamed_by_hand_keep_their_survey(small):
    before = small.survey().means_dbm
    retype(small, ("\nA =", "\nhall ="), ("\ndesk =", "\ntable ="))
    survey = small.survey()
    assert (survey.aps[0], survey.places[0].name, small.warnings()) == ("hall", "table", [])
    np.testing.assert_array_equal(survey.means_dbm, before)


def test_a_new_rp_with_an_old_name_inherits_nothing(small):
    retype(small, ("\ndesk =", "\ndesk = {x = 3, y = 3}\ntable ="))
    found = small.snapshot()
    assert (found.pending_rps(), len(found.captures_by_rp["table"])) == (["desk"], 1)


def test_a_new_ap_with_an_old_name_inherits_nothing(small):
    retype(small, ("\nA =", "\nA = {}\nhall ="))
    assert small.survey().chances[0].tolist() == [0, 2, 2, 2]


@pytest.mark.parametrize(("choice", "pending"), [("keep", []), ("drop", ["desk"])])
def test_an_rp_moved_by_hand_waits_to_be_told_what_that_means(small, choice, pending):
    retype(small, ("desk = {x = 0.5", "desk = {x = 0.9"))
    assert [place.name for place in small.survey().places] == ["door", "sofa"]
    assert f"qaknn edit {small.path} strays --keep" in small.warnings()[0]
    Editor(small).settle_strays(choice)
    assert (small.snapshot().pending_rps(), small.warnings()) == (pending, [])


def test_floors_that_are_added_or_renamed_by_hand_keep_their_survey(small):
    for floor in (0, "ground"):
        small.edit({"rps": {name: {"floor": floor} for name in small.layout.rps}})
        assert [place.floor for place in small.survey().places] == [floor] * 3


def test_an_ap_removed_by_hand_is_named_until_it_is_retired(small):
    small.edit({"aps": {"B": None}})
    assert "Readings of B are not used" in small.warnings()[0]
    Editor(small).retire_aps(["B"])
    assert small.warnings() == []
    Editor(small).restore_ap("B")
    assert small.survey().means_dbm[0, -1] == -60.5


def test_a_survey_stays_with_the_ap_when_its_board_changes(site):
    capture_at(site, "RP1", {"AP1": -41, "AP2": -52})
    site.edit({"aps": {"AP1": {"bssid": bssid(2)}, "AP2": {"bssid": bssid(99)}}})
    assert site.survey().means_dbm[0, :2].tolist() == [-41, -52]


def test_an_ap_that_was_typed_anew_is_known_by_its_bssid(site):
    capture_at(site, "RP1", {"AP1": -41})
    site.edit({"aps": {"AP1": None, "hall": {"bssid": bssid(1)}}})
    assert (site.survey().means_dbm[0, -1], site.warnings()) == (-41, [])


def test_a_late_ap_is_used_where_it_was_listened_for(site):
    capture_at(site, "RP1", {"AP1": -41})
    site.edit({"aps": {"late": {"bssid": bssid(99)}}})
    assert "No capture has listened for late" in site.warnings()[0]
    capture_at(site, "RP2", {"AP1": -41, "late": -60})
    assert (site.survey().chances[:, -1].tolist(), site.warnings()) == ([0, 1], [])


def test_other_networks_are_not_stored(site):
    path = capture_at(site, "RP1", {"AP1": -41, "aa:bb:cc:00:00:01": -77})
    text = path.read_text(encoding="utf-8")
    assert (bssid(1) in text, "aa:bb" in text, "-77" in text) == (True, False, False)


def test_rps_at_one_spot_in_different_zones_are_pointed_out(small):
    small.edit({"rps": {"desk": {"zone": "study"}, "twin": {"x": 0.5, "y": 0.5, "zone": "hall"}}})
    assert "desk, twin are at one spot" in small.warnings()[0]


def test_a_capture_cut_anywhere_is_named_and_gives_no_wrong_reading(small):
    whole = small.captures()[0]
    content = whole.path.read_bytes()
    for damaged in [bytes(len(content)), *(content[:size] for size in range(len(content) - 1))]:
        write(whole.path, damaged)
        found = small.snapshot()
        assert whole.path.name in small.warnings(found)[0]
        assert found.pending_rps() == ["desk"]
        for capture in found.captures_by_rp["desk"]:
            np.testing.assert_array_equal(capture.rssi_dbm, whole.rssi_dbm[: len(capture)])


def test_surveying_again_replaces_a_cut_capture(small):
    path = small.captures()[0].path
    write(path, path.read_bytes()[:-3])
    capture_at(small, "desk", {"A": -45})
    assert (small.survey().means_dbm[0, 0], small.warnings()) == (-45, [])


def test_a_warning_is_logged_once(small, caplog):
    write(small.captures_path / "mine.csv", "a,b\n1,2\n")
    with caplog.at_level(logging.WARNING):
        small.survey()
        small.survey()
    assert caplog.text.count("mine.csv is not used") == 1


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ",").encode("cp1252"),
        lambda text: (text.replace("\n", "\r\n") + ",,,,,,,,,\r\n").encode(),
        lambda text: text.replace("\n", ",note\n").rstrip().encode() + b"\n",
        lambda text: ('"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"').encode(),
    ],
)
def test_a_capture_that_a_spreadsheet_saved_reads_the_same(small, resave):
    before = small.survey().digest
    for capture in small.captures():
        write(capture.path, resave(capture.path.read_text(encoding="utf-8-sig")))
    assert (small.survey().digest, small.warnings()) == (before, [])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_capture_that_a_spreadsheet_saved_keeps_its_accents(small, encoding):
    Editor(small).rename("rp", "desk", "Küche")
    path = small.captures()[0].path
    write(path, path.read_text(encoding="utf-8-sig").encode(encoding))
    assert small.captures()[0].truth.name == "Küche"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Stue-ø", "cp1252"), ("Étage", "cp1252"), ("Łóż", "cp1250"), ("Зал", "cp1251")],
)
def test_a_short_name_that_is_misread_still_finds_its_zone_or_floor(small, name, encoding):
    editor = Editor(small)
    editor.add_floor(1)
    editor.rename_floor(0, name)
    editor.rename("rp", "desk", name)
    import_survey(small, {"zone": [name], "A": [-40]})
    before = small.survey().digest
    for capture in small.captures():
        write(capture.path, capture.path.read_text(encoding="utf-8-sig").encode(encoding))
    assert (small.survey().digest, small.warnings()) == (before, [])
    editor.rename_zone(name, "lounge")
    assert len(small.snapshot().captures_by_zone["lounge"]) == 1


@pytest.mark.parametrize(
    "copy_name",
    [
        "{} (Anna's conflicted copy 2026-12-02).csv",
        "{}.sync-conflict-20261202-100000-ABCDEFG.csv",
        "{}-LAPTOP.csv",
        "Copy of {}.csv",
    ],
)
def test_a_copy_never_counts_even_if_it_differs_or_its_original_is_dropped(small, copy_name):
    capture_at(small, "desk", {"A": -45})
    before = small.survey().digest
    for path in [capture.path for capture in small.captures()]:
        copy = path.with_name(copy_name.format(path.stem))
        write(copy, path.read_bytes().replace(b"-45", b"-46"))
    assert (small.survey().digest, len(small.warnings())) == (before, 1)
    Editor(small).drop_captures("desk")
    assert small.snapshot().pending_rps() == ["desk"]
    Editor(small).undo()
    Editor(small).settle_strays("drop")
    assert (small.survey().digest, small.warnings()) == (before, [])


def test_nor_does_a_copied_folder_a_renamed_copy_or_a_partial_file_that_came_back(small):
    path = capture_at(small, "desk", {"A": -45})
    before = small.survey().digest
    imported = small.captures()[0].path.parent
    shutil.copytree(imported, f"{imported} 2")
    shutil.copy(path, path.with_name("backup.csv"))
    shutil.copy(path, path.with_suffix(".partial.csv"))
    steps = small.cache_path / "undo"
    shutil.copy(steps / "00000001.json", steps / "00000001 (conflicted copy).json")
    assert (small.survey().digest, len(small.snapshot().unreadable)) == (before, 5)
    assert Editor(small).add_rp(1, 1) == "RP1"


NAMES = st.text("aä =+-@,;\"'[]1", min_size=1, max_size=8).map(lambda t: " ".join(t.split()) or "a")
LEVELS = st.one_of(st.just(np.nan), st.integers(-130, -1), st.just(-70.25))


@given(NAMES, NAMES, NAMES, st.lists(st.tuples(LEVELS, LEVELS), min_size=1, max_size=4))
def test_a_capture_reads_back(tmp_path_factory, rp, ap, wsta, rows):
    path = tmp_path_factory.getbasetemp() / "capture.csv"
    columns = Column("a1", ap, None), Column("b2", "B", bssid(1))
    times = 1.8e9 + 0.125 * np.arange(len(rows))
    capture = Capture(AtRp(rp, -1.5, 2, -1), wsta, columns, np.array(rows, float), times)
    found, damage = read_capture(write(path, capture_text(capture)))
    assert (damage, found.truth, found.wsta, found.columns) == (None, capture.truth, wsta, columns)
    np.testing.assert_array_equal(found.rssi_dbm, capture.rssi_dbm)
    np.testing.assert_array_equal(found.times, times)
