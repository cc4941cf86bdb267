"""Takes odometry to the server on a thread of its own, so that ROS's executor never waits."""

import cmath
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Protocol

from qaknn_ros.poses import Estimate, Odometry
from qaknn_ros.server import SLOW, Server, Trouble

_POST_EVERY_S = 0.1
_RETRY_S = 0.5
_STALE_S = 1.0
_MOST_WAITING = 1_000
_REPLIES_TO_RECOVER = 20  # so that a trouble that comes and goes is logged once


class Log(Protocol):
    def info(self, message: str) -> object: ...
    def warning(self, message: str) -> object: ...


class Relay:
    """`deliver` is called on its thread, with each estimate, or with None where there is none."""

    def __init__(
        self, server: Server, deliver: Callable[[Estimate | None], None], log: Log
    ) -> None:
        self._server = server
        self._deliver = deliver
        self._log = log
        self._waiting = deque[tuple[Odometry, float]](maxlen=_MOST_WAITING)  # with its arrival
        self._has_news = threading.Event()
        self._is_stopped = threading.Event()
        self._logged: deque[str] = deque(maxlen=10)
        self._good_replies = 0
        self.thread = threading.Thread(target=self._run, daemon=True)

    def add(self, odometry: Odometry) -> None:
        self._waiting.append((odometry, time.monotonic()))
        self._has_news.set()

    def stop(self) -> None:
        """A request that hangs is left behind, and delivers nothing."""
        self._is_stopped.set()
        self._has_news.set()
        self.thread.join(_RETRY_S)

    def exchange(self) -> Estimate | None:
        """Posts what waits. What fails is not sent again, as later poses include its motion."""
        arrivals = dict(self._waiting.popleft() for _ in range(len(self._waiting)))
        try:
            estimate = self._server.locate(_usable(list(arrivals)))
            if time.monotonic() - arrivals[estimate.odometry] > _STALE_S:
                raise Trouble(SLOW)
        except Trouble as trouble:
            self._good_replies = 0
            if str(trouble) not in self._logged and not self._is_stopped.is_set():
                self._logged.append(str(trouble))
                self._log.warning(f"No pose is published. {trouble}")
            return None
        self._good_replies += 1
        if self._good_replies == _REPLIES_TO_RECOVER:
            self._logged.clear()
            self._log.info("Poses are being published.")
        return estimate

    def _run(self) -> None:
        while self._has_news.wait() and not self._is_stopped.is_set():
            self._has_news.clear()
            if self._waiting:
                due = time.monotonic() + _POST_EVERY_S
                estimate = self.exchange()
                if not self._is_stopped.is_set():
                    self._deliver(estimate)
                self._is_stopped.wait(due - time.monotonic() if estimate else _RETRY_S)


def _usable(batch: list[Odometry]) -> list[Odometry]:
    batch = [o for o in batch if cmath.isfinite(o.pose.position) and math.isfinite(o.pose.yaw)]
    if not batch:
        raise Trouble("The odometry's pose is not a number. Check the node that publishes it.")
    return batch
