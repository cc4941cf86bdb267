"""A robot's poses as a table, whichever tool wrote them."""

import logging
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from qaknn.core.errors import TableError
from qaknn.core.scan import Array
from qaknn.exchange import cells
from qaknn.exchange.headings import OTHER, heading
from qaknn.exchange.pace import check_pace
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.roles import as_declared, is_by_number
from qaknn.exchange.ros_bags import is_bag, read_bag
from qaknn.exchange.ros_echo import read_echo
from qaknn.exchange.ros_frames import Kind, check_count, is_rotation, robot_path, warn_of_frame
from qaknn.exchange.rows import WORKBOOKS, TableSource, path_of
from qaknn.exchange.table import Table
from qaknn.exchange.table_reading import read_table
from qaknn.exchange.text import read_text
from qaknn.exchange.times import read_times

log = logging.getLogger(__name__)

_COMMENTS = re.compile(r"(?:\s*(?:#.*|timestamp tx .*)(?:\n|\Z))*\s*")
_SPACES = re.compile(r"(?<=[^\s,]) +(?=[^\s(\[])")  # between cells, and not before a unit
_SEPARATOR = re.compile(rf"\s*[,;\t]\s*|{_SPACES.pattern}")
# As ROS and the tools round it name a column. Of two, the first is taken.
_ALIASES = (
    ("time", r".*header.stamp"),
    ("time", r"%time|stamp( ?\(.*)?"),
    ("x", r".*(position|translation).x|tx"),
    ("y", r".*(position|translation).y|ty"),
    ("heading", r"(.*[._/])?(heading|yaw|theta)([ _]?\(?(rad|deg|°).*)?"),
)
_QUATERNION = r"(.*[._/])?(q|quat|quaternion|orientation|rotation).?{axis}"
_Z = r"(t|pos_?)?z( ?\(.*)?"
_FRAME = r"(.*header.)?frame(_id)?"
_STEEPEST_TILT = 0.6  # in radians


def read_poses(
    source: TableSource, options: ReadOptions, kind: Kind, scan_times: Array | None = None
) -> Table:
    """It has the roles time, x and y, and perhaps heading, floor and wsta.

    A heading is in radians, unless its column gives another unit. Where poses have both a stamp
    and a time of receipt, `scan_times` decide between them.
    """
    path = path_of(source)
    declared = options.roles_of_poses()
    topic, _, base = (options.topic or "").partition(":")
    if topic and not is_bag(path):
        log.warning("%s: the topic %s has no effect, as it is not a ROS bag.", path.name, topic)
    if not isinstance(source, str | os.PathLike) or path.suffix.lower() in WORKBOOKS:
        return _from_table(read_table(source, declared=declared), kind, options.unit_m)
    if is_bag(path):
        tree = read_bag(path, kind, topic)
    else:
        text = read_text(path, shows_guess=True)
        is_laid_out = any(is_by_number(n) or n.startswith(("%time", "field.")) for n in declared)
        printed = None if is_laid_out else read_echo(path, text)
        if printed is None:
            return _from_text(path, text, declared, kind, options.unit_m)
        tree = printed
    poses = robot_path(path, tree, kind, base, np.empty(0) if scan_times is None else scan_times)
    return _from_numbers(path, "time (s)", poses)


def read_pose_times(table: Table, clock_offset_s: float) -> Array:
    """By the clock of the scans."""
    if not np.isfinite(clock_offset_s):
        raise TableError("The clock offset must be a number of seconds, such as 2.5.")
    column = table.require("time")
    times = read_times(table, column)
    check_pace(table, column, times, are_poses=True)
    return times + clock_offset_s


def _from_text(
    path: Path, text: str, declared: dict[str, str], kind: Kind, unit_m: float | None
) -> Table:
    body = _COMMENTS.sub("", text, count=1)
    comments = text.removesuffix(body).rstrip()
    line, _, below = body.partition("\n")
    first = _SEPARATOR.split(line[:1000].strip())
    has_header = np.isnan([cells.number(cell) for cell in first]).mean() > 0.5
    if not has_header and any(map(is_by_number, declared)):
        return _numbered(path, text, declared)
    # NumPy writes the header as a comment, with whatever separator it was given.
    names = _SEPARATOR.split(comments.rpartition("\n")[2].lstrip("# "))
    is_named = len(names) == len(first) and any(heading(n).role in ("time", "x") for n in names)
    # TUM has the quaternion's w last, and other tools have it first.
    is_reordered = any(re.fullmatch(_QUATERNION.format(axis="w"), n, re.I) for n in names[:-1])
    if not (has_header or (is_named and is_reordered)) and (poses := _tum(path, body)) is not None:
        poses[:, 1:4] *= unit_m or 1  # one camera gives no scale
        return _from_numbers(path, "time", _upright(path, poses))
    mark = next((mark for mark in ";\t,|" if mark in below[:1000]), None)
    if is_named and not has_header:
        blanks = "\n" * comments.count("\n")  # which keep the lines' numbers
        text = blanks + (mark or ",").join(names) + text.removeprefix(comments)
    elif not (has_header or re.search("[,;\t]", comments)):
        raise TableError(
            f"{path} has no header, and is not a TUM file. Say by number what its columns hold, "
            "as in --column 1=time --column 2=x --column 3=y, and for odometry --column 4=heading."
        )
    if below and mark is None:
        text = _SPACES.sub(",", text)
    return _from_table(read_table(path, declared=declared, text=text), kind, unit_m)


def _numbered(path: Path, text: str, declared: dict[str, str]) -> Table:
    """A file with no header. A last line that was cut off is left out."""
    check_count(path, text.count("\n"))
    lines = {n: line for n, line in enumerate(text.splitlines(), 1) if re.match(r"\s*[^#\s]", line)}
    first = next(iter(lines.values()))
    mark = next((mark for mark in ";\t," if mark in first), None)
    rows = [line.split(mark) for line in lines.values()]
    width = len(rows[0])
    if len(rows[-1]) < width:
        rows.pop()
    words: list[str] = []
    for number, row in zip(lines, rows, strict=False):
        if len(row) != width:
            raise TableError(
                f"{path}, line {number} has {len(row)} cells, not {width}. Correct it."
            )
        words += map(str.strip, row)
    titles = as_declared([heading(str(column + 1)) for column in range(width)], declared)
    codes = np.arange(len(words)).reshape(-1, width)
    return Table(path, titles, words, codes, np.array(list(lines)[: len(rows)]))


def _tum(path: Path, text: str) -> Array | None:
    """Lines of timestamp tx ty tz qx qy qz qw, or None if that is not what the text is."""
    check_count(path, text.count("\n"))
    lines = text.strip().splitlines()
    mark = "," if lines[0].count(",") == 7 else None
    if len(lines) > 1 and len(lines[-1].rstrip(",").split(mark)) < 8:
        lines.pop()
    if len(lines[0].split(mark)) != 8:
        return None
    try:
        poses = np.loadtxt(lines, delimiter=mark, ndmin=2)
    except ValueError as error:
        raise TableError(
            f"{path} is not 8 numbers to a line, as TUM's files are: {error}"
        ) from None
    return poses if is_rotation(poses[:, 4:]).mean() > 0.5 else None


def _upright(path: Path, poses: Array) -> Array:
    """Visual SLAM keeps the axes of its first picture: x right, y down and z forward."""
    across, down, forward = np.fmax.reduce(poses[:, 1:4]) - np.fmin.reduce(poses[:, 1:4])
    if not forward > max(2 * down, 0.1 * across):
        return poses
    log.warning(
        "%s: z varies more than y, so these are taken as a camera's axes, with y down. Its z "
        "becomes x, and its -x becomes y.",
        path.name,
    )
    time, x, y, z, qx, qy, qz, qw = poses.T
    return np.column_stack([time, z, -x, -y, qz, -qx, -qy, qw])


def _yaw(quaternions: Array) -> Array:
    """Of the body's x axis. If its y axis is upright it is a camera, which looks along z."""
    is_known = is_rotation(quaternions)
    x, y, z, w = np.where(is_known, quaternions.T, np.nan)
    # These are entries of the rotation matrix.
    if is_known.any() and np.median(np.abs(2 * (y * z + w * x))[is_known]) > np.sqrt(0.5):
        return np.asarray(np.arctan2(y * z - w * x, x * z + w * y))
    return np.asarray(np.arctan2(2 * (x * y + w * z), w * w + x * x - y * y - z * z))


def _from_numbers(path: Path, time_title: str, poses: Array) -> Table:
    count = len(poses)
    table = Table(path, [], [], np.empty((count, 0), int), np.arange(1, count + 1))
    return _with_poses(_with_column(table, time_title, "time", poses[:, 0]), poses)


def _with_poses(table: Table, poses: Array) -> Table:
    table = _with_column(table, "x (m)", "x", poses[:, 1])
    table = _with_column(table, "y (m)", "y", poses[:, 2])
    return _with_column(table, "heading (rad)", "heading", _yaw(poses[:, 4:]))


def _with_column(table: Table, title: str, role: str, values: Array) -> Table:
    distinct, codes = np.unique(np.where(np.isfinite(values), values, np.nan), return_inverse=True)
    return replace(
        table,
        headings=[*table.headings, replace(heading(title), role=role)],
        words=[*table.words, *map(repr, distinct.tolist())],
        codes=np.column_stack([table.codes, len(table.words) + codes]),
    )


def _from_table(table: Table, kind: Kind, unit_m: float | None) -> Table:
    for role, pattern in _ALIASES:
        if table.find(role) is None and (found := _titled(table, pattern)):
            table = table.with_role(found[0], role)
    for column in _titled(table, _FRAME)[:1]:
        for frame in table.distinct(column):
            warn_of_frame(table.path, kind, frame)
    if table.find("heading") is not None or (quaternions := _quaternions(table)) is None:
        return table
    # A camera turns about its y axis. A drone's z varies as much, but it only tilts about y.
    _, about_y, about_z, _ = np.nan_to_num(np.abs(quaternions)).max(axis=0, initial=0)
    is_camera = about_y > max(about_z, np.sin(_STEEPEST_TILT / 2)) and table.find("floor") is None
    if is_camera and (z := _titled(table, _Z)):
        x, y = map(table.require, "xy")
        xyz = [table.metres(column, unit_m) for column in (x, y, z[0])]
        poses = np.column_stack([np.zeros(len(table)), *xyz, quaternions])
        if (upright := _upright(table.path, poses)) is not poses:
            return _with_poses(table.with_role(x, OTHER).with_role(y, OTHER), upright)
    return _with_column(table, "heading (rad)", "heading", _yaw(quaternions))


def _quaternions(table: Table) -> Array | None:
    """A robot on a floor turns only about z, so qx and qy may be left out."""
    found = [_titled(table, _QUATERNION.format(axis=axis)) for axis in "xyzw"]
    if list(map(len, found)) not in ([1, 1, 1, 1], [0, 0, 1, 1]):
        return None
    zeros = np.zeros(len(table))
    parts = [table.parse(part[0], cells.number, "a number") if part else zeros for part in found]
    return np.column_stack(parts)


def _titled(table: Table, pattern: str) -> list[int]:
    """The columns whose headings match, but for those that the user has given a role."""
    titles = enumerate(table.headings)
    return [c for c, it in titles if re.fullmatch(pattern, it.text, re.I) and not it.is_declared]
