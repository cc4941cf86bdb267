"""The poses in what `rostopic echo` and `ros2 topic echo` print.

Both mix warnings with the messages, and Ctrl-C cuts the last one off, so only whole poses are
picked out. A YAML parser would refuse such a file, and take minutes over a long one.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from qaknn.exchange.ros_frames import BASE, Transform, Tree, check_count, tree_of

_NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"
_XYZ = "".join(rf"\s+{axis}: ({_NUMBER})" for axis in "xyz")
_YAML = re.compile(
    r"secs?: +(\d+)\s+n(?:ano)?secs?: +(\d+)\s+frame_id:(.*)\s+(?:child_frame_id:(.*)\s+)?"
    rf"(?:pose:\s+)*(?:position|(transform):\s+translation):{_XYZ}"
    rf"\s+(?:orientation|rotation):{_XYZ}\s+w: ({_NUMBER})(?!\S)"
)
_FRAME = rf"(?!{_NUMBER},)([^,\n]*),"
# After sec and nanosec in ROS 2, and after seq and the stamp in ROS 1.
_CSV = re.compile(rf"(?:^|,)(\d+),(\d+),{_FRAME}(?:{_FRAME})?((?:{_NUMBER},){{6}}{_NUMBER})(?=,|$)")
_ROS_1_HEADER = re.compile(
    r"^%time,\S*header.seq,\S*frame_id,[\w.]*(?:pose.position|transform.translation).x,", re.M
)
_ROS_2_ROW = re.compile(rf"^\d+,\d+,{_FRAME}.*", re.M)
_ROS_2_WIDTHS = (10, 46, 89)  # of PoseStamped, PoseWithCovarianceStamped and Odometry
_TRANSFORM_WIDTH = 11
_END_OF_MESSAGE = re.compile(r"^(?:---|header:|transforms:)\s*$", re.M)
_GLANCE = 10_000


def read_echo(path: Path, text: str) -> Tree | None:
    """None if the text is something else."""
    start = text[:_GLANCE]
    if _END_OF_MESSAGE.search(start):
        return tree_of(_from_yaml(text))
    is_ros_1 = bool(_ROS_1_HEADER.search(start))
    if not is_ros_1 and not _is_ros_2_csv(start):
        return None
    check_count(path, text.count("\n") - 1)
    return tree_of(_from_csv(text, is_ros_1))


def _is_ros_2_csv(start: str) -> bool:
    """It has no header, so only the number of cells tells a pose from, say, an IMU's message."""
    row = _ROS_2_ROW.search(start)
    if not row or "," in start[: row.start()]:
        return False
    width = row[0].count(",") + 1
    return width in _ROS_2_WIDTHS or width % _TRANSFORM_WIDTH == 0


def _from_yaml(text: str) -> Iterator[Transform]:
    for match in _YAML.finditer(text):
        seconds, nanoseconds, frame, child, is_transform, *pose = match.groups("")
        stamp = float(seconds) + float(nanoseconds) / 1e9
        values = (math.nan, stamp, *map(float, pose))
        yield frame.strip(" \r'\""), child.strip(" \r'\"") if is_transform else BASE, values


def _from_csv(text: str, is_ros_1: bool) -> Iterator[Transform]:
    for line in text.splitlines():
        receipt = line.partition(",")[0]
        received = float(receipt) / 1e9 if receipt.isdecimal() else math.nan
        for match in _CSV.finditer(line):
            first, second, frame, child, pose = match.groups(BASE)
            if is_ros_1:
                times = (received, float(second) / 1e9)
            else:
                times = (math.nan, float(first) + float(second) / 1e9)
            yield frame, child or BASE, (*times, *map(float, pose.split(",")))
            if not _CSV.match(line, match.end()):  # the rest is covariance and twist
                break
