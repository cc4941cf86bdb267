"""Each scan is imported once, however it comes back."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qaknn.core.assembly import truth_at
from qaknn.core.capture import Capture
from qaknn.core.errors import SiteError, TableError
from qaknn.core.scan import Scan, Scans
from qaknn.live.batch import locate_file
from qaknn.store.edits import Editor
from qaknn.store.locator import Locator
from qaknn.store.transfers import export, import_survey
from tests.helpers import SURVEY, write

START = 1_700_000_000


def add(folder, rows, header="point,x,y,time,A,B", **options):
    text = "\n".join([header, *(",".join(map(str, row)) for row in rows)])
    return import_survey(folder / "site", write(folder / "scans.csv", text), **options)


def stored(site):
    return Counter(
        (capture.truth.name, round(time, 2), *levels)
        for capture in site.captures()
        for time, levels in zip(capture.times.tolist(), capture.rssi_dbm.tolist(), strict=True)
    )


def rename(site, section, old, new):
    entry = getattr(site.layout, section)[old].model_dump(exclude_defaults=True)
    site.edit({section: {old: None, new: entry}})


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    start=st.sampled_from([0, START + 0.0004]),
    levels=st.lists(st.sampled_from([-40, -41]), min_size=12, max_size=12),
    copies=st.lists(st.lists(st.integers(0, 11), min_size=1, max_size=20), min_size=2, max_size=4),
)
def test_any_copies_of_a_timed_log_add_each_scan_once(tmp_path_factory, start, levels, copies):
    folder = tmp_path_factory.mktemp("copies")
    log = [(f"P{n % 2}", n % 2, 0, start + n / 4, level, -60) for n, level in enumerate(levels)]
    seen = set()
    for copy in copies:
        imported = add(folder, [log[n] for n in copy])
        assert imported.scans == len(set(copy) - seen)
        assert imported.scans + imported.repeated_scans == len(copy)
        seen |= set(copy)
    expected = Counter((log[n][0], round(log[n][3], 2), *log[n][4:]) for n in seen)
    assert stored(imported.site) == expected


def test_a_coarse_clock_keeps_scans_that_read_alike(tmp_path):
    rows = [("P", 0, 0, START, level, -60) for level in (-40, -40, -41, -40)]
    assert [add(tmp_path, part).scans for part in (rows[:3], rows, rows[::-1])] == [3, 1, 0]


def test_numbered_scans_and_other_wstas_are_distinct(tmp_path):
    header = "point,x,y,time,scan,wsta,A"
    rows = [("P", 0, 0, START, number, "one", -40) for number in (1, 2, 2)]
    assert add(tmp_path, rows, header).scans == 2
    assert add(tmp_path, [("P", 0, 0, START, 1, "two", -40)], header).scans == 1


def test_two_recordings_that_both_count_from_zero_are_distinct(tmp_path):
    for levels in ([-40, -41, -42], [-40, -43, -42]):
        rows = [("P", 0, 0, time, level, -60) for time, level in enumerate(levels)]
        assert [add(tmp_path, rows).scans for _ in range(2)] == [3, 0]


def test_a_survey_comes_back_from_its_export_after_renames(site, tmp_path):
    columns = list(site.layout.columns.values())
    site.edit({"aps": {column.name: {"id": column.ap_id} for column in columns}})
    scans = [Scan(START + n * 0.1234567, {"AP1": -40, "AP2": -50 - n % 2}) for n in range(5)]
    table = Scans.of(scans, [column.name for column in columns])
    truth = truth_at("RP1", site.layout.rps["RP1"])
    capture = Capture(truth, "w", tuple(columns), table.rssi_dbm, table.times)
    Editor(site).add_captures("capturing RP1", {}, [capture])
    _, scans, aps = export(site, tmp_path / "out")
    rename(site, "aps", "AP1", "hall")
    rename(site, "rps", "RP1", "desk")
    before = site.layout
    assert import_survey(site.path, scans, aps).scans == 0
    assert (site.layout.aps.keys(), site.layout.rps) == (before.aps.keys(), before.rps)


def test_new_scans_under_old_names_join_the_renamed_ap_and_rp(small, tmp_path):
    rename(small, "aps", "A", "hall")
    rename(small, "rps", "desk", "table")
    longer = write(tmp_path / "longer.csv", SURVEY + "desk,0.5,0.5,-45,-60,-70\n")
    assert import_survey(small.path, longer).scans == 1
    assert set(small.layout.aps) == {"hall", "B", "C"}
    assert sum(map(len, small.snapshot().captures_by_rp["table"])) == 3


def test_another_label_for_the_same_spot_doubles_nothing(small, tmp_path):
    relabelled = write(tmp_path / "other.csv", SURVEY.replace("desk", "bureau"))
    with pytest.raises(SiteError, match=r"bureau .* seems to be a copy"):
        import_survey(small.path, relabelled)
    assert "bureau" not in small.layout.rps


def test_a_retired_ap_stays_retired(small, tmp_path, caplog):
    entry = small.layout.aps["C"].model_dump(exclude_defaults=True)
    small.edit({"aps": {"C": None}, "retired_aps": {"C": entry}})
    longer = write(tmp_path / "longer.csv", SURVEY + "new,2,2,-45,-60,-70\n")
    assert import_survey(small.path, longer).scans == 1
    assert list(small.layout.aps) == ["A", "B"]
    assert "as retired: C" in caplog.text
    with pytest.raises(SiteError, match="only retired"):
        import_survey(small.path, write(tmp_path / "c.csv", "point,x,y,C\nnew,2,2,-50\n"))


def test_an_export_keeps_not_asked_apart_from_not_heard(small, tmp_path):
    assert "not asked" not in export(small, tmp_path / "before")[1].read_text("utf-8")
    late = "point,x,y,A,D\ndesk,0.5,0.5,-44,\nnew,2,2,,-50\nnew,2,2,-70,-51\n"
    import_survey(small.path, write(tmp_path / "late.csv", late))
    scans = export(small, tmp_path / "out")[1]
    assert "-44,not asked,not asked,\n" in scans.read_text("utf-8")
    again = import_survey(tmp_path / "again", scans).site.survey()
    np.testing.assert_array_equal(again.chances, small.survey().chances)
    np.testing.assert_array_equal(again.means_dbm, small.survey().means_dbm)
    assert import_survey(small.path, scans).scans == 0


@pytest.mark.parametrize("test", [True, False])
def test_no_scans_are_both_learnt_from_and_tested_on(tmp_path, test):
    rows = [("a", 1, 1, START, -40, -60), ("b", 3, 1, START + 9, -60, -40)]
    add(tmp_path, rows, test=not test)
    with pytest.raises(SiteError, match="no method has learnt from"):
        add(tmp_path, rows, test=test, prefix="again ")


def test_every_file_of_an_export_keeps_its_meaning(small, tmp_path):
    import_survey(small, {"point": ["t"], "x": [1], "y": [1], "A": [-50]}, test=True)
    export(small, tmp_path / "out")
    for name in ("scans.csv", "test-scans.csv"):
        copy = import_survey(tmp_path / "copy", tmp_path / "out" / name).site
    assert copy.layout.rps == small.layout.rps
    with pytest.raises(TableError, match="holds quartiles"):
        import_survey(copy, tmp_path / "out/quartiles.csv")


def test_a_file_that_is_left_from_an_earlier_export_is_named(small, tmp_path, caplog):
    import_survey(small, {"point": ["t"], "x": [1], "y": [1], "A": [-50]}, test=True)
    export(small, tmp_path / "out")
    Editor(small).remove_rp("t")
    export(small, tmp_path / "out", overwrite=True)
    assert "also has test-scans.csv, which is not of this export" in caplog.text


def test_an_import_names_the_aps_that_it_moves(small, tmp_path, caplog):
    survey = write(tmp_path / "again.csv", SURVEY)
    for x in (1, 2):
        assert "new positions" not in caplog.text
        import_survey(small, survey, {"ap": ["A", "B"], "x": [0, x], "y": [0, 0]})
    assert "gives new positions to B." in caplog.text


def test_a_file_is_located_as_before_after_an_ap_is_renamed(small, tmp_path):
    file = write(tmp_path / "older.csv", SURVEY)
    before = list(locate_file(Locator(small), file))
    Editor(small).rename("ap", "A", "hall")
    assert list(locate_file(Locator(small), file)) == before


def test_a_former_name_or_radio_is_not_taken_for_an_ap_that_has_its_own(small):
    def fix(**more):
        return list(locate_file(Locator(small), {"hall": [-42], "B": [-60]} | more))

    Editor(small).rename("ap", "A", "hall")
    small.edit({"aps": {"C": {"bssid": "aa:bb:cc:00:00:01"}}})
    Editor(small).retire_aps(["C"])
    small.edit({"aps": {"C": {"bssid": "aa:bb:cc:00:00:09"}}})
    import_survey(small, {"point": ["sofa"], "x": [1.5], "y": [2.25], "C": [-30]})
    assert fix(A=[-80]) == fix(**{"aa:bb:cc:00:00:01": [-70]}) == fix()
