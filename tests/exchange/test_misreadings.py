"""Files that could be read wrongly without a word: each gives the right value, or a question."""

import os
import stat
import sys
from itertools import groupby

import numpy as np
import pytest

from qaknn.core.errors import TableError
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import read_scan_file
from qaknn.live.batch import locate_file, track_file
from qaknn.store.locator import Locator
from qaknn.store.transfers import export, import_survey
from tests.helpers import dataset, write

START = 1_773_489_600
NAN = np.nan
AT_DESK = [-41, -60, -70]
AT_DOOR = [-60, -41, -65]


@pytest.fixture
def table(tmp_path):
    def table(header, rows, mark=","):
        lines = [header, *(mark.join(map(str, row)) for row in rows)]
        return write(tmp_path / "f.csv", "\n".join(lines))

    return table


def scans_of(source, **options):
    return read_scan_file(source, {}, ReadOptions(**options)).scans


def noisy(levels, count):
    return np.round(levels + np.random.default_rng(0).normal(0, 2, (count, len(levels))))


# Readings that have times


@pytest.mark.parametrize("start", [0, START])
@pytest.mark.parametrize("zone", ["", "hall"])
def test_readings_are_matched_by_time_in_any_order(table, start, zone):
    readings = [(start + n, "A", -40 - n, zone) for n in range(6)]
    readings += [(start + n + 0.1, "B", -60 - n, zone) for n in range(3, 9)]
    readings += [(start + n + 0.2, "C", -80 - n, zone) for n in range(9)]
    by_time = scans_of(table("time,ap,rssi,zone", sorted(readings)))
    by_sensor = scans_of(table("time,ap,rssi,zone", readings))
    assert by_sensor.rssi_dbm[4].tolist() == [-44, -64, -84]
    np.testing.assert_array_equal(by_sensor.rssi_dbm, by_time.columns(by_sensor.aps))
    np.testing.assert_array_equal(by_sensor.times, by_time.times)
    newest_first = scans_of(table("time,ap,rssi,zone", readings[::-1]))
    np.testing.assert_array_equal(newest_first.columns(by_sensor.aps), by_sensor.rssi_dbm)


def test_a_last_line_that_is_cut_short_does_not_scatter_the_readings(table):
    with pytest.raises(TableError, match=r"line 4.*is no time"):
        scans_of(table("Entity ID,State,Last changed", [("a", -40, 0), ("b", -60, 0.1), ("b", -6)]))


def test_aps_that_were_logged_one_after_another_at_a_point_still_make_scans(table):
    rows = [("p", 60 * at + n, ap, -40 - n) for at, ap in enumerate("AB") for n in range(3)]
    assert (
        np.isfinite(scans_of(table("point,time,ap,rssi", rows)).rssi_dbm).sum(1).tolist() == [2] * 3
    )


@pytest.mark.parametrize("header", ["entity_id,state,last_changed", "ap,rssi,time"])
def test_a_state_holds_until_it_changes(table, header):
    states = [("a", -40, 0), ("a", "unavailable", 2), ("a", -45, 4), ("a", "unknown", 5)]
    states += [("b", -60 - n, n) for n in range(6)]
    if "entity_id" in header:
        states += [("battery", 100, 0), ("battery", 99, 3), ("phone", "home", 0)]
    rows = [(name, state, f"2026-03-01T10:00:0{second}.000Z") for name, state, second in states]
    scans = scans_of(table(header, rows))
    assert scans.aps == ("a", "b")
    np.testing.assert_array_equal(scans.rssi_dbm[:, 0], [-40, -40, NAN, NAN, -45, NAN])


def test_an_entity_is_the_ap_that_a_column_of_its_name_made(table, tmp_path):
    site = import_survey(tmp_path / "s", table("zone,sensor.a_rssi", [("hall", -40)])).site
    history = table("entity_id,state,last_changed", [("sensor.a_rssi", -40, START)])
    assert [fix.zone for fix in track_file(Locator(site), history)] == ["hall"]


def test_a_pivot_is_gathered_for_tracking_too(table):
    rows = [row for n in range(4) for row in [(n, -40 - n, ""), (n + 0.1, "", -60 - n)]]
    assert scans_of(table("time,A,B", rows)).rssi_dbm[:2].tolist() == [[-40, -60], [-41, -61]]


# Coarse clocks

SECONDS = np.arange(40, 200, 2)


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("time", lambda s: f"03/14/2026 12:{s // 60:02}"),
        ("time", lambda s: START + s // 60 * 60),
        ("time (min)", lambda s: s // 60),
        ("minutes", lambda s: s / 60),
    ],
)
def test_times_in_minutes_are_followed_at_their_true_pace(small, table, title, cell):
    walk = table(f"{title},A,B,C", [(cell(s), *AT_DESK) for s in SECONDS])
    times = np.array([fix.time for fix in track_file(Locator(small), walk)])
    np.testing.assert_allclose(times % 3600, SECONDS, atol=0.01)


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        (lambda s: round(s / 60, 4), "time=time:min"),
        (lambda s: s // 60, "time=time:min"),
        (lambda s: "2026-03-14", "pace is unknown"),
        (lambda s: f"2026-03-14 {s // 60 + 10}:00", "pace is unknown"),
    ],
)
def test_a_pace_that_cannot_be_told_is_asked_about(small, table, cell, advice):
    with pytest.raises(TableError, match=advice):
        list(
            track_file(Locator(small), table("time,A,B,C", [(cell(s), *AT_DESK) for s in SECONDS]))
        )


def test_short_measured_stays_are_tracked_with_no_question(tmp_path):
    """In one a far radio piles up on -90, and in another the levels drift."""
    folder = dataset("tetam_ble")
    import_survey(tmp_path / "site", folder / "test.csv")
    locator = Locator(tmp_path / "site", "mean-knn")
    header, *lines = (folder / "test.csv").read_text().splitlines()
    for _, stay in groupby(lines, lambda line: line.partition(",")[0]):
        rows = [f"{0.15 * number:.2f},{line.split(',', 3)[3]}" for number, line in enumerate(stay)][
            :60
        ]
        walk = write(tmp_path / "walk.csv", "\n".join([header.replace("point,x,y", "time"), *rows]))
        assert len(list(track_file(locator, walk))) == len(rows)


def test_slow_scans_in_minutes_show_in_how_far_the_levels_go(small, table):
    def walk(scans_per_lap):
        turns = 2 * np.pi * np.arange(100)[:, None] / scans_per_lap + [0, 2, 4]
        levels = (15 * np.sin(turns) - 60).round()
        return table("time,A,B,C", [(n / 5, *row) for n, row in enumerate(levels)])

    assert len(list(track_file(Locator(small), walk(200)))) == 100
    with pytest.raises(TableError, match="time=time:min"):
        list(track_file(Locator(small), walk(20)))


def test_poses_cannot_place_scans_that_have_only_minutes(tmp_path):
    scans = {"time": START + SECONDS // 60 * 60, "A": -40 - SECONDS // 10}
    poses = {"time": START + SECONDS, "x": SECONDS / 10, "y": SECONDS * 0}
    with pytest.raises(TableError, match="only to 60 s"):
        import_survey(tmp_path / "site", scans, poses=poses)


# Markers


@pytest.mark.parametrize("marker", [-1, -9, -50, -90, -95, -99, -100, -128])
@pytest.mark.parametrize("stray", [-60, 0, -101])
@pytest.mark.parametrize("is_long", [False, True])
def test_a_marker_is_asked_about_whatever_its_value(table, marker, stray, is_long):
    levels = np.random.default_rng(0).integers(-85, -35, (100, 3))
    levels[levels < -70] = marker
    levels[-1, -1] = stray
    readings = [
        (n, ap, level) for n, row in enumerate(levels) for ap, level in zip("ABC", row, strict=True)
    ]
    path = table("scan,ap,rssi", readings) if is_long else table("A,B,C", levels)
    with pytest.raises(TableError, match=f"--not-heard {marker};"):
        scans_of(path)
    assert marker not in scans_of(path, not_heard=(marker,)).rssi_dbm
    assert marker in scans_of(path, not_heard=(0,)).rssi_dbm


def test_one_impossible_value_is_asked_about_beside_a_known_marker(table):
    with pytest.raises(TableError, match=r"line 3.*--not-heard -1;"):
        scans_of(table("A,B", [(-40, -110), (-1, -60)]), not_heard=(-110,))


def test_a_steady_ap_and_a_phone_that_piles_up_its_weak_levels_raise_no_question(table):
    levels = np.random.default_rng(0).integers(-90, -35, (100, 4)).astype(object)
    levels[:, 0] = -66
    levels[levels < -75] = -79
    levels[::3, 2:] = ""
    assert len(scans_of(table("A,B,C,D", levels))) == 100


# Fixes


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("x,y", (0.5, 0.5), (2.5, 0.5)),
        ("point,x,y", ("p", 0.5, 0.5), ("p", 2.5, 0.5)),
        ("point,floor", ("p", 0), ("p", 1)),
        ("point,time", ("p", START), ("p", START + 86_400)),
        ("point,date", ("p", "2026-03-14"), ("p", "2026-03-15")),
        ("point,tag", ("p", "keys"), ("p", "cat")),
        ("zone", ("study",), ("hall",)),
        ("time", ("2026-03-14 12:00:00",), ("2026-03-14 13:00:00",)),
    ],
)
def test_no_fix_pools_two_places_days_or_tags(small, table, header, first, second):
    scans = table(f"{header},A,B,C", [(*first, *AT_DESK)] * 3 + [(*second, *AT_DOOR)] * 3)
    assert [fix.x < 1.5 for fix in locate_file(Locator(small), scans)] == [True, False]


@pytest.mark.parametrize("names", [("keys", "cat"), (1, 2)])
@pytest.mark.parametrize("form", ["in turn", "joined", "long"])
def test_several_tags_are_not_blended(small, table, names, form):
    rows = [
        (n + index / 2, name, *levels)
        for index, (name, place) in enumerate(zip(names, (AT_DESK, AT_DOOR), strict=True))
        for n, levels in enumerate(noisy(place, 12))
    ]
    header = "time,{},A,B,C"
    if form == "in turn":
        rows.sort()
    if form == "long":
        header = "time,{},ap,rssi"
        rows = [(*row[:2], *pair) for row in rows for pair in zip("ABC", row[2:], strict=True)]
    for title in ("who", "id") if form == "long" else ("who", "mac"):
        with pytest.raises(TableError, match=f"{title}=wsta"):
            scans_of(table(header.format(title), rows))
    fixes = track_file(Locator(small), table(header.format("Tag"), rows))
    assert {fix.wsta: fix.x < 1.5 for fix in fixes} == {str(names[0]): True, str(names[1]): False}


def test_a_column_that_takes_turns_and_changes_nothing_is_left_out(table):
    rows = [("NESW"[n % 4], *levels) for n, levels in enumerate(noisy(AT_DESK, 40))]
    assert len(scans_of(table("facing,A,B,C", rows))) == 40


def test_the_address_of_a_tag_is_not_taken_for_an_ap(table):
    rows = [(0, ap, f"0a:00:00:00:00:0{tag}", -40 - 9 * tag) for ap in "AB" for tag in (1, 2)]
    with pytest.raises(TableError, match="mac=wsta"):
        scans_of(table("time,ap,mac,rssi", rows))


# Surveys

TICKS = np.arange(60)
SHAKING = np.random.default_rng(0).normal(0, 0.3, (3, 60))
TILT = {"x": 9.8 * np.sin(TICKS / 30), "y": 0 * TICKS, "z": 9.8 * np.cos(TICKS / 30)}


@pytest.mark.parametrize(
    "columns",
    [
        TILT,
        TILT | {"time": TICKS / 20},
        {"time": TICKS, "x": SHAKING[0], "y": SHAKING[1]},
        {"time": TICKS / 30, "x": TICKS, "y": 0 * TICKS},
    ],
)
def test_what_does_not_move_like_a_position_is_asked_about(tmp_path, columns):
    columns = columns | {"A": -40 - TICKS // 2}
    with pytest.raises(TableError, match="may be accelerations"):
        import_survey(tmp_path / "site", columns)
    assert import_survey(tmp_path / "site", columns, options=ReadOptions(unit_m=1)).scans == 60


def test_two_labels_at_one_place_are_named(small, table, caplog):
    rows = [("p5", 4, 5, *AT_DESK), ("p7", 4, 5, *AT_DOOR), ("chair", 0.5, 0.5, -50, -50, -50)]
    import_survey(small, table("point,x,y,A,B,C", rows))
    assert "p5 and p7 are both at (4, 5), and read unlike each other, by 14 dB" in caplog.text
    assert "desk and chair are both at (0.5, 0.5)." in caplog.text


@pytest.mark.parametrize("title", ["ap", "ssid"])
@pytest.mark.parametrize("stamp", [lambda n, at: "", lambda n, at: n, lambda n, at: n + at / 200])
def test_a_mesh_under_one_name_is_asked_about(table, title, stamp):
    names = ("mesh", "other", "mesh", "mesh")
    rows = [
        ("p", stamp(n, at), names[at], level)
        for n, levels in enumerate(noisy([-50, -55, -58, -62], 8))
        for at, level in enumerate(levels)
    ]
    with pytest.raises(TableError, match=r"has mesh more than once.*bssid"):
        scans_of(table(f"point,time,{title},rssi", rows))


def test_a_beacon_that_is_merely_heard_more_often_is_one_radio(table):
    rows = [("AAAB"[n % 4], *level) for n, level in enumerate(noisy([-60], 80))]
    assert scans_of(table("ap,rssi", rows)).aps == ("A", "B")


WIFI = (5, "WIFI", "home", -40, 2412)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("# start: 0", [(1, "ACC", -0.1, 9.8)] * 40 + [WIFI] * 2),
        ("0;ACC;0.1;9.8", [WIFI, (6, "ACC", 0.1, 9.8)] * 3),
        ("0;ACC;-0.1;0.2;9.8", [WIFI, (6, "ACC", -0.1, 0.2, 9.8)] * 3),
        ("% WIFI;time;SSID;RSS", [(1, "ACC", -0.1, 9.8)] * 3000 + [WIFI]),
        ("time;type;x;y;z", [WIFI, (6, "ACC", -0.1, 0.2, 9.8)] * 3),
    ],
)
def test_a_log_of_several_kinds_of_record_is_called_one(table, header, rows):
    with pytest.raises(TableError, match=r"kinds of record, (ACC, WIFI|WIFI, ACC).*ap,rssi"):
        scans_of(table(header, rows, ";"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_an_export_is_for_its_owner_alone(small, tmp_path):
    before = os.umask(0o022)
    try:
        files = export(small, tmp_path / "out") + export(small, tmp_path)
    finally:
        os.umask(before)
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700
