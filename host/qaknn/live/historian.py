"""Turning a hub's fixes into visits, and keeping those while it owns the site."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from qaknn.core.errors import QaknnError
from qaknn.core.fix import Fix
from qaknn.core.history import Span, Visit, ZoneEvent
from qaknn.core.history_edits import HistoryEdit, edited_since
from qaknn.core.layout import Layout
from qaknn.core.scan import DAY_S, Scan
from qaknn.live.hub import Hub, among
from qaknn.store.history import History
from qaknn.store.site import Site
from qaknn.tracking.timeline import Timeline

log = logging.getLogger(__name__)

ZoneListener = Callable[[ZoneEvent], object]

_WRITE_EVERY_S = 1.0
_PRUNE_EVERY_S = 3600.0
# The hub ticks several times a second. If the clock moves by more, it was set or the host slept.
_LEAP_S = 5.0
_LEAP_BACK_S = 1.0
_DOUBTFUL_LEAP_S = 2 * DAY_S
_MOST_BATCHES = 10  # each edit of the site ends one


class Historian:
    """Its `listeners` are called on the hub's thread, whether or not a history is kept."""

    def __init__(self, hub: Hub, site: Site, on_warning: Callable[[], object]) -> None:
        self.history = History(site)
        self.listeners: list[ZoneListener] = []
        self.warnings: list[str] = []
        self._hub = hub
        self._on_warning = on_warning
        self._days = site.layout.history.days
        self._site = site
        self._timeline = Timeline()
        self._edits: list[HistoryEdit] = []  # that the hub's fixes allow for
        self._unwritten = deque[tuple[list[Span], list[Visit], list[HistoryEdit]]]()
        self._is_keeping = False
        self._clock = time.time()
        self._trusts_clock_at = time.monotonic() + DAY_S
        self._pruned: tuple[float, float] | None = None  # to how many days, and in which hour
        hub.listeners.append(self._take)
        hub.timers.append(self._tick)

    def listening(self, listener: ZoneListener) -> AbstractContextManager[None]:
        return among(self.listeners, listener)

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """The disk is left to a thread of its own, so that tracking never waits for it."""
        ending = threading.Event()

        def keep() -> None:
            self.save()
            while not ending.wait(_WRITE_EVERY_S):
                self.save()

        writer = threading.Thread(target=keep, name="history", daemon=True)
        self._is_keeping = True
        writer.start()
        try:
            yield
        finally:
            ending.set()
            writer.join()
            self._hub.call(lambda: self._tell(self._timeline.end()))
            self.save()
            self._is_keeping = False

    def edits(self) -> list[HistoryEdit]:
        """To be read with the site, and given to `follow` when fixes begin to go by that."""
        with suppress(QaknnError, OSError):  # each query reports it
            return self.history.edits()
        return self._edits

    def follow(self, layout: Layout, edits: list[HistoryEdit]) -> None:
        """On the hub's thread."""
        self._days = layout.history.days
        if edits == self._edits:
            return
        if self._is_keeping and len(self._unwritten) < _MOST_BATCHES:
            self._end_batch()
        else:
            self._timeline.changes()
        last_edit = self._edits[-1].id if self._edits else 0
        self._timeline.relabel(lambda label: edited_since(label, last_edit, edits))
        self._edits = edits

    def save(self) -> None:
        """What cannot be written waits for the next call, and later changes in the timeline."""
        days = self._days
        try:
            if days:
                self._write()
                self._prune(days)
            else:
                self._hub.call(self._drop)
        except (QaknnError, OSError) as error:
            self._warn([f"No history is being kept, though tracking goes on: {error}"])
        else:
            self._warn([])

    def _write(self) -> None:
        if not self.history.path.exists():
            self.history.write([], [])
            log.warning(
                "qaknn keeps where each WSTA has been for %g days, in %s. To keep none, set "
                "`days = 0` under `[history]` in site.toml.",
                self._days,
                self.history.path,
            )
        self._write_batches()
        self._hub.call(self._end_batch)
        self._write_batches()

    def _write_batches(self) -> None:
        while self._unwritten:
            self.history.write(*self._unwritten[0])
            self._unwritten.popleft()

    def _end_batch(self) -> None:
        spans, visits = self._timeline.changes()
        if spans:
            self._unwritten.append((spans, visits, self._edits))

    def _prune(self, days: float) -> None:
        due = days, time.monotonic() // _PRUNE_EVERY_S
        self._hub.call(self._watch_the_clock)
        if due != self._pruned:
            self._site.keep_out_of_git()
            self.history.prune(self._trusted_time() - days * DAY_S)
            self._pruned = due

    def _trusted_time(self) -> float:
        """A clock that is far ahead of the history has a day in which to be put right.

        That day is counted in the history too, so that no restart shortens or renews it.
        """
        now = time.time()
        if time.monotonic() < self._trusts_clock_at:
            known = self.history.last_moment(now - DAY_S)
            if known is not None and now - known > _DOUBTFUL_LEAP_S:
                return known
        return now

    def _warn(self, warnings: list[str]) -> None:
        if bool(warnings) != bool(self.warnings):
            log.warning("%s", warnings[0] if warnings else "The trouble with the history is over.")
        if warnings != self.warnings:
            self.warnings = warnings
            self._hub.call(self._on_warning)

    def _take(self, fix: Fix, scan: Scan | None) -> None:
        self._watch_the_clock()
        self._tell(self._timeline.take(fix))

    def _tick(self) -> None:
        self._watch_the_clock()
        if not self._is_keeping:
            self._drop()

    def _watch_the_clock(self) -> None:
        now = time.time()
        if not -_LEAP_BACK_S < now - self._clock < _LEAP_S:
            self._tell(self._timeline.end())
        if now - self._clock > _DOUBTFUL_LEAP_S:
            self._trusts_clock_at = time.monotonic() + DAY_S
        self._clock = now

    def _drop(self) -> None:
        self._timeline.changes()
        self._unwritten.clear()

    def _tell(self, events: list[ZoneEvent]) -> None:
        for event in events:
            for listener in self.listeners.copy():
                listener(event)
