"""From ROS's stamped poses and transforms to one robot's path, in one frame and by one clock."""

import logging
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.limits import MAX_POSES
from qaknn.core.names import listing
from qaknn.core.scan import Array
from qaknn.exchange.drafts import longest_step_s

log = logging.getLogger(__name__)

Kind = Literal["map", "odometry"]
# A frame, its child, and: the time of receipt, the stamp, x, y, z, qx, qy, qz, qw.
Transform = tuple[str, str, Sequence[float]]
Tree = dict[str, tuple[str, Array]]  # for a child, its parent and a row for each transform

BASE = "base_link"  # the child in a message that is a pose
FRAMES = {"map": re.compile(r"(?:.*[/_])?(?:map|world)"), "odometry": re.compile(r".*odom.*")}
# AMCL publishes only after a move of 0.25 m, and slam_toolbox after 0.5 m.
REST_WITHIN_M = 0.6

_BASES = ("base_link", "base_footprint", "base")
_RECEIPT = 0
_STAMP = 1
_POSE = slice(2, None)
_POSITION = slice(2, 5)
_LATENCY_S = 2  # AMCL dates its transforms 1 s ahead


def check_count(path: Path, count: int) -> None:
    if count > MAX_POSES:
        raise TableError(f"{path} has more than {MAX_POSES:,} poses, the limit. Split it up.")


def is_rotation(quaternions: Array) -> Array:
    """A quaternion that was left unset, or cut short, is not of unit length."""
    return np.asarray(np.abs(np.linalg.norm(quaternions, axis=1) - 1) < 0.02)


def tree_of(transforms: Iterable[Transform]) -> Tree:
    links: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
    for parent, child, values in transforms:
        links[parent.lstrip("/"), child.lstrip("/")].extend(values)
    # Of two parents, the usual one comes last, and stays.
    in_order = sorted(links.items(), key=lambda link: len(link[1]))
    return {child: (parent, np.reshape(rows, (-1, 9))) for (parent, child), rows in in_order}


def _bases(tree: Tree) -> list[str]:
    """The frame of each robot. Its base_link may hang from its base_footprint."""
    named = [child for child in tree if child in _BASES]
    named = named or [child for child in tree if child.endswith(_BASES)]  # as robot1/base_link
    return [child for child in named if tree[child][0] not in named]


def moves(rows: Iterable[Sequence[float]]) -> bool:
    """Whether a frame gets anywhere, as that of a dock does not."""
    places = (row[_POSITION] for row in rows if math.isfinite(sum(row[_POSITION])))
    start = next(places, ())
    return any(math.dist(start, place) > REST_WITHIN_M for place in places)


def robot_moves(tree: Tree, kind: Kind) -> bool:
    return any(moves(rows) for base in _bases(tree) for rows in _chain(tree, base, kind).values())


def robot_path(path: Path, tree: Tree, kind: Kind, base: str, scan_times: Array) -> Array:
    """Rows of time, x, y, z, qx, qy, qz, qw. `base` is the robot's frame, or "" to find it."""
    chain = _chain(tree, _base(path, tree, base.lstrip("/")), kind)
    moving = [parent for parent, rows in chain.items() if _changes(rows)] or list(chain)[-1:]
    warn_of_frame(path, kind, moving[-1])
    pacer = chain[moving[0]]
    clock = _clock(path, pacer, scan_times)
    if len(chain) == 1:
        return np.column_stack([pacer[:, clock], pacer[:, _POSE]])[pacer[:, clock] > 0]
    return _composed(list(chain.values()), pacer[pacer[:, clock] > 0, clock], clock)


def _chain(tree: Tree, frame: str, kind: Kind) -> dict[str, Array]:
    """The links from a frame upwards, by the parent's name."""
    chain: dict[str, Array] = {}
    while frame in tree and tree[frame][0] not in chain:
        frame, rows = tree[frame]
        chain[frame] = rows
        if FRAMES[kind].fullmatch(frame):
            break
    return chain


def _base(path: Path, tree: Tree, wanted: str) -> str:
    if not tree:
        raise TableError(
            f"{path} has no whole pose with its time. Record all of a topic of Odometry, "
            "PoseStamped or PoseWithCovarianceStamped, such as /amcl_pose or /odom, or /tf."
        )
    found = [child for child in tree if child == wanted] if wanted else _bases(tree) or list(tree)
    if len(found) != 1:
        raise TableError(
            f"{path} has the frames {listing(sorted(tree), 20)}. Say which is the robot's, as with "
            f"--topic /tf:{min(found or tree)}."
        )
    return found[0]


def _changes(rows: Array) -> bool:
    return bool((rows[:, _POSE] != rows[0, _POSE]).any())


def warn_of_frame(path: Path, kind: Kind, frame: str) -> None:
    if kind == "map" and FRAMES["odometry"].fullmatch(frame):
        log.warning(
            "%s: these poses are odometry, in the frame %r. It drifts, and its origin is wherever "
            "the robot started, so the scans may not line up with the site. Unless the drive was "
            "short and began at the site's origin, facing along x, undo this import and give "
            "poses from AMCL or SLAM.",
            path.name,
            frame,
        )
    if kind == "odometry" and FRAMES["map"].fullmatch(frame):
        log.warning(
            "%s: these poses are in the frame %r, so they may jump as odometry does not. If you "
            "have /odom, use that.",
            path.name,
            frame,
        )


def _clock(path: Path, rows: Array, scan_times: Array) -> int:
    """The stamps, unless they are unset, or only the times of receipt fit the scans."""
    clocks = [clock for clock in (_STAMP, _RECEIPT) if _runs(rows[:, clock])]
    if not clocks:
        raise TableError(
            f"The times of {path} stand still or go back, as when a simulation starts again. "
            "Give the poses of one run, each with its stamp."
        )
    fitting = [clock for clock in clocks if _overlap(rows[:, clock], scan_times)]
    clock = (fitting or clocks)[0]
    if clock == _RECEIPT:
        log.warning(
            "%s: the stamps do not fit the scans, so the times of receipt are used.", path.name
        )
    elif len(fitting) == 2:
        lag_s = np.median(rows[:, _RECEIPT] - rows[:, _STAMP])
        if abs(lag_s) > _LATENCY_S:
            log.warning(
                "%s: the poses are timed by the robot's clock. If the scans are timed by that of "
                "the computer which recorded the poses, they need --clock-offset %.1f.",
                path.name,
                lag_s,
            )
    return clock


def _runs(times: Array) -> bool:
    steps_s = np.diff(times[times > 0])  # ROS writes 0 for a time that it does not know
    return bool((steps_s > 0).any() and steps_s.min() > -_LATENCY_S)


def _overlap(times: Array, scan_times: Array) -> bool:
    known = times[times > 0]
    return bool(((scan_times >= known.min()) & (scan_times <= known.max())).any())


def _composed(chain: list[Array], times: Array, clock: int) -> Array:
    """Each link holds until its next transform or a gap. One that never changes always holds."""
    from scipy.spatial.transform import Rotation

    position = np.zeros((len(times), 3))
    rotation = Rotation.identity(len(times))
    for rows in chain:
        rows = rows[np.argsort(rows[:, clock], kind="stable")]
        latest = rows[(np.searchsorted(rows[:, clock], times, side="right") - 1).clip(0)]
        is_known = is_rotation(latest[:, -4:])
        if _changes(rows):  # before a localizer starts, and after it stops, there is no pose
            is_known &= times > rows[0, clock] - _LATENCY_S
            is_known &= times < rows[-1, clock] + _LATENCY_S
            is_late = times - latest[:, clock] > longest_step_s(np.diff(rows[:, clock]), _LATENCY_S)
            is_known &= ~is_late | (_driven_m(position, times, latest[:, clock]) <= REST_WITHIN_M)
        turn = Rotation.from_quat(np.where(is_known[:, None], latest[:, -4:], [0, 0, 0, 1]))
        position = turn.apply(position) + latest[:, _POSITION]
        position[~is_known] = np.nan
        rotation = turn * rotation
    return np.column_stack([times, position, rotation.as_quat()])


def _driven_m(position: Array, times: Array, since: Array) -> Array:
    """Odometry drifts with distance, so a transform does not go stale while the robot rests."""
    steps_m = np.linalg.norm(np.diff(position, axis=0, prepend=position[:1]), axis=1)
    total_m = np.nancumsum(steps_m)
    return np.asarray(total_m - np.interp(since, times, total_m))
