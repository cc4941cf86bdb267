"""Dead reckoning: where the odometry was at any recent moment, with its jumps taken out."""

import cmath
import math
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

from qaknn.core.motion import LONGEST_COAST_S, Pose, wrapped
from qaknn.methods.radio_map import settings

_KEPT_S = 30.0  # no scan is later than this
_LEAST_SILENCE_S = 2.0  # a shorter wait for the next pose is the network's
_STRIDE_S = 0.5  # a phone gives a whole step at once
_JITTER_S = 0.05  # of a pose's time
_NEGLIGIBLE = 0.05  # in metres and radians
_NEAR_THE_ORIGIN_M = 1.0
_CREEP_S = 2.0  # over which a slow turn shows through the heading's jitter


class Reckoned(NamedTuple):
    """A pose in one unbroken frame. The heading counts whole turns too."""

    time: float
    position: complex
    heading: float
    unsure_turn: float = 0.0  # the sum of the turns that it may have made up or missed


class Movement(NamedTuple):
    shift_m: complex  # along the odometry's axes
    forward_m: float  # negative in reverse
    turn: float
    unsure_turn: float

    @classmethod
    def between(cls, start: Reckoned, end: Reckoned) -> "Movement":
        shift_m = end.position - start.position
        ahead = cmath.rect(1, (start.heading + end.heading) / 2)
        turn = end.heading - start.heading
        return cls(shift_m, (shift_m / ahead).real, turn, end.unsure_turn - start.unsure_turn)


class DeadReckoning:
    def __init__(self) -> None:
        self._poses: deque[Reckoned] = deque()
        self._last = Pose(-math.inf, 0, 0, 0)  # as it was given
        self._gap_s = 0.0  # between the last two
        self._checked = Reckoned(-math.inf, 0j, 0.0)  # the last to be checked for creep
        self.starts = 0  # counts the times that it has lost track of how the WSTA moved

    @property
    def time(self) -> float:
        return self._last.time

    def add(self, pose: Pose) -> Reckoned | None:
        """None for one that is blank, repeated or overtaken."""
        last = self._last
        elapsed_s = pose.time - last.time
        if not pose.is_finite or -_KEPT_S < elapsed_s <= 0:
            return None
        _, position, heading, unsure_turn = self._poses[-1] if self._poses else self._checked
        shift_m = (pose.position - last.position) * cmath.rect(1, heading - last.heading)
        turn = wrapped(pose.heading - last.heading)
        is_a_jump = _is_a_jump(pose, shift_m, turn, elapsed_s, self._gap_s)
        if _may_have_been_off(pose, shift_m, is_a_jump, elapsed_s, self._gap_s):
            self._poses.clear()
            self._checked = Reckoned(pose.time, position, heading)
            self.starts += 1
        elif is_a_jump:
            unsure_turn += settings.USUAL_TURN_PER_S * elapsed_s
        else:
            position += shift_m
            heading += turn
        self._poses.append(self._with_creep(Reckoned(pose.time, position, heading, unsure_turn)))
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
        heading = start.heading + share * (end.heading - start.heading)
        return Reckoned(time, position, heading, end.unsure_turn)

    def _with_creep(self, pose: Reckoned) -> Reckoned:
        """A very slow turn on the spot may be only the drift of a gyro."""
        elapsed_s = pose.time - self._checked.time
        if elapsed_s < _CREEP_S:
            return pose
        shift_m, _, turn, _ = Movement.between(self._checked, pose)
        self._checked = pose
        if abs(shift_m) > _NEGLIGIBLE or abs(turn) > settings.GYRO_DRIFT_PER_S * elapsed_s:
            return pose
        return pose._replace(unsure_turn=pose.unsure_turn + turn)


def _is_a_jump(pose: Pose, shift_m: complex, turn: float, elapsed_s: float, gap_s: float) -> bool:
    """As when its driver is restarted, which usually puts it back at the origin."""
    is_at_origin = max(abs(pose.x), abs(pose.y), abs(pose.heading)) < _NEGLIGIBLE
    allowed_s = elapsed_s + _STRIDE_S
    if is_at_origin:  # the silence of a restart is no time in which to have driven there
        allowed_s = min(elapsed_s, gap_s or elapsed_s) + _JITTER_S
    is_too_far = abs(shift_m) > settings.FASTEST_M_PER_S * allowed_s
    is_too_abrupt = is_at_origin and abs(turn) > settings.FASTEST_TURN_PER_S * allowed_s
    return is_too_far or is_too_abrupt


def _may_have_been_off(
    pose: Pose, shift_m: complex, is_a_jump: bool, elapsed_s: float, gap_s: float
) -> bool:
    """Whether the odometry was silent for long enough to miss a turn or a move by hand."""
    if not 0 < elapsed_s <= LONGEST_COAST_S:  # a clock that was set back hides the silence
        return True
    if elapsed_s <= _LEAST_SILENCE_S:
        return False
    # It may have driven a little since it booted, before the first pose came through.
    is_near_the_origin = abs(pose.position) < max(abs(shift_m) / 2, _NEAR_THE_ORIGIN_M)
    return is_a_jump or (is_near_the_origin and elapsed_s > 3 * gap_s)
