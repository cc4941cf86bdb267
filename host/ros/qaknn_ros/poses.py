"""Poses on the floor, their covariance, and when one is sure enough to start AMCL from."""

import cmath
import math
from collections.abc import Callable
from typing import NamedTuple

UNKNOWN_VARIANCE = 1e6  # 0 would claim certainty, and AMCL refuses more than 1e9

SURE_TRAVEL_M = 2.0
_SURE_HEADING_SD = math.radians(15)
# How far the estimate may part from the odometry over that travel.
_MOST_DRIFT_M = 1.0
_MOST_DRIFT_RAD = math.radians(15)


class Pose(NamedTuple):
    position: complex  # x + iy in metres, so that to turn is to multiply
    yaw: float


class Odometry(NamedTuple):
    stamp_ns: int
    frame: str
    pose: Pose

    @property
    def time(self) -> float:
        return self.stamp_ns / 1e9


class Estimate(NamedTuple):
    """Where on the map the robot was when it gave this odometry."""

    odometry: Odometry
    pose: Pose
    radius_m: float
    covariance_m2: list[list[float]]
    heading_sd: float | None  # with None, the yaw means nothing

    def map_to_odom(self) -> Pose:
        # map->odom = map->base * inverse(odom->base)
        yaw = math.remainder(self.pose.yaw - self.odometry.pose.yaw, math.tau)
        return Pose(self.pose.position - self.odometry.pose.position * cmath.rect(1, yaw), yaw)

    def covariance(self) -> list[float]:
        """Row by row, of x, y, z, roll, pitch and yaw."""
        matrix = [0.0] * 36
        matrix[::7] = [UNKNOWN_VARIANCE] * 6
        matrix[0:2], matrix[6:8] = self.covariance_m2
        if self.heading_sd is not None:
            matrix[35] = self.heading_sd**2
        return matrix

    def uncorrelated(self) -> "Estimate":
        """AMCL refuses a negative xy. This has none, and is no narrower in any direction."""
        (xx, xy), (_, yy) = self.covariance_m2
        return self._replace(covariance_m2=[[xx + abs(xy), 0.0], [0.0, yy + abs(xy)]])


def yaw_of(x: float, y: float, z: float, w: float) -> float:
    """Of a quaternion of any length."""
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


class InitialPose:
    """Given once, when the estimates have stayed narrow and moved as the odometry did."""

    def __init__(self, radius_m: float) -> None:
        self._radius_m = radius_m
        self._is_asked = False
        self._is_owed = False
        self._is_sure = False
        self._start: Estimate | None = None  # of the stretch that is being driven

    def ask(self) -> None:
        """From any thread."""
        self._is_asked = True

    def offer(self, estimate: Estimate | None, is_awaited: Callable[[], bool]) -> Estimate | None:
        """What to send now, if anything."""
        if self._is_asked:
            self._is_asked = False
            self._is_owed = True
            self._start = None  # it may just have been carried off
        self._follow(estimate if estimate and self._is_narrow(estimate) else None)
        if not (estimate and self._is_owed and self._is_sure and is_awaited()):
            return None
        self._is_owed = False
        return estimate.uncorrelated()

    def _follow(self, estimate: Estimate | None) -> None:
        start = self._start
        if not (start and estimate and _follows_from(start, estimate)):
            self._is_sure = False
            self._start = estimate
        elif abs(estimate.odometry.pose.position - start.odometry.pose.position) >= SURE_TRAVEL_M:
            self._is_sure = True
            self._start = estimate

    def _is_narrow(self, estimate: Estimate) -> bool:
        if estimate.heading_sd is None:
            return False
        return estimate.heading_sd <= _SURE_HEADING_SD and estimate.radius_m <= self._radius_m


def _follows_from(start: Estimate, end: Estimate) -> bool:
    origin = start.map_to_odom()
    expected = origin.position + end.odometry.pose.position * cmath.rect(1, origin.yaw)
    turn = math.remainder(end.map_to_odom().yaw - origin.yaw, math.tau)
    return abs(end.pose.position - expected) <= _MOST_DRIFT_M and abs(turn) <= _MOST_DRIFT_RAD
