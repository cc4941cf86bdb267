"""A simulated robot in a surveyed hall, with our node and its peers under real rclpy."""

import cmath
import json
import math
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import requests

from qaknn.core.motion import Pose
from qaknn.core.templates import room
from qaknn.simulation.wheels import Wheels
from qaknn.store.site import Site
from tests import helpers

ROS = helpers.ROOT / ".tools/ros"
_IN_ROS = Path(__file__).with_name("ros")
_HALL_M = (12, 9)
_CIRCLE_M = 3.0  # the radius of the drive, round the middle of the hall
_SPEED_M_S = 1.0
_POSES_PER_S = 50
_POSES_PER_SCAN = 25


class Message(NamedTuple):
    topic: str
    stamp_ns: int
    frames: list[str]
    x: float
    y: float
    yaw: float
    covariance: list[float]


class Robot:
    """Its stamps count from 0, as a simulator's do, and its clock stands while it does."""

    def __init__(self, folder: Path) -> None:
        self.site = helpers.with_known_tokens(Site.create(folder / "hall", room(_HALL_M, (8, 6))))
        self.port = helpers.free_port()
        self.truth: dict[int, Pose] = {}  # by stamp
        self.odometry: dict[int, Pose] = {}
        self.stamp_ns = 0
        self._radio = helpers.radio_for(self.site.layout)
        helpers.import_simulated(self.site, self._radio)
        self._wheels = Wheels()
        self._folder = folder
        self._processes: dict[str, subprocess.Popen[str]] = {}

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[str]]:
        """Builds the package as a user does, and gives the node's process."""
        colcon = [ROS / "bin/colcon", "build", "--base-paths", helpers.ROOT / "host/ros"]
        token_file = helpers.write(self._folder / "token", helpers.TOKEN + "\n")
        settings = [f"server:=http://127.0.0.1:{self.port}", f"token_file:={token_file}"]
        settings += ["wsta:=robot", "initial_pose:=true", "publish_tf:=true"]
        # A namespace keeps the topics from any real robot's, which shared memory might reach.
        options = ["--ros-args", "-r", "__ns:=/qaknn_check"]
        node = ["sh", "-c", '. install/setup.sh && exec "$@"', "sh"]
        node += ["install/qaknn_ros/lib/qaknn_ros/localizer", *options]
        node += [word for setting in settings for word in ("-p", setting)]
        try:
            if self._start("colcon", *colcon).wait(120):
                raise SystemExit(f"colcon failed:\n{self.output('colcon')}")
            self._start("peers", ROS / "bin/python", _IN_ROS / "peers.py", *options)
            yield self._start("node", *node)
        finally:
            for process in self._processes.values():
                process.kill()
                process.wait()

    def drive(self, seconds: float) -> None:
        started = time.monotonic()
        for step in range(round(seconds * _POSES_PER_S)):
            time.sleep(max(started + step / _POSES_PER_S - time.monotonic(), 0))
            self.stamp_ns += 10**9 // _POSES_PER_S
            true = self.truth[self.stamp_ns] = _on_the_circle(self.stamp_ns / 1e9)
            counted = self.odometry[self.stamp_ns] = self._wheels.roll_to(true)
            self.order("odometry", self.stamp_ns, counted.x, counted.y, counted.heading)
            if step % _POSES_PER_SCAN == 0:
                self._scan(true)

    def order(self, *words: object) -> None:
        print(json.dumps(words), file=self._processes["peers"].stdin, flush=True)

    def heard(self, topic: str) -> list[Message]:
        lines = self.output("peers").split("\n")[:-1]
        return [Message(*json.loads(line)) for line in lines if line.startswith(f'["{topic}"')]

    def output(self, name: str) -> str:
        return (self._folder / f"{name}.txt").read_text()

    def _scan(self, true: Pose) -> None:
        levels = zip(self.site.layout.aps, self._radio.scans(true.x, true.y, 1)[0], strict=True)
        body = {"wsta": "robot", "scans": [{ap: dbm for ap, dbm in levels if math.isfinite(dbm)}]}
        with suppress(requests.RequestException):  # the server is stopped on purpose
            helpers.owner.post(f"http://127.0.0.1:{self.port}/api/scans", json=body, timeout=0.2)

    def _start(self, name: str, *command: object) -> subprocess.Popen[str]:
        environment = {
            "PATH": f"{ROS / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(self._folder),
            "PYTHONPATH": str(_IN_ROS),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_PYTHON_CHECK_FIELDS": "1",
        }
        with (self._folder / f"{name}.txt").open("w") as output:
            self._processes[name] = subprocess.Popen(
                list(map(str, command)),
                cwd=self._folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                text=True,
            )
        return self._processes[name]


def _on_the_circle(time_s: float) -> Pose:
    angle = time_s * _SPEED_M_S / _CIRCLE_M
    position = complex(*_HALL_M) / 2 + cmath.rect(_CIRCLE_M, angle)
    return Pose(time_s, position.real, position.imag, angle + math.pi / 2)
