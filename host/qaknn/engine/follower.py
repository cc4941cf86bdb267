"""Following one WSTA in a thread of its own, so that it can never hold up another."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from qaknn.core.errors import LinkError
from qaknn.core.fix import LOST, Fix
from qaknn.core.scan import Scan
from qaknn.engine.locator import FixTracker, Locator
from qaknn.sources.source import Source

_RETRY_S = 0.5
_SCANS_PER_CALL = 1000
# A fix is stale after this long, or after three of the usual waits for a scan.
_FRESH_S = 2.0
_FIRST_WAIT_S = 2.1


@dataclass(frozen=True)
class Sighting:
    """What is known of a WSTA at this moment. A stale position is never part of it."""

    fix: Fix
    age_s: float | None = None
    rssi_dbm: Mapping[str, float] = field(default_factory=dict)
    pace: str = ""
    trouble: str | None = None


class Follower:
    """Use it in a `with` block. `on_fix` is called from its thread; `locator` may be swapped."""

    def __init__(
        self,
        source: Source,
        locator: Locator | None,
        on_fix: Callable[[Fix, Scan | None], None] = lambda fix, scan: None,
    ) -> None:
        self.source, self.locator, self._on_fix = source, locator, on_fix
        self.failure: Exception | None = None  # what ended the thread, if not a stop
        self._tracker: FixTracker | None = None
        self._latest: tuple[Fix, Scan, float] | None = None
        self._wait_s = _FIRST_WAIT_S
        self._trouble: str | None = "Waiting for the first scan."
        self._reported_lost = False
        self._stopping, self._lent = threading.Event(), threading.Event()
        self._using_source = threading.Lock()
        self._thread = threading.Thread(target=self._run, name=source.name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join(timeout=_RETRY_S)  # a dead board must not hold up Ctrl-C

    def stop(self) -> None:
        self._stopping.set()

    def sighting(self) -> Sighting:
        pace, latest = self.source.pace(), self._latest
        if latest is None:
            return Sighting(self._lost(), pace=pace, trouble=self._trouble)
        fix, scan, arrived = latest
        age_s = time.monotonic() - arrived
        if self._trouble or age_s > max(_FRESH_S, 3 * self._wait_s):
            return Sighting(self._lost(), age_s, {}, pace, self._trouble or "No scan has come.")
        return Sighting(fix, age_s, scan.rssi_dbm, pace)

    @contextmanager
    def lent(self) -> Iterator[Source]:
        """Pause, and let the caller use the source: a board serves one client at a time."""
        self._lent.set()
        try:
            with self._using_source:
                self._lose("It is being used for a capture.")
                yield self.source
        finally:
            self._lent.clear()

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                if not self._lent.is_set():
                    with self._using_source:
                        self._follow()
                if self._trouble or self._lent.is_set():
                    self._stopping.wait(_RETRY_S)
        except Exception as error:
            self.failure, self._trouble = error, str(error)
        finally:
            self.source.close()

    def _follow(self) -> None:
        try:
            with closing(self.source.scans(_SCANS_PER_CALL)) as scans:
                for scan in scans:
                    if self._stopping.is_set() or self._lent.is_set():
                        return
                    self._take(scan)
        except LinkError as error:
            self._lose(str(error))

    def _lose(self, trouble: str) -> None:
        self._trouble = trouble
        if not self._reported_lost and not self._stopping.is_set():
            self._reported_lost = True
            self._on_fix(self._lost(), None)

    def _take(self, scan: Scan) -> None:
        locator, now = self.locator, time.monotonic()
        if locator is None:
            fix = Fix(time=scan.time, status="no-survey", method="")
        else:
            if self._tracker is None or self._tracker.locator is not locator:
                self._tracker = locator.tracker()
            fix = self._tracker.update(scan)
        if self._latest and not self._trouble:
            self._wait_s = min(now - self._latest[2], _FIRST_WAIT_S)
        fix = replace(fix, wsta=self.source.name)
        self._latest, self._trouble, self._reported_lost = (fix, scan, now), None, False
        self._on_fix(fix, scan)

    def _lost(self) -> Fix:
        method = self.locator.name if self.locator else ""
        return Fix(time=round(time.time(), 3), wsta=self.source.name, status=LOST, method=method)
