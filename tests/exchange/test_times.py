"""Times that could be read in two ways, and scans that come again at other positions."""

import pytest

from qaknn.core.errors import TableError
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.scan_file import read_scan_file
from qaknn.store.transfers import export, import_survey
from tests.helpers import snapshot, write


def times_of(folder, cells, **options):
    path = write(folder / "f.csv", "time,A\n" + "".join(f"{cell},-40\n" for cell in cells))
    return read_scan_file(path, {}, ReadOptions(**options)).scans.times.tolist()


def test_a_clock_without_colons_is_not_taken_for_seconds(tmp_path):
    clocks = [131052, 131054, 131056, 131058, 131100, 131102, 131104, 131106]
    with pytest.raises(TableError, match="run together"):
        times_of(tmp_path, clocks)
    assert times_of(tmp_path, clocks, columns={"time": "time:s"}) == clocks
    counts = list(range(131052, 131110, 2))
    assert times_of(tmp_path, counts) == counts


def test_a_short_year_at_either_end_is_asked_about(tmp_path):
    cells = ["26-03-14 13:10:01", "26-03-14 13:10:03"]
    with pytest.raises(TableError, match="year first or last"):
        times_of(tmp_path, cells)
    stated = times_of(tmp_path, cells, columns={"time": "time:dmy"})
    assert stated == times_of(tmp_path, ["2014-03-26 13:10:01", "2014-03-26 13:10:03"])


def test_an_export_of_slow_scans_is_read_back(tmp_path):
    rows = "".join(f"p,1,1,{120 * n},{-40 - n}\n" for n in range(5))
    site = import_survey(tmp_path / "a", write(tmp_path / "s.csv", "point,x,y,time (s),A\n" + rows))
    export(site.site, tmp_path / "out")
    (capture,) = import_survey(tmp_path / "b", tmp_path / "out/scans.csv").site.captures()
    assert capture.times.tolist() == [0, 120, 240, 360, 480]


def test_a_walk_with_another_clock_offset_is_not_passed_over(tmp_path):
    scans = "time,A,B\n" + "".join(f"{n},{-40 - n},{-70 + n}\n" for n in range(5, 25))
    poses = "time,x,y\n" + "".join(f"{n / 2},{n / 4},0\n" for n in range(60))
    files = {"survey": write(tmp_path / "s.csv", scans), "poses": write(tmp_path / "p.csv", poses)}
    site = import_survey(tmp_path / "site", **files).site
    import_survey(site, **files)
    before = snapshot(site.path)
    with pytest.raises(TableError, match=r'other positions.*drop walk "walk 1"'):
        import_survey(site, **files, clock_offset_s=2)
    assert snapshot(site.path) == before
    assert len(site.captures()) == 1


@pytest.mark.parametrize(
    ("first", "step", "unit", "step_s"),
    [(0, 150, "ms", 0.15), (1.7e12, 2e6, "us", 2), (0.5, 2 / 86400, "days", 2)],
)
def test_a_doubtful_pace_is_asked_about(tmp_path, first, step, unit, step_s):
    cells = [first + n * step for n in range(4)]
    with pytest.raises(TableError, match="may not be seconds"):
        times_of(tmp_path, cells)
    times = times_of(tmp_path, cells, columns={"time": f"time:{unit}"})
    assert times[1] - times[0] == pytest.approx(step_s)


@pytest.mark.parametrize(
    "columns",
    [{"time": [0, 60, 120]}, {"time": [1.7e9, 1.7e9 + 1800, 1.7e9 + 3600], "wsta": "www"}],
)
def test_the_slow_scans_of_a_phone_can_be_tracked(columns):
    table = {name: list(cells) for name, cells in columns.items()} | {"A": [-40, -41, -42]}
    file = read_scan_file(table, {}, ReadOptions())
    (rows,) = file.timed_rows_by_wsta().values()
    assert file.scans.times[rows].tolist() == columns["time"]


def test_poses_in_milliseconds_are_not_joined_to_scans_in_seconds(tmp_path):
    scans = {"time": [1, 2, 3], "A": [-40, -41, -42]}
    poses = {"t": range(0, 4000, 50), "x": [n / 20 for n in range(80)], "y": [0] * 80}
    with pytest.raises(TableError, match="t=time:ms"):
        import_survey(tmp_path / "site", scans, poses=poses)
    options = ReadOptions(columns={"t": "time:ms"})
    assert import_survey(tmp_path / "site", scans, poses=poses, options=options).span_m == (2, 0)


def test_no_position_is_made_up_between_poses_on_two_floors(tmp_path, caplog):
    scans = {"time": [0.5, 1.5, 2.5], "A": [-40, -50, -60]}
    poses = {"time": [0, 1, 2, 3], "x": [0, 1, 8, 9], "y": [0] * 4, "floor": [1, 1, 2, 2]}
    captures = import_survey(tmp_path / "site", scans, poses=poses).site.captures()
    paths = {capture.truth.floor: capture.truth.xy.tolist() for capture in captures}
    assert paths == {1: [[0.5, 0]], 2: [[8.5, 0]]}
    assert "no pose at their time: 1 of 3 scans" in caplog.text
