"""One drive, as each of a roboticist's tools would save it."""

import math
import sys

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from qaknn.core.errors import TableError
from qaknn.exchange import cells
from qaknn.exchange.poses import read_poses
from qaknn.exchange.readings import ReadOptions
from qaknn.exchange.times import read_times
from qaknn.store.transfers import import_survey
from tests.helpers import write

START = 1_700_000_000
# Time, x, y and heading.
DRIVE = np.array([(START + n + 0.05, 1 + n / 2, n * n / 10 - 2, 0.9 * n - 2.5) for n in range(6)])
SCANS = {
    "time": START + np.arange(1.0, 6),
    "A": [-40, -44, -47, -52, -55],
    "B": [-61, -60] * 2 + [-58],
}
ZEROS = [0.0] * 36
LOST = "A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n"


def read(source, kind="map", scan_times=None, **options):
    table = read_poses(source, ReadOptions(**options), kind, scan_times)
    return np.column_stack(
        [
            read_times(table, table.require("time")),
            *(table.metres(table.require(axis)) for axis in "xy"),
            table.parse(table.require("heading"), cells.number, "radians"),
        ]
    )


def is_drive(poses, drive=DRIVE):
    return poses.shape == drive.shape and np.allclose(poses, drive, rtol=0, atol=1e-5)


def seven(x, y, heading):
    return [x, y, 0.0, 0.0, 0.0, math.sin(heading / 2), math.cos(heading / 2)]


def stamp(time):
    return int(time), round(time % 1 * 1e9)


def line(*values):
    return ",".join(map(str, values)) + "\n"


def slam():
    """For each time, its transforms. The odometry is the drive, turned and moved anew each time."""
    for n, (time, x, y, heading) in enumerate(DRIVE.tolist()):
        turn = 1 + n / 10
        odom = (complex(x, y) - complex(3, n)) * complex(math.cos(turn), -math.sin(turn))
        yield (
            time,
            [
                ("map", "odom", seven(3.0, float(n), turn)),
                ("odom", "base_footprint", seven(odom.real, odom.imag, heading - turn)),
                ("base_footprint", "base_link", seven(0.0, 0.0, 0.0)),
                ("base_link", "wheel", seven(0.0, 0.2, n)),
            ],
        )


def rostopic_csv(frame="map", stamp_of=lambda time: time, drive=DRIVE):
    names = [f"pose.position.{axis}" for axis in "xyz"] + [f"pose.orientation.{a}" for a in "xyzw"]
    names = ["header.seq", "header.stamp", "header.frame_id", *names]
    return line("%time", *(f"field.{name}" for name in names)) + "".join(
        line(round((time + 0.25) * 1e9), 7, round(stamp_of(time) * 1e9), frame, *seven(*pose))
        for time, *pose in drive.tolist()
    )


POSITION = "    position:\n      x: {}\n      y: {}\n      z: {}\n"
ORIENTATION = "    orientation:\n      x: {}\n      y: {}\n      z: {}\n      w: {}\n"
ROS_1_ODOMETRY = (
    'header: \n  seq: 3\n  stamp: \n    secs: {}\n    nsecs: {:9d}\n  frame_id: "/map"\n'
    f'child_frame_id: "base_link"\npose: \n  pose: \n{POSITION}{ORIENTATION}'
    "  covariance: [0.0, 0.0]\ntwist: \n  twist: \n    linear: \n      x: 0.3\n---\n"
)
ROS_2_AMCL = (
    "header:\n  stamp:\n    sec: {}\n    nanosec: {}\n  frame_id: map\n"
    f"pose:\n  pose:\n{POSITION}{ORIENTATION}  covariance:\n  - 0.25\n  - 0.0\n---\n"
)
ROS_2_TRANSFORM = (
    "- header:\n    stamp:\n      sec: {}\n      nanosec: {}\n    frame_id: {}\n"
    "  child_frame_id: {}\n  transform:\n"
    + POSITION.replace("position", "translation")
    + ORIENTATION.replace("orientation", "rotation")
)


def each_pose(message):
    return "".join(message(*stamp(time), *seven(*pose)) for time, *pose in DRIVE.tolist())


PRINTED = {
    "rostopic -p": rostopic_csv(),
    "rostopic": "WARNING: no messages received\n" + each_pose(ROS_1_ODOMETRY.format),
    "ros2": LOST + each_pose(ROS_2_AMCL.format),
    "ros2 /tf": "".join(
        "transforms:\n"
        + "".join(ROS_2_TRANSFORM.format(*stamp(time), a, b, *pose) for a, b, pose in links)
        + "---\n"
        for time, links in slam()
    ),
    "ros2 --csv": LOST + each_pose(lambda s, ns, *pose: line(s, ns, "map", *pose, *ZEROS)),
    "ros2 --csv, Odometry": each_pose(
        lambda s, ns, *pose: line(s, ns, "map", "body", *pose, *ZEROS, *ZEROS[:6], *ZEROS)
    ),
    "ros2 --csv /tf": "".join(
        line(*(cell for a, b, pose in links for cell in (*stamp(time), a, b, *pose)))
        for time, links in slam()
    ),
    "TUM": "# timestamp tx ty tz qx qy qz qw\n"
    + "".join(line(time, *seven(*pose)) for time, *pose in DRIVE.tolist()).replace(",", " "),
    "TUM, commas": "".join(line(time, *seven(*pose)) for time, *pose in DRIVE.tolist()),
}


@pytest.mark.parametrize("tool", PRINTED)
def test_what_a_tool_prints_is_the_drive(tmp_path, caplog, tool):
    text = PRINTED[tool]
    for saved in text, text.replace("\n", "\r\n"), text.rstrip():
        assert is_drive(read(write(tmp_path / "run.bag.txt", saved)))
    assert not caplog.text


@pytest.mark.parametrize("tool", [tool for tool in PRINTED if "/tf" not in tool])
def test_a_last_message_that_is_cut_off_gives_no_wrong_pose(tmp_path, tool):
    text = PRINTED[tool]
    start = text.rfind(str(START + 5))
    for end in range(start, min(start + 300, len(text)), 3):
        poses = read(write(tmp_path / "poses.txt", text[:end]))
        whole = poses[np.isfinite(poses).all(axis=1)]
        assert len(whole) >= 5
        assert whole == pytest.approx(DRIVE[: len(whole)], rel=0, abs=0.02)


@pytest.mark.parametrize("mark", " ,")
@pytest.mark.parametrize("names", ["", "time x y z qx qy qz qw", "t tx ty tz qx qy qz qw"])
def test_a_camera_looks_along_z(tmp_path, caplog, names, mark):
    camera = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    turns = Rotation.from_rotvec(DRIVE[:, 3:] * [0, 0, 1]) * camera
    places = np.column_stack([DRIVE[:, 1:3], np.zeros(6)])
    header = names.replace(" ", mark)
    for world in Rotation.identity(), camera.inv():  # motion capture's, and visual SLAM's
        rows = np.column_stack([DRIVE[:, 0], world.apply(places), (world * turns).as_quat()])
        np.savetxt(tmp_path / "camera.txt", rows, "%f", mark, header=header, comments="")
        assert is_drive(read(tmp_path / "camera.txt"))
    assert caplog.text.count("a camera's axes") == 1


@pytest.mark.parametrize("mark", " ,\t")
@pytest.mark.parametrize("comment", ["", "# "])
@pytest.mark.parametrize(
    "names", ["time x y z qx qy qz qw", "time x y z qw qx qy qz", "time x y qz qw", "stamp x y yaw"]
)
def test_a_table_is_read_by_its_header(tmp_path, names, comment, mark):
    drive = DRIVE + np.array([0, 0, 2, 2.5])
    drive[:, 3] /= 2  # with no negative number, which would pass for a level
    time, x, y, yaw = drive.T
    columns = {"time": time, "stamp": time, "x": x, "y": y, "yaw": yaw}
    columns |= {"qz": np.sin(yaw / 2), "qw": np.cos(yaw / 2)}
    rows = np.column_stack([columns.get(name, 0 * x) for name in names.split()])
    for header in {names.replace(" ", mark), names.replace(" ", "," if comment else mark)}:
        np.savetxt(tmp_path / "poses.txt", rows, delimiter=mark, header=header, comments=comment)
        assert is_drive(read(tmp_path / "poses.txt"), drive)


@pytest.mark.parametrize(
    "comment",
    [
        "time px py pz ox oy oz ow",
        "time x y z rx ry rz rw",
        "one of the runs at tea time today",
    ],
)
def test_a_tum_file_may_have_any_comment(tmp_path, comment):
    rows = PRINTED["TUM"].partition("\n")[2]
    assert is_drive(read(write(tmp_path / "poses.txt", f"# {comment}\n{rows}")))


def test_a_drone_that_climbs_is_no_camera(tmp_path):
    rows = "".join(line(START + n, n, 3, n / 2, 0, 0.1, 0, 0.995) for n in range(6))
    poses = read(write(tmp_path / "poses.csv", "time,x,y,z,qx,qy,qz,qw\n" + rows))
    assert poses[:, 1:3].tolist() == [[n, 3] for n in range(6)]


def test_spaces_stay_in_the_cells_of_a_wide_table(tmp_path):
    header = line("time", "note", "x", "y", "heading", *(f"covariance {n}" for n in range(200)))
    rows = "".join(line(time, "all well", *pose, *[0] * 200) for time, *pose in DRIVE.tolist())
    assert is_drive(read(write(tmp_path / "poses.csv", header + rows)))


@pytest.mark.parametrize("frame", ["map", "odom"])
def test_a_table_may_say_that_it_is_odometry(tmp_path, caplog, frame):
    assert is_drive(read(write(tmp_path / "poses.csv", rostopic_csv(frame).replace(",", ";"))))
    assert ("these poses are odometry" in caplog.text) == (frame == "odom")


@pytest.mark.parametrize("header", ["", "a,b,c,d\n"])
def test_numbered_columns_are_those_of_the_poses(tmp_path, caplog, header):
    rows = "".join(line(y, x, time * 1000, heading) for time, x, y, heading in DRIVE.tolist())
    path = write(tmp_path / "poses.csv", header + rows)
    options = ReadOptions(columns={"1": "y", "2": "x", "3": "time:ms"})
    done = import_survey(tmp_path / "site", SCANS, poses=path, options=options)
    assert (done.aps, done.scans, done.span_m[0]) == (("A", "B"), 5, pytest.approx(2))
    assert not caplog.text


def test_a_named_column_of_the_poses_is_not_missed_in_the_scans(tmp_path, caplog):
    columns = {"field.header.stamp": "time:ns", "field.pose.position.x": "x"}
    path = write(tmp_path / "poses.csv", rostopic_csv())
    options = ReadOptions(columns=columns)
    assert import_survey(tmp_path / "site", SCANS, poses=path, options=options).scans == 5
    assert not caplog.text


def test_the_clock_is_the_one_that_fits_the_scans(tmp_path, caplog):
    received = DRIVE + np.array([0.25, 0, 0, 0])
    path = write(tmp_path / "simulated.csv", rostopic_csv(stamp_of=lambda time: time - START))
    assert is_drive(read(path, scan_times=np.array([2.0])), DRIVE - [START, 0, 0, 0])
    assert not caplog.text
    assert is_drive(read(path, scan_times=SCANS["time"]), received)
    assert is_drive(read(write(path, rostopic_csv(stamp_of=lambda _: 0))), received)
    read(write(path, rostopic_csv(stamp_of=lambda time: time - 3)), scan_times=SCANS["time"])
    assert "--clock-offset 3.2" in caplog.text
    with pytest.raises(TableError, match="go back"):
        read(write(path, PRINTED["ros2 --csv"] * 2))


@pytest.mark.parametrize(("moved_m", "placed"), [(0.25, 49), (5, 9)])
def test_a_pause_between_near_poses_is_a_rest(tmp_path, moved_m, placed):
    times = [0, 1, 2, 3, 4, 45, 46, 47, 48, 49]
    poses = {"time": times, "x": [n / 4 + (n > 4) * moved_m for n in range(10)], "y": [0] * 10}
    scans = {"time": range(49), "A": [-40 - n % 7 for n in range(49)], "B": [-60] * 49}
    assert import_survey(tmp_path / "site", scans, poses=poses).scans == placed


def scans_placed(tmp_path, times, x):
    """How many of a hundred scans, one each second, the poses place."""
    scans = {"time": range(100), "A": [-40 - n % 7 for n in range(100)], "B": [-60] * 100}
    poses = {"time": times, "x": x, "y": 0 * x}
    return import_survey(tmp_path / "site", scans, poses=poses).scans


@pytest.mark.parametrize(("rate", "still_s", "scans"), [(20, 0, 51), (1, 20, 51), (1, 6, 100)])
def test_a_hole_is_no_rest_if_poses_also_come_at_rest(tmp_path, rate, still_s, scans):
    times = np.arange(100 * rate) / rate
    times = times[(times <= 30) | (times >= 80)]
    x = (np.abs(times.clip(still_s) - 55) - 25) / 2  # the same on both sides of the hole
    assert scans_placed(tmp_path, times, x) == scans


@pytest.mark.parametrize(("every", "lag_s"), [(1, 0.013), (1, 0), (20, 0.013)])
def test_two_robots_are_not_blended(tmp_path, every, lag_s):
    times = np.arange(2000) / 20
    other = times[::every] + lag_s
    with pytest.raises(TableError, match="two robots"):
        scans_placed(tmp_path, np.append(times, other), np.append(times / 2, other / 2 + 3))


def test_corrections_and_a_loop_closure_are_one_robot(tmp_path):
    times = np.arange(2000) / 20
    corrections = 0.8 * (times // 1 % 2) + 4 * (times // 10 % 2)
    assert scans_placed(tmp_path, times, times / 2 + corrections - 30 * (times > 55)) == 100


def test_a_scan_is_placed_where_it_was_heard(tmp_path, caplog):
    poses = {"time": [START, START + 3, START + 6], "x": [0, 3, 6], "y": [0] * 3}
    site = import_survey(tmp_path / "site", SCANS | {"delay": [0.75] * 5}, poses=poses).site
    assert site.captures()[0].truth.xy[:, 0].tolist() == [0.25, 1.25, 2.25, 3.25, 4.25]
    assert not caplog.text


def test_a_localizer_that_has_stopped_gives_no_pose(tmp_path):
    rows = [(n, 0, "odom", "base_link", *seven(float(n), 0.0, 0)) for n in range(1, 9)]
    rows += [(n, 0, "map", "odom", *seven(0.0, n / 10, 0)) for n in (1, 2, 3)]
    poses = read(write(tmp_path / "tf.csv", "".join(line(*row) for row in rows)))
    assert poses[np.isfinite(poses[:, 1]), 1].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("speed", "left_out"), [(1, range(11, 30)), (0, [])])
def test_a_transform_goes_stale_once_the_robot_drives_on(tmp_path, speed, left_out):
    times = np.arange(1, 40)
    x = np.cumsum(np.where((times > 5) & (times < 30), speed, 1.0))
    rows = [(1, 0, "base_footprint", "base_link", *seven(0.0, 0.0, 0))]
    rows += [(n, 0, "odom", "base_footprint", *seven(x[n - 1], 0.0, 0)) for n in times]
    rows += [(n, 0, "map", "odom", *seven(0.0, n / 100, 0)) for n in times if not 5 < n < 30]
    poses = read(write(tmp_path / "tf.csv", "".join(line(*row) for row in rows)))
    assert times[np.isnan(poses[:, 1])].tolist() == list(left_out)


def bag(path, topics):
    """`topics` has, for a name, its frame, or for /tf the frames that are recorded."""
    is_ros_1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros_1 else Stores.ROS2_HUMBLE)
    tf = "tf2_msgs/msg/TFMessage"
    if tf not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", tf))

    def new(name, *fields):
        return store.types["{}_msgs/msg/{}".format(*name.split())](*fields)

    def header(time, frame):
        moment = store.types["builtin_interfaces/msg/Time"](*stamp(time))
        return new("std Header", *[0][:is_ros_1], moment, frame)

    def transform(time, parent, child, pose):
        parts = new("geometry Vector3", *pose[:3]), new("geometry Quaternion", *pose[3:])
        whole = new("geometry Transform", *parts)
        return new("geometry TransformStamped", header(time, parent), child, whole)

    def message(name, time, pose, links):
        if name == "/tf":
            found = [transform(time, *link) for link in links if link[0] in topics[name]]
            return new("tf2 TFMessage", found)
        pose = links[1][2] if name == "/odom" else pose
        pose = {"/dock": seven(2.0, 1.0, 0), "/qaknn/pose": [-pose[0], *pose[1:]]}.get(name, pose)
        parts = new("geometry Point", *pose[:3]), new("geometry Quaternion", *pose[3:])
        pose = new("geometry Pose", *parts)
        head = header(time, topics[name])
        if name != "/odom":
            return new("geometry PoseStamped", head, pose)
        still = new("geometry Twist", *[new("geometry Vector3", 0, 0, 0)] * 2)
        pose = new("geometry PoseWithCovariance", pose, np.zeros(36))
        twist = new("geometry TwistWithCovariance", still, np.zeros(36))
        return new("nav Odometry", head, "base_footprint", pose, twist)

    if is_ros_1:
        writer = rosbag1.Writer(path)
    else:
        storage = rosbag2.StoragePlugin[path.name.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=storage)
    serialize = store.serialize_ros1 if is_ros_1 else store.serialize_cdr
    with writer:
        for name in topics:
            connection = None
            for (time, links), pose in zip(slam(), DRIVE[:, 1:], strict=True):
                it = message(name, time, seven(*pose), links)
                kind = it.__msgtype__
                connection = connection or writer.add_connection(name, kind, typestore=store)
                writer.write(connection, round((time + 0.25) * 1e9), serialize(it, kind))
    return path


@pytest.mark.parametrize("name", ["run.bag", "sqlite3", "mcap"])
def test_a_bag_gives_the_kind_of_pose_that_is_wanted(tmp_path, caplog, name):
    topics = {"/amcl_pose": "map", "/goal_pose": "map", "/odom": "odom", "/tf": ("map", "odom")}
    path = bag(tmp_path / name, topics)
    file = next(path.glob(f"{name}*")) if path.is_dir() else path
    assert is_drive(read(path))
    assert is_drive(read(file, topic="tf"))
    odometry = read(path, "odometry")
    assert not is_drive(odometry)
    assert is_drive(read(path, "odometry", topic="/tf:base_footprint"), odometry)
    assert [record.args[1] for record in caplog.records] == ["/amcl_pose", "/odom"]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(TableError, match="If the recording was cut off"):
        read(path)


def test_slam_is_found_in_tf_even_if_the_recorder_was_killed(tmp_path):
    path = bag(tmp_path / "sqlite3", {"/odom": "odom", "/tf": ("map", "odom", "base_link")})
    (path / "metadata.yaml").unlink()
    assert is_drive(read(path))


@pytest.mark.parametrize(
    ("topics", "used"),
    [
        ({"/qaknn/pose": "map", "/tf": ("map", "odom")}, "/tf"),
        ({"/dock": "map", "/tf": ("map", "odom")}, "/tf"),
        ({"/dock": "map", "/qaknn/pose": "map", "/amcl_pose": "map"}, "/amcl_pose"),
        ({"/dock": "map", "/pose": "lab", "/tf": ("base_footprint",)}, "/pose"),
    ],
)
def test_our_own_topic_and_what_stands_still_are_passed_over(tmp_path, caplog, topics, used):
    assert is_drive(read(bag(tmp_path / "mcap", topics)))
    assert f"the poses are those of {used}." in caplog.text


@pytest.mark.parametrize("topics", [{"/odom": "odom"}, {"/tf": ("odom",)}])
def test_a_survey_by_odometry_is_not_silent(tmp_path, caplog, topics):
    assert import_survey(tmp_path / "site", SCANS, poses=bag(tmp_path / "mcap", topics)).scans == 5
    assert "these poses are odometry" in caplog.text


def test_a_bag_that_cannot_be_used_says_why(tmp_path, monkeypatch):
    path = bag(tmp_path / "mcap", {"/a/pose": "map", "/b/pose": "map"})
    with pytest.raises(TableError, match=r"/a/pose .* /b/pose .* --topic"):
        read(path)
    monkeypatch.setattr("qaknn.exchange.ros_frames.MAX_POSES", 5)
    with pytest.raises(TableError, match="the limit"):
        read(path, topic="/b/pose")
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    with pytest.raises(TableError, match="pip install"):
        read(path)
