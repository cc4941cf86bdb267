"""The odometry of one WSTA as it arrives, put on our own clock.

A robot's clock may start at 0, run at another rate, stop or go back. The request that came
quickest of late shows best how far it is behind ours.
"""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from qaknn.core.limits import MAX_POSES_IN_A_PUSH, MAX_POSES_PER_S
from qaknn.core.motion import Pose
from qaknn.sources.pushed import LONGEST_DELAY_S, Allowance

_WINDOW_S = 0.5  # longer, and a slow clock is followed too late
_LATENCY_S = 0.1  # a clock that seems no further behind is right
_LONGEST_DISORDER_S = 1.0  # of requests that overtake each other


class _Arrival(NamedTuple):
    time: float
    behind_s: float  # that its last pose was


class Odometer:
    def __init__(self, wsta: str) -> None:
        self.own_time: float | None = None  # of the latest pose, by the sender's clock
        self._time = -math.inf  # the same by ours
        self._offset_s = math.inf  # ours minus the sender's
        self._arrivals = deque[_Arrival]()
        self._stray_time = math.inf  # of the last request, if that was far in the past
        self._allowance = Allowance(wsta, "poses", MAX_POSES_PER_S, MAX_POSES_IN_A_PUSH)

    def receive(
        self, poses: Iterable[Pose], now: float, times_its_scans: bool = False
    ) -> tuple[Pose, ...]:
        """Those that are new, in order. Each holds all the motion so far, so none is missed."""
        new = sorted({pose.time: pose for pose in poses}.values())
        self._allowance.spend(len(new), now)
        if new and (self._has_gone_back(new[-1].time) or now < self._time - _LONGEST_DISORDER_S):
            self._start_afresh(now)
        new = [pose for pose in new if self.own_time is None or pose.time > self.own_time]
        if not new:
            return ()
        last = new[-1].time
        self._note_arrival(now, last)
        # Scans that come with times keep them, so their poses must too.
        is_right = 0 <= self._offset_s <= (LONGEST_DELAY_S if times_its_scans else _LATENCY_S)
        end = max(last if is_right else last + self._offset_s, self._time)
        rate = 1.0 if self.own_time is None else (end - self._time) / (last - self.own_time)
        times = [round(max(end - rate * (last - pose.time), self._time), 3) for pose in new]
        self.own_time = last
        self._time = end
        return tuple(pose._replace(time=time) for pose, time in zip(new, times, strict=True))

    def _has_gone_back(self, time: float) -> bool:
        """One request from the past is a straggler. A second that follows on from it is not."""
        is_stray = self.own_time is not None and time < self.own_time - _LONGEST_DISORDER_S
        follows_on = time > self._stray_time
        self._stray_time = time if is_stray else math.inf
        return is_stray and follows_on

    def _start_afresh(self, now: float) -> None:
        self.own_time = None
        self._time = min(self._time, now)
        self._offset_s = math.inf
        self._arrivals.clear()
        self._stray_time = math.inf

    def _note_arrival(self, now: float, time: float) -> None:
        arrivals = self._arrivals
        arrivals.append(_Arrival(now, now - time))
        # The last from before an outage stays until the window has filled again.
        while len(arrivals) > 1 and now - arrivals[1].time > _WINDOW_S:
            arrivals.popleft()
        least_s = min(arrival.behind_s for arrival in arrivals)
        is_a_backlog = arrivals[-1].behind_s < arrivals[0].behind_s - _LATENCY_S
        self._offset_s = min(least_s, self._offset_s) if is_a_backlog else least_s
