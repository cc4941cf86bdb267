"""A listener behind a queue, so that a slow or failing one delays nobody."""

import logging
import threading
from collections import deque
from typing import Self

from qaknn.core.fix import Fix
from qaknn.core.scan import Scan
from qaknn.live.follower import Listener

log = logging.getLogger(__name__)

BACKLOG = 1000
_FAREWELL_S = 1.0


class Subscription:
    """Calls `listener` from its own thread while in a `with` block.

    A listener that falls more than `backlog` fixes behind misses the oldest. With None it misses
    nothing, and the block waits for it to catch up. A `vital` listener stops at its first
    exception, which is kept in `failure` for its owner to raise. Any other carries on.
    """

    def __init__(self, listener: Listener, backlog: int | None, vital: bool) -> None:
        self.failure: Exception | None = None
        self._listener = listener
        self._vital = vital
        self._waiting: deque[tuple[Fix, Scan | None]] = deque(maxlen=backlog)
        self._changed = threading.Condition()
        self._ending = False
        self._thread = threading.Thread(target=self._deliver, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._ending = True
            self._changed.notify()
        self._thread.join(None if self._waiting.maxlen is None else _FAREWELL_S)
        with self._changed:
            self._waiting.clear()

    def put(self, fix: Fix, scan: Scan | None) -> None:
        with self._changed:
            self._waiting.append((fix, scan))
            self._changed.notify()

    def _deliver(self) -> None:
        while not (self._vital and self.failure):
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ending)
                if not self._waiting:
                    return
                fix, scan = self._waiting.popleft()
            try:
                self._listener(fix, scan)
            except Exception as error:
                if not self._vital and repr(error) != repr(self.failure):
                    log.warning("A fix could not be passed on: %r.", error)
                self.failure = error
