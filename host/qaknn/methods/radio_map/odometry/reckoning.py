"""Dead reckoning: where the odometry was at any recent moment, with its jumps taken out."""

import cmath
import math
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

from qaknn.core.motion import Pose, wrapped
from qaknn.methods.radio_map import settings

_KEPT_S = 30.0  # no scan is later than this
_LEAST_SILENCE_S = 2.0  # a shorter wait for the next pose is the network's
_STRIDE_S = 0.5  # a phone gives a whole step at once
_JITTER_S = 0.05  # of a pose's time
_AT_ORIGIN = 0.05  # in metres and radians


class Reckoned(NamedTuple):
    """A pose in one unbroken frame. The heading counts whole turns too."""

    time: float
    position: complex
    heading: float


class Movement(NamedTuple):
    shift_m: complex  # along the odometry's axes
    forward_m: float  # negative in reverse
    turn: float

    @classmethod
    def between(cls, start: Reckoned, end: Reckoned) -> "Movement":
        shift_m = end.position - start.position
        ahead = cmath.rect(1, (start.heading + end.heading) / 2)
        return cls(shift_m, (shift_m / ahead).real, end.heading - start.heading)


class DeadReckoning:
    def __init__(self) -> None:
        self._poses: deque[Reckoned] = deque()
        self._last = Pose(-math.inf, 0, 0, 0)  # as it was given
        self._gap_s = 0.0  # between the last two

    @property
    def time(self) -> float:
        return self._last.time

    def add(self, pose: Pose) -> Reckoned | None:
        """None for one that is blank, repeated or overtaken."""
        last = self._last
        elapsed_s = pose.time - last.time
        if not pose.is_finite or -_KEPT_S < elapsed_s <= 0:
            return None
        _, position, heading = self._poses[-1] if self._poses else Reckoned(0, 0j, 0.0)
        shift_m = (pose.position - last.position) * cmath.rect(1, heading - last.heading)
        turn = wrapped(pose.heading - last.heading)
        if not _is_a_jump(pose, shift_m, turn, elapsed_s, self._gap_s):
            position += shift_m
            heading += turn
        if elapsed_s < 0:  # the clock was set back
            self._poses.clear()
        self._poses.append(Reckoned(pose.time, position, heading))
        while len(self._poses) > 2 and self._poses[1].time < pose.time - _KEPT_S:
            self._poses.popleft()
        self._last = pose
        self._gap_s = elapsed_s if 0 < elapsed_s < _KEPT_S else 0.0
        return self._poses[-1]

    def at(self, time: float) -> Reckoned | None:
        """None if the odometry has stopped, or had not begun."""
        poses = self._poses
        patience_s = max(_LEAST_SILENCE_S, 1.5 * self._gap_s)
        if not poses or not poses[0].time - patience_s <= time <= poses[-1].time + patience_s:
            return None
        if time <= poses[0].time or len(poses) == 1:
            return poses[0]._replace(time=time)
        after = min(bisect_left(poses, time, key=lambda pose: pose.time), len(poses) - 1)
        start = poses[after - 1]
        end = poses[after]
        # Past the last pose it is taken to go on as it went, for as long as one more would take.
        share = min((time - start.time) / (end.time - start.time), 2)
        position = start.position + share * (end.position - start.position)
        return Reckoned(time, position, start.heading + share * (end.heading - start.heading))


def _is_a_jump(pose: Pose, shift_m: complex, turn: float, elapsed_s: float, gap_s: float) -> bool:
    """As when its driver is restarted, which usually puts it back at the origin."""
    is_at_origin = max(abs(pose.x), abs(pose.y), abs(pose.heading)) < _AT_ORIGIN
    allowed_s = elapsed_s + _STRIDE_S
    if is_at_origin:  # the silence of a restart is no time in which to have driven there
        allowed_s = min(elapsed_s, gap_s or elapsed_s) + _JITTER_S
    is_too_far = abs(shift_m) > settings.FASTEST_M_PER_S * allowed_s
    is_too_abrupt = is_at_origin and abs(turn) > settings.FASTEST_TURN_PER_S * allowed_s
    return is_too_far or is_too_abrupt or not 0 < elapsed_s < math.inf
