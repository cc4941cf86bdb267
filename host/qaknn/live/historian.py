"""Turning a hub's fixes into visits, and keeping those while it owns the site."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qaknn.core.errors import QaknnError
from qaknn.core.fix import Fix
from qaknn.core.history import ZoneEvent
from qaknn.core.scan import Scan
from qaknn.live.hub import Hub
from qaknn.store.history import History
from qaknn.store.site import Site
from qaknn.tracking.timeline import Timeline

log = logging.getLogger(__name__)

_WRITE_EVERY_S = 1.0


class Historian:
    """Its `listeners` are called on the hub's thread, whether or not a history is kept."""

    def __init__(self, hub: Hub, site: Site) -> None:
        self.history = History(site)
        self.listeners: list[Callable[[ZoneEvent], object]] = []
        self._hub = hub
        self._timeline = Timeline()
        self._is_keeping = False
        hub.listeners.append(self._take)
        hub.timers.append(self._drop_unless_keeping)

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """The disk is left to a thread of its own, so that tracking never waits for it."""
        ending = threading.Event()

        def keep() -> None:
            while not ending.wait(_WRITE_EVERY_S):
                self._write()

        writer = threading.Thread(target=keep, name="history", daemon=True)
        self._is_keeping = True
        writer.start()
        try:
            yield
        finally:
            ending.set()
            writer.join()
            self._hub.call(lambda: self._tell(self._timeline.end()))
            self._write()
            self._is_keeping = False

    def _take(self, fix: Fix, scan: Scan | None) -> None:
        self._tell(self._timeline.take(fix))

    def _tell(self, events: list[ZoneEvent]) -> None:
        for event in events:
            for listener in self.listeners.copy():
                listener(event)

    def _drop_unless_keeping(self) -> None:
        if not self._is_keeping:
            self._timeline.changes(time.time())

    def _write(self) -> None:
        spans, visits = self._hub.call(lambda: self._timeline.changes(time.time()))
        try:
            if spans:
                self.history.write(spans, visits)
        except (QaknnError, OSError) as error:
            log.warning("%s", error)
