"""A robot that drives a simulated WSTA about its room, and counts the way with its wheels."""

import cmath
import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from qaknn.core.errors import SiteError
from qaknn.core.motion import Odometry, Pose, wrapped
from qaknn.core.scan import Scans
from qaknn.exchange.cells import Cell
from qaknn.live.hub import Hub
from qaknn.simulation.room import Carrier, SimulatedRoom, in_the_background
from qaknn.simulation.wheels import Wheels

SPEED_M_PER_S = 0.3
_TURN_RAD_PER_S = 1.2
_CLEARANCE_M = 0.4  # between its goals and the walls
_ARRIVED_M = 0.2
_REST_S = 1.0  # once it has been put down
_POSE_EVERY_S = 0.05
_RECORDED_SCAN_S = 0.5
_DECIMALS = 4


class Robot:
    """It drives to one random goal after another. To move its carrier is to carry it off."""

    def __init__(self, room: SimulatedRoom, carrier: Carrier) -> None:
        self._rng = np.random.default_rng([room.seed, 1])  # apart from the radio's
        self._wheels = Wheels(int(self._rng.integers(2**32)))
        self._carrier = carrier
        self._corners = np.reshape(room.site.layout.bounds(), (2, 2))
        self._goal = self._new_goal()
        self._rests_until = -math.inf
        self.true = Pose(0, carrier.x, carrier.y, self._rng.uniform(-math.pi, math.pi))

    def drive(self, step_s: float) -> Pose:
        """Go on for so long. It gives the odometry's pose."""
        carrier = self._carrier
        now = self.true.time + step_s
        here = complex(carrier.x, carrier.y)
        heading = self.true.heading
        if here != self.true.position:
            self._wheels.lift()
            self._rests_until = now + _REST_S
        if now > self._rests_until:
            if abs(self._goal - here) < _ARRIVED_M:
                self._goal = self._new_goal()
            off_course = wrapped(cmath.phase(self._goal - here) - heading)
            most_turn = _TURN_RAD_PER_S * step_s
            turn = min(max(off_course, -most_turn), most_turn)
            # It slows down to turn, and turns on the spot to a goal behind it.
            way_m = SPEED_M_PER_S * step_s * max(math.cos(off_course), 0)
            step = cmath.rect(way_m, heading + turn / 2)
            here += step
            heading = wrapped(heading + turn)
            # Added, so that a move by another thread meanwhile is not undone.
            carrier.x += step.real
            carrier.y += step.imag
        self.true = Pose(now, here.real, here.imag, heading)
        return self._wheels.roll_to(self.true)

    def driving(self, hub: Hub, wsta: str) -> AbstractContextManager[None]:
        """In real time, until the block ends. The hub takes its poses as those of a real robot."""

        def report(pose: Pose) -> None:
            with suppress(SiteError):  # the user may have removed the WSTA
                hub.take_poses(hub.source(wsta), [pose])

        def drive(stopping: threading.Event) -> None:
            while not stopping.wait(_POSE_EVERY_S):
                # It stands still for a capture, which would otherwise be of the wrong spot.
                pose = self.drive(0 if hub.taps else _POSE_EVERY_S)
                hub.call(partial(report, pose._replace(time=time.time())))

        return in_the_background(drive)

    def _new_goal(self) -> complex:
        lowest, highest = self._corners
        return complex(*self._rng.uniform(lowest + _CLEARANCE_M, highest - _CLEARANCE_M))


@dataclass(frozen=True)
class Drive:
    """A recording, with a true pose and one of the odometry for each scan."""

    truth: tuple[Pose, ...]
    odometry: Odometry
    scans: Scans

    @classmethod
    def through(cls, room: SimulatedRoom, seconds: float) -> Self:
        """From the middle of the room. The time is simulated too, so it is over at once."""
        layout = room.site.layout
        robot = Robot(room, Carrier.in_the_middle(layout))
        poses = []
        truth = []
        for _ in range(round(seconds / _RECORDED_SCAN_S)):
            poses.append(robot.drive(_RECORDED_SCAN_S))
            truth.append(robot.true)
        levels = np.vstack([room.radio.scans(true.x, true.y, 1) for true in truth])
        times = np.array([true.time for true in truth])
        odometry = Odometry.of(np.round(poses, _DECIMALS))  # so that its file gives the same fixes
        return cls(tuple(truth), odometry, Scans(tuple(layout.aps), levels, times))

    def rows(self) -> Iterator[list[Cell]]:
        """As a walk's file has them."""
        yield ["time", "x", "y", "heading", "odom_x", "odom_y", "odom_heading", *self.scans.aps]
        table = np.hstack([self.truth, self.odometry.poses[:, 1:], self.scans.rssi_dbm])
        yield from table.round(_DECIMALS).tolist()
