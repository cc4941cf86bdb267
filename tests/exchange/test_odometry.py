"""What reaches the tracker of a walk's odometry, however it was written."""

import json
from dataclasses import replace

import numpy as np
import pytest

from qaknn.core.errors import TableError
from qaknn.evaluation.assessment import evaluate
from qaknn.exchange.cells import NOT_ASKED
from qaknn.exchange.readings import ReadOptions
from qaknn.live.batch import locate_file, read_walk, track_file
from qaknn.store.locator import Locator
from qaknn.store.transfers import import_survey
from qaknn.tracking.model import Model
from qaknn.tracking.tracker import FixTracker
from tests.fakes.terminal import run
from tests.helpers import write

SURVEY = "point,x,y,A,B\nwest,0,0,-40,-70\neast,4,0,-70,-40\n"
TIMES = np.arange(20.0)
# Round a circle, where every coordinate would pass for a level.
POSES = np.column_stack(
    [TIMES, 2 * np.sin(TIMES / 4) - 50, -2 * np.cos(TIMES / 4) - 60, TIMES / 4 - 3 * 2 * np.pi]
).round(3)
SCANS = {"time": TIMES, "A": -40 - TIMES, "B": TIMES - 70}
COLUMNS = {"odom_x": POSES[:, 1], "odom_y": POSES[:, 2], "odom_heading": POSES[:, 3]}


@pytest.fixture(scope="module")
def locator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odometry")
    return Locator(import_survey(folder / "site", write(folder / "survey.csv", SURVEY)).site)


@pytest.fixture
def read(locator):
    def read(walk, odometry=None, clock_offset_s=0, **options):
        return read_walk(locator.snapshot, walk, ReadOptions(**options), odometry, clock_offset_s)

    return read


@pytest.fixture
def moves(monkeypatch):
    """The poses that trackers are given."""
    poses = []
    monkeypatch.setattr(FixTracker, "move", lambda tracker, new: poses.extend(new))
    return poses


def table(poses):
    return dict(zip(("time", "x", "y", "heading"), poses.T, strict=True))


def saved(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return write(path, "".join(",".join(map(str, row)) + "\n" for row in rows))


def test_columns_reach_the_tracker_and_blanks_are_passed_over(locator, moves):
    walk = SCANS | COLUMNS | {"odom_y": np.where(TIMES == 5, np.nan, POSES[:, 2])}
    assert len(list(track_file(locator, walk))) == 20
    assert np.array_equal(moves, POSES[TIMES != 5])


def test_odometry_and_headings_are_neither_aps_nor_places(locator, tmp_path):
    others = COLUMNS | {"heading": -30 - 3 * TIMES, "delay": TIMES / 10}
    survey = SCANS | others | {"x": TIMES / 4, "y": 0 * TIMES}
    assert list(import_survey(tmp_path / "site", survey).site.layout.aps) == ["A", "B"]
    assert list(locate_file(locator, SCANS | others)) == list(locate_file(locator, SCANS))
    with pytest.raises(TableError, match="no x column"):
        evaluate(locator.site, walks=SCANS | others)


def test_a_file_may_be_unsorted_with_repeats_and_have_its_own_clock(locator, moves, tmp_path):
    rows = np.random.default_rng(0).permutation([*POSES, *POSES]) - [100, 0, 0, 0]
    poses = saved(tmp_path / "poses.csv", table(rows))
    walk = saved(tmp_path / "walk.csv", SCANS)
    run("track", locator.site.path, walk, "--odometry", poses, "--clock-offset", "100")
    assert np.array_equal(moves, POSES)


@pytest.mark.parametrize("truth", [{}, {"x": TIMES, "y": TIMES, "heading": 0 * TIMES}])
def test_a_file_may_have_the_headings_of_a_walk(read, truth):
    assert np.array_equal(read(SCANS, {"time": TIMES} | truth | COLUMNS)[1][""].poses, POSES)


def test_each_wsta_has_its_own(read, caplog):
    def of_both(robot, phone):
        both = {name: np.append(robot[name], phone.get(name, TIMES * np.nan)) for name in robot}
        return both | {"wsta": ["robot"] * 20 + ["phone"] * 20}

    walk = of_both(SCANS, SCANS)
    for _, odometry in (
        read(of_both(SCANS | COLUMNS, SCANS)),
        read(walk, table(POSES) | {"wsta": ["Robot"] * 20}),
        read(walk, table(POSES), tags=("robot",)),
    ):
        assert list(odometry) == ["robot"]
        assert np.array_equal(odometry["robot"].poses, POSES)
    assert "phone: followed by its scans alone" in caplog.text
    with pytest.raises(TableError, match="which WSTA"):
        read(walk, table(POSES))


def test_the_poses_of_another_robot_are_refused(read):
    poses = table(POSES) | {"wsta": ["r2"] * 20}
    assert read(SCANS, poses)[1]
    with pytest.raises(TableError, match=r"scans of r1, but .* poses of r2"):
        read(SCANS | {"wsta": ["r1"] * 20}, poses)


@pytest.mark.parametrize("in_columns", [False, True])
def test_a_robot_may_carry_a_tag(tmp_path, moves, in_columns):
    receivers = {"receiver": ["A", "B", "C"], "x": [0, 4, 0], "y": [0, 0, 4]}
    site = import_survey(tmp_path / "site", None, receivers=receivers).site
    walk = {"time": TIMES, "receiver": ["A", "B"] * 10, "rssi": -50 - TIMES}
    walk |= COLUMNS if in_columns else {}
    list(track_file(Locator(site), walk, odometry=None if in_columns else table(POSES)))
    assert np.array_equal(moves, POSES)


def test_units_may_be_given(read):
    walk = SCANS | {"odom_x (cm)": POSES[:, 1] * 100, "odom_y_mm": POSES[:, 2] * 1000}
    walk |= {"phi": np.degrees(POSES[:, 3]), "delay_ms": [1500] * 19 + [None]}
    file, odometry = read(walk, columns={"phi": "odom_heading:deg"})
    assert odometry[""].poses == pytest.approx(POSES)
    assert file.scans.delays_s.tolist() == [1.5] * 19 + [0]


def test_a_column_of_the_poses_is_not_missed_in_the_walk(read, caplog):
    poses = {"time": TIMES, "east": POSES[:, 1], "y": POSES[:, 2]}
    poses["yaw_deg"] = np.degrees(POSES[:, 3])
    assert read(SCANS, poses, columns={"east": "x"})[1][""].poses == pytest.approx(POSES)
    assert not caplog.text


@pytest.mark.parametrize(
    ("walk", "poses", "problem"),
    [
        ({"odom_x": TIMES, "odom_y": TIMES}, None, "no odom_heading column"),
        (COLUMNS | {"odom_heading": TIMES * 14.3}, None, "odom_heading=odom_heading:deg"),
        (COLUMNS | {"time": TIMES % 10}, None, "split it there"),
        (COLUMNS | {"delay": TIMES * 100}, None, "delay=delay:ms"),
        ({"time": TIMES % 10}, POSES, "split it there"),
        ({}, np.vstack([POSES, POSES + np.array([0.5, 1, 1, 0])]), "split it there"),
        ({}, POSES + np.array([100, 0, 0, 0]), "--clock-offset -100.000"),
        ({}, POSES * [1, 100, 100, 1], "may not be in metres"),
        ({}, POSES * [1, 1, 1, 57.3], r"heading \(deg\)"),
        ({}, np.column_stack([TIMES, TIMES, 0 * TIMES, 90 + 2 * (-1) ** TIMES]), "degrees"),
        ({}, POSES * [1, 1, 1, -1], "as a compass does"),
        ({}, np.hstack([POSES, POSES + np.array([0.1, 9, 0, 0])]).reshape(-1, 4), "to and fro"),
        ({}, POSES * [1, 1, 1, np.nan], "at least two rows"),
    ],
)
def test_odometry_that_would_mislead_is_refused(read, walk, poses, problem):
    with pytest.raises(TableError, match=problem):
        read(SCANS | walk, None if poses is None else table(poses))


def test_a_reset_is_no_mistake(read):
    poses = POSES.copy()
    poses[10:, 1:3] += 500
    assert read(SCANS, table(poses))[1][""].poses == pytest.approx(poses)


@pytest.mark.parametrize(
    ("walk", "poses", "note"),
    [
        (COLUMNS, POSES, "its own odometry is left out"),
        ({}, POSES[:10], "no odometry at the time of 7 of 20 scans"),
        ({}, POSES * [1, 1e-5, 1e-5, 1], "taken to stand still"),
        ({ap: np.where(TIMES % 4, np.nan, SCANS[ap]) for ap in "AB"}, POSES, "heard nothing"),
    ],
)
def test_what_is_doubtful_is_said(read, caplog, walk, poses, note):
    read(SCANS | walk, table(poses))
    assert note in caplog.text


def test_a_method_that_takes_none_says_so(locator, caplog):
    list(track_file(Locator(locator.site, "mean-knn"), SCANS | COLUMNS))
    assert "odometry is left out" in caplog.text


def test_headings_are_printed_and_scored(locator, moves, tmp_path, monkeypatch):
    site = locator.site.path
    truth = {"x": TIMES / 5, "y": 0 * TIMES, "heading (deg)": [-170] * 20}
    walk = saved(tmp_path / "walk.csv", SCANS | truth)
    poses = saved(tmp_path / "poses.csv", table(POSES))
    assert "heading" not in run("track", site, walk, "--csv").stdout

    fix = Model.fix
    monkeypatch.setattr(Model, "fix", lambda *a: replace(fix(*a), heading=3.1416, heading_sd=0.1))
    lines = run("track", site, walk, "--csv").stdout.splitlines()
    assert lines[0].endswith(",heading,heading_sd")
    assert lines[1].endswith(",3.1416,0.1")
    given = "--walk", walk, "--odometry", poses, "--method", "radio-map", "--json"
    result = json.loads(run("evaluate", site, *given).stdout)
    assert np.array_equal(moves[:20], POSES)
    assert result["walks"]["radio-map"]["median_heading_deg"] == pytest.approx(10, abs=0.01)
    assert "used by radio-map alone" in " ".join(result["notes"])


def test_the_digest_of_a_walk_covers_its_delays_and_unasked_aps(locator):
    def digest(changes):
        walk = SCANS | COLUMNS | {"x": TIMES / 5, "y": 0 * TIMES} | changes
        result = evaluate(locator.site, "mean-knn", walks=walk, only="walks")
        return result.provenance["data_sha256"]

    unheard, unasked = ({"A": [cell, *SCANS["A"][1:]]} for cell in ("", NOT_ASKED))
    assert digest({}) != digest({"delay": TIMES / 10})
    assert digest(unheard) != digest(unasked)


@pytest.mark.parametrize("given", [{"clock_offset_s": 2}, {"options": ReadOptions(topic="/odom")}])
def test_what_is_for_odometry_is_refused_with_a_test_file_alone(locator, given):
    with pytest.raises(TableError, match="Give walks"):
        evaluate(locator.site, "mean-knn", test_file={"x": [1], "y": [0], "A": [-45]}, **given)


def test_a_file_that_was_cut_off_in_its_first_comment_is_refused(read, tmp_path):
    columns = {"1": "time", "2": "x", "3": "y", "4": "heading"}
    with pytest.raises(TableError, match=r"poses\.txt"):
        read(SCANS, write(tmp_path / "poses.txt", "# 1 2 3"), columns=columns)
