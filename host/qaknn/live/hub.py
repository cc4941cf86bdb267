"""The one queue. Sources put events on it, and its thread feeds the pipeline and the listeners."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.fix import Fix
from qaknn.core.layout import PUSHED
from qaknn.core.motion import Pose
from qaknn.core.names import listing, name_key
from qaknn.core.scan import Scan
from qaknn.sources.odometer import Odometer
from qaknn.sources.poller import Poller
from qaknn.sources.pushed import PushingDevice
from qaknn.sources.source import Emit, Source
from qaknn.sources.tag import Tag
from qaknn.tracking.events import Burst, Event, Motion, Trouble
from qaknn.tracking.pipeline import SITE_ERROR, WAITING, Pipeline, Sighting

log = logging.getLogger(__name__)

# Called on the hub's thread, so it must not wait. The scan is as its source gave it. There is
# none with a `lost` fix, or with one that odometry or a new model has changed.
Listener = Callable[[Fix, Scan | None], object]
Result = TypeVar("Result")
Item = TypeVar("Item")

BACKLOG = 1000  # fixes, for a reader that falls behind. Then it loses the oldest.

_TICK_S = 0.25
_FAREWELL_S = 0.5  # a dead board must not hold up Ctrl-C
_TAP_GRACE_S = 2.0  # in which a WSTA that was lost, or lent, may be back


@contextmanager
def among(listeners: list[Item], listener: Item) -> Iterator[None]:
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)


class Hub:
    """Use it in a `with` block. All that changes is changed on its thread, so it needs no lock."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.sources: dict[str, Source] = {}  # replaced, never changed: other threads read it
        # Any thread may add and remove these, so the hub's own goes through copies.
        self.listeners: list[Listener] = []
        self.motion_listeners: list[Callable[[Motion], object]] = []
        self.taps: list[Tap] = []
        self.timers: list[Callable[[], object]] = []  # called at each tick
        self.odometers: dict[str, Odometer] = {}
        self._queue = queue.SimpleQueue[tuple[Callable[[], Any], float, Future[Any]]]()
        self._thread = threading.Thread(target=self._drain, name="hub", daemon=True)
        self.is_running = False
        self._now = time.time()  # when what the thread is doing was put on the queue
        self._logged_fault: str | None = None

    def __enter__(self) -> Self:
        self.is_running = True
        self._thread.start()
        self.call(lambda: [self._start(source) for source in self.sources.values()])
        return self

    def __exit__(self, *_: object) -> None:
        self.call(self._end)
        deadline = time.monotonic() + _FAREWELL_S
        for source in self.sources.values():
            if isinstance(source, Poller):
                source.join(max(deadline - time.monotonic(), 0))

    def call(self, action: Callable[[], Result]) -> Result:
        """Run it on the hub's thread, and wait. So no source can run ahead of the pipeline."""
        if threading.current_thread() is self._thread:
            return action()
        return self.submit(action).result()

    def submit(self, action: Callable[[], Result]) -> Future[Result]:
        result = Future[Result]()
        result.set_running_or_notify_cancel()  # so that it cannot be cancelled
        self._queue.put((action, time.time(), result))
        if not self.is_running:  # before the block or after it, the caller stands in
            self._run_waiting()
        return result

    # Sources

    def add(self, source: Source) -> None:
        """On the hub's thread, as is `remove`."""
        self.pipeline.add(source.name, source.pace)
        self.odometers[source.name] = Odometer(source.name)
        self.sources = self.sources | {source.name: source}
        if self.is_running:
            self._start(source)

    def remove(self, name: str) -> None:
        self.sources[name].stop()
        del self.odometers[name]
        self.sources = {known: each for known, each in self.sources.items() if known != name}
        self.publish(self.pipeline.remove(name, time.time()))

    def feed(self, event: Event) -> None:
        """An event that does not come from its WSTA's source."""
        if source := self.sources.get(event.wsta or ""):
            self.call(partial(self._take, source, event))

    def take_poses(self, source: Source, poses: Iterable[Pose]) -> int:
        """On the hub's thread. They are timed by any clock. Gives how many were new."""
        gives_times = isinstance(source, PushingDevice) and source.gives_times
        new = self.odometers[source.name].receive(poses, self._now, gives_times)
        if new:
            self._take(source, Motion(source.name, new))
        return len(new)

    def source(self, name: str | None = None) -> Source:
        """By default the first."""
        sources = self.sources
        for known, source in sources.items():
            if not name or name_key(name) == name_key(known):
                return source
        raise SiteError(f"There is no WSTA {name}. Choose from {listing(list(sources))}.")

    @property
    def wstas(self) -> list[str]:
        return list(self.sources)

    def sightings(self) -> list[Sighting]:
        sources = self.sources
        return [
            replace(sighting, pace=source.describe())
            for sighting in self.pipeline.sightings(time.time())
            if (source := sources.get(sighting.fix.wsta or ""))
        ]

    # Listeners

    def listening(self, listener: Listener) -> AbstractContextManager[None]:
        return among(self.listeners, listener)

    def publish(self, fixes: Iterable[Fix], scan: Scan | None = None) -> None:
        for fix in fixes:
            for listener in self.listeners.copy():
                self._guarded(partial(listener, fix, scan))

    # The thread

    def _start(self, source: Source) -> None:
        source.start(lambda event: self.call(partial(self._take, source, event)))

    def _take(self, source: Source, event: Event) -> None:
        if not self.is_running or self.sources.get(source.name) is not source:
            return
        if isinstance(event, Motion):
            for listener in self.motion_listeners.copy():
                self._guarded(partial(listener, event))
        scans = event.scans if isinstance(event, Burst) else ()
        scans = (event,) if isinstance(event, Scan) else scans
        try:
            self.publish(self.pipeline.feed(event, self._now), scans[-1] if scans else None)
        except Exception as error:  # of a method, which may be the user's own
            trouble = Trouble(source.name, self._explain(error))
            self.publish(self.pipeline.feed(trouble, self._now))
        for tap in self.taps.copy():
            if tap.name == source.name and scans:
                self._guarded(partial(tap.pass_scans, scans, self._now))

    def _tick(self) -> None:
        self._now = now = time.time()
        for timer in self.timers.copy():
            self._guarded(timer)
        self.publish(self.pipeline.tick(now))
        self._hurry_the_tapped()
        if self.taps:
            troubles = {each.fix.wsta: each for each in self.pipeline.sightings(now)}
            for tap in self.taps.copy():
                self._guarded(partial(tap.pass_trouble, troubles.get(tap.name)))

    def _drain(self) -> None:
        ticked_at = time.monotonic()
        while self.is_running:
            self._run_next(wait_s=_TICK_S)
            if time.monotonic() - ticked_at >= _TICK_S:
                ticked_at = time.monotonic()
                self._guarded(self._tick)
        self._run_waiting()

    def _run_waiting(self) -> None:
        while not self._queue.empty():
            self._run_next(wait_s=0)

    def _run_next(self, wait_s: float) -> None:
        try:
            action, self._now, result = self._queue.get(timeout=wait_s)
        except queue.Empty:
            return
        try:
            result.set_result(action())
        except Exception as error:
            result.set_exception(error)

    def _end(self) -> None:
        self.is_running = False
        for source in self.sources.values():
            source.stop()

    def _hurry_the_tapped(self) -> None:
        tapped = {tap.name for tap in self.taps.copy()}
        for name, source in self.sources.items():
            if isinstance(source, Poller):
                source.is_hurried = name in tapped

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:
            self._explain(error)

    def _explain(self, error: Exception) -> str:
        """It is logged as well, though not at every scan."""
        fault = str(error) if isinstance(error, QaknnError) else f"Tracking met {error!r}."
        if fault != self._logged_fault:
            self._logged_fault = fault
            log.warning("%s", fault)
        return fault


@dataclass(eq=False)
class Tap:
    """The scans of a WSTA that a hub follows, for a capture or a client. Tracking goes on.

    It emits the scans that began after its start, and a `Trouble` at each tick while none come.
    """

    hub: Hub
    name: str

    def start(self, emit: Emit) -> None:
        self._emit = emit
        self._started = time.monotonic()
        self._first_arrival: float | None = None
        if isinstance(source := self.hub.sources.get(self.name), Poller):
            source.ask_anew()
        self.hub.taps.append(self)

    def stop(self) -> None:
        with suppress(ValueError):
            self.hub.taps.remove(self)

    def pass_scans(self, scans: Iterable[Scan], arrived: float) -> None:
        if self._first_arrival in (None, arrived):  # these were under way
            self._first_arrival = arrived
            return
        for scan in scans:
            self._emit(scan)

    def pass_trouble(self, sighting: Sighting | None) -> None:
        if sighting is None:
            self._emit(Trouble(self.name, f"{self.name} is no longer followed."))
        elif time.monotonic() - self._started <= _TAP_GRACE_S:
            return
        elif sighting.trouble and sighting.fix.status != SITE_ERROR:
            # A board that is being reached will soon scan or fail. A phone may never come.
            if sighting.trouble != WAITING:
                self._emit(Trouble(self.name, sighting.trouble))
            elif isinstance(source := self.hub.source(self.name), Tag):
                self._emit(Trouble(self.name, f"{self.name}: {source.pace.when_silent}"))
            elif source.address == PUSHED:
                self._emit(Trouble(self.name, f"{self.name} pushes no scan. Check that it scans."))
