import json
import math
import re

import numpy as np
import pytest

from qaknn.cli.views import robot as robot_view
from qaknn.core.motion import Pose
from qaknn.live.hub import Tap
from qaknn.live.site_hub import SiteHub
from qaknn.simulation.robot import SPEED_M_PER_S, Drive, Robot
from qaknn.simulation.room import Carrier, SimulatedRoom
from qaknn.simulation.wheels import Wheels
from tests.fakes.terminal import run
from tests.helpers import until


def test_wheels_count_in_their_own_frame_with_their_scale_and_veer():
    wheels = Wheels()
    wheels.scale, wheels.veer_rad_per_m = 1.1, 0.05
    poses = wheels.roll_along((step, 3, step / 20, math.pi / 2) for step in range(201))
    # Ten metres on an arc through half a radian, whose radius is 1.1 / 0.05.
    assert poses[0] == Pose(0, 0, 0, 0)
    assert poses[-1].heading == pytest.approx(0.5, abs=0.1)
    assert poses[-1][1:3] == pytest.approx((22 * math.sin(0.5), 22 - 22 * math.cos(0.5)), abs=0.4)


def test_a_robot_drives_forwards_all_over_its_room(room):
    _, x, y, heading = np.transpose(Drive.through(room, 120).truth)
    steps = np.diff(x + 1j * y)
    assert 0 < min(x.min(), y.min()) <= max(x.max(), y.max()) < 3.5
    assert min(np.ptp(x), np.ptp(y)) > 1.5
    assert abs(steps).max() == pytest.approx(SPEED_M_PER_S / 2)
    assert abs(np.angle(steps * np.exp(-1j * heading[1:]))[steps != 0]).max() < 0.31


def test_the_wheels_know_nothing_of_being_carried_off(room):
    carrier = Carrier(1, 1)
    robot = Robot(room, carrier)
    *_, before = (robot.drive(0.5) for _ in range(10))
    carrier.x, carrier.y = 3, 3
    assert robot.drive(0.5)[1:] == before[1:]
    assert robot.true[1:3] == (3, 3)
    *_, after = (robot.drive(0.5) for _ in range(10))
    assert math.dist(before[1:3], after[1:3]) > 0.2


def test_a_live_robot_sends_its_poses_and_stands_still_for_a_capture(room):
    with room.wsta("robot", 0.02) as carrier, SiteHub(room.site) as hub:
        robot = Robot(room, carrier)
        start = robot.true
        tap = Tap(hub, "robot")
        tap.start(lambda event: None)
        with robot.driving(hub, "robot"):
            until(lambda: hub.odometers["robot"].own_time)
            assert robot.true == start
            tap.stop()
            until(lambda: robot.true[1:] != start[1:])


def test_the_demo_gains_by_odometry_and_keeps_a_drive_to_track(tmp_path, monkeypatch):
    monkeypatch.setattr(robot_view, "_DRIVE_S", 40)
    site = tmp_path / "kept"
    done = run("demo", "--robot", "--seconds", 1, "--json", "--keep", site)
    without_m, with_m = map(float, re.findall(r"off by ([\d.]+) m", done.stderr))
    assert with_m < without_m
    assert float(re.search(r"within ([\d.]+) degrees", done.stderr)[1]) < 20
    shown = json.loads(done.stdout.splitlines()[-1])
    tracked = json.loads(run("track", site, site / "drive.csv", "--json").stdout.splitlines()[-1])
    for key in ("x", "y", "heading"):
        assert tracked[key] == shown[key]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tags", "--tags needs --web"),
        ("--empty", "--empty needs --web"),
        ("--port 0", "--port needs --web"),
        ("--keep new", "--keep needs --robot"),
        ("--robot --keep .", "Name a new folder"),
        ("--web --json", "--web or --json"),
        ("--web --robot --keep new", "only without --web"),
        ("--web --tags --robot", "--tags or --robot"),
        ("--web --empty --seconds 20", "--empty or --seconds"),
    ],
)
def test_the_demo_drops_no_option(options, message):
    assert message in run("demo", *options.split(), ok=False).stderr


def test_a_kept_room_opens_again_with_the_same_radio_and_no_other_site_does(tmp_path, small):
    first = SimulatedRoom(tmp_path / "kept")
    first.site.edit({"zones": {"west": {"polygon": [[0, 0], [1.5, 0], [1.5, 3], [0, 3]]}}})
    again = SimulatedRoom(tmp_path / "kept")
    assert np.array_equal(again.radio.scans(1, 1, 5), first.radio.scans(1, 1, 5), equal_nan=True)
    refused = run("demo", "--web", "--empty", "--keep", small.path, ok=False)
    assert "Name a new folder" in refused.stderr
