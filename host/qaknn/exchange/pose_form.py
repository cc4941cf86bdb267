"""A robot's timed poses, joined to a recording by time."""

import logging

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.names import counted, listing, name_key
from qaknn.core.scan import Array
from qaknn.exchange.drafts import longest_step_s
from qaknn.exchange.pace import COARSE_TICK_S, check_walking_pace, spread, tick_s
from qaknn.exchange.path_form import Trajectory
from qaknn.exchange.poses import read_pose_times, read_poses
from qaknn.exchange.positions import read_xy
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.ros_frames import REST_WITHIN_M
from qaknn.exchange.rows import TableSource
from qaknn.exchange.scan_file import ScanFile, group_rows
from qaknn.exchange.table import Table

log = logging.getLogger(__name__)

FASTEST_M_PER_S = 8

_SHORTEST_GAP_S = 3
_ALWAYS_A_GAP_S = 60
_LONGEST_REST_S = 600
_TIMER_STEP_S = 0.15  # poses that come faster than this are not waiting for a move
_STILL_M = 0.01
_LONGEST_TURN_S = 15  # on the spot
_JITTER_M = 1
_MOST_JUMPS_A_MINUTE = 20


def trajectory_from_poses(
    file: ScanFile, source: TableSource, clock_offset_s: float, options: ReadOptions
) -> Trajectory:
    """Where the robot was at each scan. `clock_offset_s` is added to the times of the poses."""
    recording = file.table.path
    scan_times = file.scans.times
    if np.isnan(scan_times).all():
        raise TableError(f"{recording} has no times, so poses cannot place it. Add a time column.")
    table = read_poses(source, options, "map", scan_times - clock_offset_s)
    path = table.path
    poses = Trajectory(read_xy(table, options.unit_m), table.floors())
    pose_times = read_pose_times(table, clock_offset_s)
    is_whole = np.isfinite(pose_times + poses.xy.sum(axis=1))  # a lost robot may log blanks
    if is_whole.sum() < 2:
        raise TableError(f"{path} needs at least two rows of time,x,y. Check that it is the file.")

    xy = np.full((len(scan_times), 2), np.nan)
    floors = np.full(len(scan_times), None)
    for scans, own in pairings(file, table):
        own = own[is_whole[own]]
        for name, times in (recording, scan_times[scans]), (path, pose_times[own]):
            if (tick := tick_s(times)) > COARSE_TICK_S:
                raise TableError(
                    f"{name} gives its times only to {tick:g} s, too coarsely to match scans with "
                    "poses. A spreadsheet drops the seconds: use the file as it was first saved."
                )
        times = spread(scan_times[scans])
        check_walking_pace(file.table, times, file.scans.rssi_dbm[scans])
        refuse_two_streams(table, pose_times[own], poses.xy[own])
        _, firsts = np.unique(pose_times[own], return_index=True)
        own = own[firsts]
        if len(own) > 1:
            heard = times - file.scans.each_delay_s[scans]
            route = Trajectory(poses.xy[own], poses.floors[own])
            xy[scans], floors[scans] = _interpolated(route, pose_times[own], heard)

    unplaced = int(np.isnan(xy[:, 0]).sum())
    if unplaced == len(xy):
        why = why_unmatched(
            scan_times[np.isfinite(scan_times)], pose_times[is_whole], clock_offset_s
        )
        raise TableError(f"No scan of {recording} has a pose in {path}. {why}")
    if unplaced:
        log.warning(
            "%s: left out, as there is no pose at their time: %s of %s. The poses may have gaps. "
            "If the clocks differ, undo this import and give --clock-offset.",
            recording.name,
            f"{unplaced:,}",
            counted(len(xy), "scan"),
        )
    return Trajectory(xy, floors)


def pairings(file: ScanFile, poses: Table) -> list[tuple[Array, Array]]:
    """The rows of each WSTA's scans, with those of its poses."""
    scans = group_rows(file.table.optional_texts("wsta"))
    carriers = group_rows(poses.optional_texts("wsta"))
    if len(scans) == len(carriers) == 1 and ("" in scans or "" in carriers):
        return list(zip(scans.values(), carriers.values(), strict=True))
    by_key = {name_key(wsta): rows for wsta, rows in carriers.items()}
    pairs = [(rows, by_key[name_key(w)]) for w, rows in scans.items() if name_key(w) in by_key]
    if not pairs and "" not in scans and "" not in carriers:
        raise TableError(
            f"{file.table.path} has scans of {listing(list(scans))}, but {poses.path} has poses of "
            f"{listing(list(carriers))}. Give the poses of the robot that scanned, or if these are "
            "its poses, use one name in both files."
        )
    if not pairs:
        raise TableError(
            f"It is not clear which WSTA the robot carried: {file.table.path} has scans of "
            f"{listing([wsta or 'an unnamed one' for wsta in scans])}. Name it in a wsta column "
            "of both files, or choose it with --tag."
        )
    return pairs


def refuse_two_streams(table: Table, times: Array, xy: Array) -> None:
    """A correction, a loop closure or a reset jumps once. Two sources jump to and fro."""
    order = np.argsort(times, kind="stable")
    times = times[order]
    steps = np.diff(xy[order], axis=0)
    is_jump = np.linalg.norm(steps, axis=1) > _JITTER_M + FASTEST_M_PER_S * np.diff(times)
    jumps = steps[is_jump]
    turns_back = (jumps[1:] * jumps[:-1]).sum(axis=1) < 0
    jump_times = times[1:][is_jump][1:][turns_back]
    if (jump_times[_MOST_JUMPS_A_MINUTE:] - jump_times[:-_MOST_JUMPS_A_MINUTE] < 60).any():
        raise TableError(
            f"{table.path}: the poses keep jumping to and fro at over {FASTEST_M_PER_S} m/s, as "
            "when two robots or two publishers are mixed. Give the poses of one, in metres. If a "
            "column names the robot, add --column NAME=wsta."
        )


def _interpolated(route: Trajectory, pose_times: Array, times: Array) -> tuple[Array, Array]:
    """On the line between two poses, unless a gap or a change of floor lies between them."""
    steps_s = np.diff(pose_times)
    longest_s = min(longest_step_s(steps_s, _SHORTEST_GAP_S), _ALWAYS_A_GAP_S)
    steps_m = np.linalg.norm(np.diff(route.xy, axis=0), axis=1)
    is_rest = (steps_m <= REST_WITHIN_M) & (steps_s <= _LONGEST_REST_S)
    is_rest &= not _publishes_at_rest(steps_s, (steps_m < _STILL_M) & (steps_s <= longest_s))
    is_bridged = ((steps_s <= longest_s) | is_rest) & (route.floors[:-1] == route.floors[1:])
    before = np.searchsorted(pose_times, times, side="right") - 1
    # Nothing is bridged after the last pose, nor, at index -1, before the first.
    is_known = np.append(is_bridged, False)[before] | (pose_times[before] == times)
    xy = np.column_stack([np.interp(times, pose_times, axis) for axis in route.xy.T])
    return np.where(is_known[:, None], xy, np.nan), route.floors[before]


def _publishes_at_rest(steps_s: Array, is_still: Array) -> bool:
    """Then a pause is a hole in the recording, even if the robot ends it where it began."""
    stays_s = np.bincount(np.cumsum(~is_still), weights=steps_s * is_still)
    return bool(np.median(steps_s) < _TIMER_STEP_S or stays_s.max() > _LONGEST_TURN_S)


def why_unmatched(scan_times: Array, pose_times: Array, clock_offset_s: float) -> str:
    if max(scan_times.min(), pose_times.min()) <= min(scan_times.max(), pose_times.max()):
        return "They all fall in gaps between the poses. Log poses more often."
    offset_s = clock_offset_s + scan_times.min() - pose_times.min()
    return (
        f"Their times do not overlap. If both began together, give --clock-offset {offset_s:.3f}, "
        "or if only their time zones differ, the nearest multiple of 1800."
    )
