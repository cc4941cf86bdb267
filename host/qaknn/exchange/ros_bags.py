"""The poses in a bag of ROS 1 or ROS 2."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qaknn.core.errors import TableError
from qaknn.core.names import listing
from qaknn.exchange.ros_frames import (
    BASE,
    FRAMES,
    Kind,
    Transform,
    Tree,
    check_count,
    moves,
    robot_moves,
    tree_of,
)

if TYPE_CHECKING:
    from rosbags.highlevel import AnyReader

log = logging.getLogger(__name__)

_SUFFIXES = (".bag", ".db3", ".mcap")
_METADATA = "metadata.yaml"
_POSE_TYPES = ("/Odometry", "/PoseStamped", "/PoseWithCovarianceStamped")
_TF_TYPES = ("/TFMessage", "/tfMessage", "/TransformStamped")
_NOT_MEASURED = re.compile("goal|initial|setpoint|target|qaknn")  # commands, and our own fixes


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.name == _METADATA or path.suffix in (*_SUFFIXES, ".active")


def read_bag(path: Path, kind: Kind, topic: str) -> Tree:
    """With no `topic`, the one that has poses of this kind."""
    files = _files(path)
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise TableError(
            f"{path} is a ROS bag, which needs the extra `ros`. Install it with `pip install "
            "rosbags`, or give what `ros2 topic echo` or `rostopic echo` prints."
        ) from None
    try:
        # Bags of Humble and before do not define their messages.
        with AnyReader(files, default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
            return _chosen(path, bag, kind, topic)
    except TableError:
        raise
    except Exception as error:  # each storage and compression has errors of its own
        raise TableError(
            f"{path} cannot be read as a ROS bag ({error}). If the recording was cut off, mend it "
            "with `rosbag reindex`, `ros2 bag reindex` or `mcap recover`."
        ) from None


def _files(path: Path) -> list[Path]:
    """A recorder that was killed leaves a folder with no metadata."""
    if not path.exists():
        raise TableError(f"{path} is not a file. Check the name and the folder.")
    folder = path.parent if path.name == _METADATA else path
    if not folder.is_dir() or (folder / _METADATA).exists():
        return [folder]
    files = sorted(file for file in folder.iterdir() if file.suffix in _SUFFIXES)
    if not files:
        raise TableError(
            f"{path} is a folder with no ROS bag in it. Name a bag or a file of poses."
        )
    return files


def _chosen(path: Path, bag: "AnyReader", kind: Kind, wanted: str) -> Tree:
    """A topic in the right frame, or else /tf, or else the only one. What moves comes first."""
    types = {name: info.msgtype or "" for name, info in bag.topics.items() if info.msgcount}
    poses = [name for name in types if types[name].endswith(_POSE_TYPES)]
    transforms = [name for name in types if types[name].endswith(_TF_TYPES)]
    frames = {name: next(_transforms(bag, [name]))[0].lstrip("/") for name in poses}

    def read(topics: list[str]) -> Tree:
        check_count(path, sum(bag.topics[name].msgcount for name in topics))
        return tree_of(_transforms(bag, topics))

    def noted(topic: str, tree: Tree) -> Tree:
        log.warning("%s: the poses are those of %s. For another, give --topic.", path.name, topic)
        return tree

    if wanted:
        found = [name for name in poses + transforms if name.strip("/") == wanted.strip("/")]
        if found:
            return read(found + [name for name in transforms if name == f"{found[0]}_static"])
    else:
        driven = [name for name in poses if bag.topics[name].msgcount > 1]
        driven = [name for name in driven if not _NOT_MEASURED.search(name)]
        moving = [name for name in driven if moves(row for *_, row in _transforms(bag, [name]))]
        fitting = [name for name in moving or driven if FRAMES[kind].fullmatch(frames[name])]
        tf = [name for name in transforms if name.strip("/") in ("tf", "tf_static")]
        if tf and not (fitting and moving):
            tree = read(tf)
            if robot_moves(tree, kind) or not (fitting or moving):
                return noted("/tf", tree)
        if len(best := fitting or moving or driven) == 1:
            return noted(best[0], read(best))
    choices = [f"{name} (in the frame {frame!r})" for name, frame in frames.items()] + transforms
    if not choices:
        raise TableError(
            f"{path} has no poses, only {listing(list(types), 20) or 'empty topics'}. Record "
            "/amcl_pose, /odom or /tf as well."
        )
    raise TableError(f"{path} has poses in {listing(choices, 20)}. Choose one with --topic NAME.")


def _transforms(bag: "AnyReader", topics: list[str]) -> Iterator[Transform]:
    connections = [each for each in bag.connections if each.topic in topics]
    for connection, received_ns, data in bag.messages(connections):
        message: Any = bag.deserialize(data, connection.msgtype)
        for each in getattr(message, "transforms", [message]):
            if hasattr(each, "transform"):
                child = each.child_frame_id
                at = each.transform.translation
                turn = each.transform.rotation
            else:
                pose = getattr(each.pose, "pose", each.pose)
                child = BASE
                at = pose.position
                turn = pose.orientation
            stamp = each.header.stamp
            times = (received_ns / 1e9, stamp.sec + stamp.nanosec / 1e9)
            values = (*times, at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w)
            yield each.header.frame_id, child, values
