"""Fixes on their way to the broker. One that has had to wait is dropped."""

import json
import threading
import time
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from qaknn.core.fix import Fix
from qaknn.core.scan import Scan
from qaknn.live.subscription import BACKLOG
from qaknn.mqtt.connection import Message
from qaknn.mqtt.topics import Topics
from qaknn.sources.source import seconds_since

_STATE_EVERY_S = 1.0
_LONGEST_WAIT_S = 1.0


class _Waiting(NamedTuple):
    wsta: str
    payload: str
    gist: object
    wall_time: float


class Outbox:
    """`put` is the hub's listener, and another thread takes."""

    def __init__(self, topics: Topics) -> None:
        self.filled = threading.Event()
        self._topics = topics
        self._waiting: deque[_Waiting] = deque(maxlen=BACKLOG)
        self._states: dict[str, _Waiting] = {}

    def put(self, fix: Fix, scan: Scan | None) -> None:
        gist = (fix.zone, fix.floor, fix.status)
        self._waiting.append(_Waiting(fix.wsta or "", json.dumps(fix.as_dict()), gist, time.time()))
        self.filled.set()

    def is_empty(self) -> bool:
        return not self._waiting

    def take(self, but: Collection[str]) -> list[Message]:
        """The fixes of the WSTAs in `but` are dropped."""
        self._states = {
            wsta: state
            for wsta, state in self._states.items()
            if seconds_since(state.wall_time) < _STATE_EVERY_S
        }
        messages = []
        for _ in range(len(self._waiting)):
            fix = self._waiting.popleft()
            if fix.wsta in but or seconds_since(fix.wall_time) > _LONGEST_WAIT_S:
                continue
            messages.append(Message(self._topics.of(fix.wsta, "fix"), fix.payload))
            state = self._states.get(fix.wsta)
            if state is None or state.gist != fix.gist:
                self._states[fix.wsta] = fix
                messages.append(Message(self._topics.of(fix.wsta, "state"), fix.payload))
        return messages
