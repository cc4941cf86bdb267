"""The node's geometry, and when it gives AMCL a pose. `make check-ros` runs the node itself."""

import cmath
import math
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import qaknn
from qaknn_ros.poses import Estimate, InitialPose, Odometry, Pose, yaw_of
from tests.helpers import ROOT


def at(way_m, off_m=0, off_rad=0, **changes):
    """The robot drives along its odometry's x, which is the map's y, from (5, 1)."""
    odometry = Odometry(0, "odom", Pose(complex(way_m), 0.0))
    pose = Pose(complex(5 + off_m, 1 + way_m), math.pi / 2 + off_rad)
    return Estimate(odometry, pose, 1.0, [[0.5, -0.2], [-0.2, 0.3]], 0.1)._replace(**changes)


def sent_at(initial, estimates, is_awaited=True):
    offers = [initial.offer(each, lambda: is_awaited) for each in estimates]
    return [offer.odometry.pose.position.real for offer in offers if offer]


@pytest.fixture
def initial():
    initial = InitialPose(radius_m=3)
    initial.ask()
    return initial


def test_the_yaw_of_a_tilted_quaternion_of_any_length():
    for rotation in Rotation.from_quat(np.random.default_rng(0).normal(size=(20, 4))):
        assert yaw_of(*3 * rotation.as_quat()) == pytest.approx(rotation.as_euler("ZYX")[0])


def test_map_to_odom_takes_the_odometry_to_the_pose():
    assert at(3).map_to_odom() == pytest.approx((5 + 1j, math.pi / 2))
    estimate = at(0, odometry=Odometry(0, "odom", Pose(-2 + 7j, -2.5)))
    position, yaw = estimate.map_to_odom()
    assert position + (-2 + 7j) * cmath.rect(1, yaw) == pytest.approx(5 + 1j)
    assert yaw == pytest.approx(math.pi / 2 + 2.5 - math.tau)


def test_the_covariance_claims_only_what_is_known():
    expected = np.diag([0.5, 0.3, 1e6, 1e6, 1e6, 0.01])
    expected[0, 1] = expected[1, 0] = -0.2
    assert at(0).covariance() == pytest.approx(expected.ravel())
    assert at(0, heading_sd=None).covariance()[35] == 1e6


def test_amcl_gets_no_negative_entry_and_no_narrower_cloud(initial):
    initial.offer(at(0), lambda: True)
    given = np.reshape(initial.offer(at(2), lambda: True).covariance(), (6, 6))
    assert given.min() == 0
    assert np.linalg.eigvalsh(given[:2, :2] - at(2).covariance_m2).min() > -1e-12


def test_it_is_sent_once_and_again_only_if_asked(initial):
    assert sent_at(InitialPose(3), map(at, range(9))) == []
    assert sent_at(initial, map(at, range(9))) == [2]
    initial.ask()
    assert sent_at(initial, map(at, range(9, 20))) == [11]


def test_a_late_amcl_gets_the_present_pose_of_a_robot_that_has_stopped(initial):
    assert sent_at(initial, map(at, range(6)), is_awaited=False) == []
    assert sent_at(initial, [at(5), at(5)]) == [5]


def test_rocking_on_the_spot_is_no_travel(initial):
    assert sent_at(initial, [at(0), at(0.3)] * 50) == []


@pytest.mark.parametrize(
    "doubt",
    [
        None,
        at(3, heading_sd=None),
        at(3, heading_sd=0.5),
        at(3, radius_m=4),
        at(3, off_m=1.5),
        at(3, off_rad=0.5),
        at(3, odometry=at(50).odometry),
    ],
    ids=["none", "no heading", "vague heading", "vague", "jump", "turn", "odometry reset"],
)
def test_a_doubt_starts_the_travel_again(initial, doubt):
    sent_at(initial, map(at, range(3)), is_awaited=False)
    assert sent_at(initial, [doubt, *map(at, range(4, 9))]) == [6]


def test_the_package_has_our_version_and_stands_alone():
    package = ROOT / "host/ros"
    assert f"<version>{qaknn.__version__}<" in (package / "package.xml").read_text()
    assert f'version="{qaknn.__version__}"' in (package / "setup.py").read_text()
    for path in package.rglob("*.py"):
        assert not re.search(rb"(?m)^\s*(from|import) (qaknn|numpy)\b", path.read_bytes())
