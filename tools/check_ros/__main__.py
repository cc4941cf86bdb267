"""Run the ROS 2 node under real rclpy against `qaknn serve`, and compare its poses with the truth.

Usage: python -m tools.check_ros
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import cmath
import ipaddress
import math
import signal
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import ifaddr

from qaknn.core.motion import wrapped
from tests import helpers
from tools.check_ros.robot import Message, Robot

_MOST_ERROR_M = 1.0  # of the median. The middle of the hall is 3 m off.
_MOST_ERROR_DEGREES = 15


def require(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def errors(robot: Robot, pose: Message) -> tuple[float, float]:
    """In metres and degrees."""
    true = robot.truth[pose.stamp_ns]
    turn = wrapped(pose.yaw - true.heading)
    return math.hypot(pose.x - true.x, pose.y - true.y), abs(math.degrees(turn))


def check_drive(robot: Robot, node: subprocess.Popen[str]) -> None:
    serve = ("serve", robot.site.path, "--port", robot.port)
    helpers.until(lambda: "Waiting" in robot.output("node") or node.poll() is not None)
    robot.drive(4)
    require(robot.output("node").count("cannot be reached") == 1, "No server is logged once.")
    with helpers.running(*serve) as server:
        helpers.address_of(server)
        robot.drive(30)
        require("pose is sent." not in robot.output("node"), "The initial pose waits for AMCL.")
        robot.order("start AMCL")
        robot.drive(8)
        require(len(robot.heard("initialpose")) == 1, "AMCL starts late, and gets one pose.")
        robot.order("ask again")
        robot.drive(8)
        require(len(robot.heard("initialpose")) == 2, "Asked again, the node sends one more.")
        server.send_signal(signal.SIGSTOP)
        stopped_ns = robot.stamp_ns
        robot.drive(3)
        server.send_signal(signal.SIGCONT)
        robot.drive(1)
        stale = [p for p in robot.heard("pose") if 0 < p.stamp_ns - stopped_ns < 1.5e9]
        require(not stale, "A server that hangs gives no stale pose.")
        require(robot.output("node").count("too slowly") == 1, "It is logged once.")
    restarted_ns = robot.stamp_ns
    with helpers.running(*serve) as server:
        helpers.address_of(server)
        robot.drive(4)
        require(robot.heard("pose")[-1].stamp_ns > restarted_ns, "Poses resume after a restart.")
        server.send_signal(signal.SIGSTOP)
        robot.drive(0.3)
        node.send_signal(signal.SIGINT)
        require(node.wait(5) == 0, "Ctrl-C ends the node, even while a request hangs.")
        server.send_signal(signal.SIGCONT)
    log = robot.output("node")
    require("Traceback" not in log and helpers.TOKEN not in log, "No traceback or token is logged.")


def check_poses(robot: Robot) -> None:
    poses = robot.heard("pose")
    initial = robot.heard("initialpose")
    require(
        all(p.stamp_ns in robot.truth and p.frames == ["map"] for p in poses + initial),
        f"All {len(poses)} poses are in the map frame, and have the stamp of an odometry message.",
    )
    headed = {p.stamp_ns: p for p in poses if p.covariance[35] < math.pi**2}
    error_m = median(errors(robot, p)[0] for p in poses)
    error_degrees = median(errors(robot, p)[1] for p in headed.values())
    require(
        error_m < _MOST_ERROR_M and error_degrees < _MOST_ERROR_DEGREES,
        f"The median errors are {error_m:.2f} m and {error_degrees:.1f} degrees.",
    )
    for pose in initial:
        error_m, error_degrees = errors(robot, pose)
        sd_m = math.sqrt(pose.covariance[0] + pose.covariance[7])
        sd_degrees = math.degrees(math.sqrt(pose.covariance[35]))
        require(
            error_m < 3 * sd_m and error_degrees < 3 * sd_degrees,
            f"An initial pose is {error_m:.2f} m and {error_degrees:.1f} degrees off, and gives "
            f"standard deviations of {sd_m:.2f} m and {sd_degrees:.1f} degrees.",
        )
        require(
            all(0 <= each <= 1e9 for each in pose.covariance), "AMCL would take its covariance."
        )
    transforms = {t.stamp_ns - 10**9: t for t in robot.heard("transform")}
    require(transforms.keys() == headed.keys(), "Only poses with a heading have a transform.")
    require(
        all(leads_to(robot, transforms[stamp], pose) for stamp, pose in headed.items()),
        f"All {len(transforms)} transforms take the odometry to the pose.",
    )


def leads_to(robot: Robot, transform: Message, pose: Message) -> bool:
    counted = robot.odometry[pose.stamp_ns]
    turned = complex(counted.x, counted.y) * cmath.rect(1, transform.yaw)
    gap_m = abs(complex(transform.x - pose.x, transform.y - pose.y) + turned)
    turn = wrapped(transform.yaw + counted.heading - pose.yaw)
    return transform.frames == ["map", "wheels"] and gap_m < 1e-6 and abs(turn) < 1e-6


def has_only_loopback() -> bool:
    addresses = [each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips]
    return all(
        ipaddress.ip_address(a if isinstance(a, str) else a[0]).is_loopback for a in addresses
    )


def main() -> None:
    if not has_only_loopback():
        print(
            "Entering a network with only loopback. That takes Linux's unshare and ip.", flush=True
        )
        script = 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$0" -m tools.check_ros'
        os.execvp("unshare", ["unshare", "-rn", "sh", "-c", script, sys.executable])
    with TemporaryDirectory() as scratch:
        robot = Robot(Path(scratch))
        with robot.running() as node:
            try:
                check_drive(robot, node)
                check_poses(robot)
            finally:
                print(f"The node's log:\n{robot.output('node')}")


if __name__ == "__main__":
    main()
