"""Wheels that count a true path a little wrongly, in a frame of their own."""

import cmath
import math
from collections.abc import Iterable

import numpy as np

from qaknn.core.motion import Pose, wrapped

_MOST_SCALE_ERROR = 0.05
_MOST_VEER_RAD_PER_M = math.radians(1.4)  # the worst of the measured robots
_SLIP_M = 0.02  # the standard deviation after one metre
_SLIP_RAD = 0.01  # and after one metre or one radian


class Wheels:
    """They start at 0, 0, facing along their own x. Set `scale` or `veer_rad_per_m` to choose."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self.scale = 1 + self._rng.uniform(-1, 1) * _MOST_SCALE_ERROR
        self.veer_rad_per_m = self._rng.uniform(-1, 1) * _MOST_VEER_RAD_PER_M
        self._position = 0j
        self._heading = 0.0
        self._last: Pose | None = None

    def roll_to(self, true: Pose) -> Pose:
        """What the odometry says once the robot has driven on to this true pose."""
        last = self._last or true
        self._last = true
        # The step as the robot sees it: forwards + i leftwards.
        step = (true.position - last.position) * cmath.rect(1, -last.heading)
        turn = wrapped(true.heading - last.heading)
        # Slip is a random walk, so its variance grows with the way, whatever the rate of poses.
        slip = complex(*self._rng.normal(size=2)) * _SLIP_M * math.sqrt(abs(step))
        slip_rad = self._rng.normal() * _SLIP_RAD * math.sqrt(abs(step) + abs(turn))
        self._position += (self.scale * step + slip) * cmath.rect(1, self._heading)
        self._heading = wrapped(self._heading + turn + self.veer_rad_per_m * abs(step) + slip_rad)
        return Pose(true.time, self._position.real, self._position.imag, self._heading)

    def roll_along(self, path: Iterable[Iterable[float]]) -> list[Pose]:
        """The path has a true time, x, y and heading in each row."""
        return [self.roll_to(Pose(*map(float, row))) for row in path]

    def lift(self) -> None:
        """The robot is carried to its next true pose, and the wheels count none of it."""
        self._last = None
