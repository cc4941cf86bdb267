import math

import numpy as np
import pytest

from qaknn.core.motion import Pose
from qaknn.simulation.robot import SPEED_M_PER_S, Drive, Robot
from qaknn.simulation.room import Carrier
from qaknn.simulation.wheels import Wheels
from tests.fakes.terminal import run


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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tags", "--web --tags"),
        ("--empty", "--empty needs --web"),
        ("--port 0", "--port needs --web"),
        ("--keep new", "--keep needs --robot"),
        ("--robot --keep .", "Name a new folder"),
        ("--web --json", "--web or --json"),
        ("--web --robot --keep new", "--web or --keep"),
        ("--web --tags --robot", "--tags or --robot"),
        ("--web --empty --seconds 20", "--empty or --seconds"),
    ],
)
def test_the_demo_drops_no_option(options, message):
    assert message in run("demo", *options.split(), ok=False).stderr
