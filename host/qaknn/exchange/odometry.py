"""The odometry of a recorded walk, from its own columns or from a file of poses."""

import logging
import math
from dataclasses import replace

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.motion import Odometry
from qaknn.core.names import counted
from qaknn.core.scan import Array
from qaknn.exchange import cells
from qaknn.exchange.headings import ODOMETRY, SECONDS_PER_UNIT, Heading
from qaknn.exchange.pace import is_one_clock
from qaknn.exchange.pose_form import FASTEST_M_PER_S, pairings, refuse_two_streams, why_unmatched
from qaknn.exchange.poses import read_pose_times, read_poses
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.roles import column_option
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile
from qaknn.exchange.table import Table
from qaknn.exchange.times import read_times

log = logging.getLogger(__name__)

_NEAR_S = 3  # a pose this near is of a scan's time, and a clock that steps back less has jitter
_LONGEST_DELAY_S = 30
_FASTEST_TURN_PER_S = 10
_LEAST_SPAN_M = 0.05
_ENOUGH_STEPS = 8
_CLEARLY_BETTER = 0.3  # of an agreement, which is from 0 to 1


def read_odometry(
    file: ScanFile, source: TableSource | None, clock_offset_s: float, options: ReadOptions
) -> dict[str, Odometry]:
    """For each WSTA that has any. `clock_offset_s` is added to the times of the `source`."""
    walk = file.table
    has_columns = any(walk.find(role) is not None for role in ODOMETRY)
    if source is None and (clock_offset_s or options.topic):
        raise TableError("--clock-offset and --topic are about a file of poses. Add --odometry.")
    if source is None and not has_columns:
        return {}
    scans = file.timed_rows_by_wsta()
    if source is None:
        poses = _in_columns(file, scans)
    else:
        if has_columns:
            log.warning(
                "%s: its own odometry is left out, as a file of it is given.", walk.path.name
            )
        table = read_poses(source, options, "odometry", file.scans.times - clock_offset_s)
        poses = _in_file(file, table, clock_offset_s)
    for wsta, rows in scans.items():
        _check_cover(file, wsta, rows, poses.get(wsta))
    return poses


def with_delays(file: ScanFile) -> ScanFile:
    """A `delay` column says how long before its time each scan was heard."""
    table = file.table
    column = table.find("delay")
    if column is None:
        return file
    title = table.headings[column]
    delays = table.parse(column, lambda text: cells.number(text, title.unit or "s"), "seconds")
    delays_s = np.nan_to_num(delays) * SECONDS_PER_UNIT.get(title.unit, 1)
    table.refuse(
        (delays_s < 0) | (delays_s > _LONGEST_DELAY_S),
        column,
        f"should be from 0 to {_LONGEST_DELAY_S} seconds. Correct it, or give its unit with "
        f"{column_option(title, 'delay:ms')}.",
    )
    gathered = file.gathered and [
        replace(scan, delay_s=scan.delay_s + delay_s)
        for scan, delay_s in zip(file.gathered, delays_s.tolist(), strict=True)
    ]
    return replace(file, scans=replace(file.scans, delays_s=delays_s), gathered=gathered)


def read_angles(table: Table, column: int) -> Array:
    """In radians, with NaN where a cell is blank."""
    angles = table.parse(column, cells.number, "an angle in radians, such as 1.57")
    return np.radians(angles) if table.headings[column].unit.startswith(("deg", "°")) else angles


def _in_columns(file: ScanFile, rows_by_wsta: dict[str, Array]) -> dict[str, Odometry]:
    table = file.table
    # A scan that was gathered is a little later than the row of its last reading.
    times = read_times(table, table.require("time")) if file.gathered else file.scans.times
    return _odometry(table, times, [*map(table.require, ODOMETRY)], rows_by_wsta)


def _in_file(file: ScanFile, table: Table, clock_offset_s: float) -> dict[str, Odometry]:
    # Beside odom_x, a column x is the truth.
    roles = [role.removeprefix("odom_") if table.find(role) is None else role for role in ODOMETRY]
    columns = [*map(table.require, roles)]
    nothing = TableError(f"{table.path} needs at least two rows of time,x,y,heading. Check it.")
    if not len(table):
        raise nothing
    times = read_pose_times(table, clock_offset_s)
    wstas = file.table.optional_texts("wsta")
    rows = {wstas[scans[0]]: own for scans, own in pairings(file, table)}
    if not (found := _odometry(table, times, columns, rows)):
        raise nothing
    pose_times = np.sort(np.concatenate([each.poses[:, 0] for each in found.values()]))
    if not _has_pose(file.scans.times, pose_times).any():
        why = why_unmatched(file.scans.times, pose_times, clock_offset_s)
        raise TableError(f"No scan of {file.table.path} has a pose in {table.path}. {why}")
    return found


def _odometry(
    table: Table, times: Array, columns: list[int], rows_by_wsta: dict[str, Array]
) -> dict[str, Odometry]:
    """In the order of time. Of poses that share one, the first is kept."""
    x, y, heading = columns
    poses = np.column_stack([times, table.metres(x), table.metres(y), read_angles(table, heading)])
    is_whole = np.isfinite(poses).all(axis=1)
    found = {}
    for wsta, rows in rows_by_wsta.items():
        rows = rows[is_whole[rows]]
        if len(rows) < 2:
            continue
        steps_s = np.diff(times[rows])
        if not is_one_clock(times[rows], steps_s[steps_s < -_NEAR_S]):
            _refuse_restart(table, rows, times)
        refuse_two_streams(table, times[rows], poses[rows, 1:3])
        own = poses[rows[np.unique(times[rows], return_index=True)[1]]]
        _check_metres(table, x, y, own)
        check_radians(table, heading, own)
        found[wsta] = Odometry(own)
    return found


def _refuse_restart(table: Table, rows: Array, times: Array) -> None:
    if len(back := rows[1:][np.diff(times[rows]) < -_NEAR_S]):
        raise table.error(
            back[0],
            table.require("time"),
            "is before the row above, so scans cannot be matched with odometry. Sort the file by "
            "time, or if its clock started anew, split it there.",
        )


def _check_cover(file: ScanFile, wsta: str, rows: Array, odometry: Odometry | None) -> None:
    name = file.table.path.name + (f", {wsta}" if wsta else "")
    if odometry is None:
        log.warning("%s: followed by its scans alone, as it has no odometry.", name)
        return
    _refuse_restart(file.table, rows, file.scans.times)
    if bare := (~_has_pose(file.scans.times[rows], odometry.poses[:, 0])).sum():
        log.warning(
            "%s: no odometry at the time of %s of %s, which are followed without it. If the "
            "odometry has a clock of its own, give --clock-offset.",
            name,
            f"{bare:,}",
            counted(len(rows), "scan"),
        )
    if np.isnan(file.scans.rssi_dbm[rows]).all(axis=1).mean() > 0.5:
        log.warning(
            "%s: most rows are taken as scans that heard nothing. If they only hold poses, move "
            "them to a file for --odometry.",
            name,
        )


def _has_pose(times: Array, pose_times: Array) -> Array:
    first, last = (np.searchsorted(pose_times, times + way * _NEAR_S) for way in (-1, 1))
    return first < last


def _steps(poses: Array) -> tuple[Array, Array]:
    """The poses about a second apart, between which noise is small, and each move as x + iy."""
    poses = poses[np.unique(poses[:, 0] // 1, return_index=True)[1]]
    return poses, np.diff(poses[:, 1] + 1j * poses[:, 2])


def _check_metres(table: Table, x: int, y: int, poses: Array) -> None:
    titles = [table.headings[x], table.headings[y]]
    if all(title.unit for title in titles):
        return
    if (span_m := np.ptp(poses[:, 1:3], axis=0).max()) < _LEAST_SPAN_M:
        log.warning(
            "%s: the odometry stays within %.2g m, so the WSTA is taken to stand still. If it "
            "moved, give the positions in metres.",
            table.path.name,
            span_m,
        )
    poses, moves = _steps(poses)
    speeds = (np.abs(moves) / np.diff(poses[:, 0]))[moves != 0]
    # A reset makes a single jump.
    if len(speeds) >= _ENOUGH_STEPS and (speed := np.quantile(speeds, 0.75)) > FASTEST_M_PER_S:
        raise TableError(
            f"{table.path}: the odometry moves by {speed:,.0f} a second, so it may not be in "
            f"metres. Give its unit, which may also be mm or m, as {_with_unit(titles, 'cm')}."
        )


def check_radians(table: Table, column: int, poses: Array) -> None:
    """Most things go the way that they face, which shows how their headings are measured."""
    title = table.headings[column]
    poses, moves = _steps(poses)
    if len(moves) < _ENOUGH_STEPS:
        return
    headings = poses[:, 3]

    def agreement(angles: Array) -> float:
        """The mean resultant length of course - angle, by distance."""
        return float(np.abs(moves @ np.exp(-1j * angles[:-1])) / (np.abs(moves).sum() or 1))

    to_beat = agreement(headings) + _CLEARLY_BETTER
    # Radians may also count on past a whole turn.
    if not title.unit and np.abs(headings).max() > math.tau + 0.01:
        turns = np.abs(np.diff(headings)) / np.diff(poses[:, 0])
        spins = (turns > _FASTEST_TURN_PER_S).sum() >= _ENOUGH_STEPS
        if spins or agreement(np.radians(headings)) > to_beat:
            raise TableError(
                f"{table.path}: {title.text!r} seems to be in degrees. Give its unit, deg or rad, "
                f"as {_with_unit([title], 'deg')}."
            )
    if agreement(-headings) > max(to_beat, 0.9):
        raise TableError(
            f"{table.path}: {title.text!r} turns the other way from the path, as a compass does. "
            "Change its sign, so that it turns from x towards y."
        )


def _with_unit(titles: list[Heading], unit: str) -> str:
    """An option about x would apply to the walk's true x as well."""
    if titles[0].role in ODOMETRY:
        return "with " + " ".join(column_option(title, f"{title.role}:{unit}") for title in titles)
    return "in the header, with " + " and ".join(f"'{title.text} ({unit})'" for title in titles)
