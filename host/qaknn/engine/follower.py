"""Following one WSTA in a thread of its own, so that it can never hold up another."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from qaknn.core.errors import QaknnError
from qaknn.core.fix import LOST, Fix
from qaknn.core.layout import Layout
from qaknn.core.scan import Scan
from qaknn.engine.locator import FixTracker, Locator
from qaknn.engine.observer import Observer
from qaknn.sources.source import Source, seconds_since
from qaknn.store.observations import Observations

log = logging.getLogger(__name__)

# The scan is keyed by the APs' names. A fix that says `lost` has none.
Listener = Callable[[Fix, Scan | None], None]

_RETRY_S = 0.5
_SCANS_PER_CALL = 1000
# A fix is stale after this long, or after three of the usual waits for a scan.
_FRESH_S = 2.0
_FIRST_WAIT_S = 2.1
# A correction takes the scans of so long, as older ones may be from the room before.
_RECENT_S = 5.0
_MOST_RECENT_SCANS = 40


@dataclass(frozen=True)
class Sighting:
    """What is known of a WSTA at this moment. A stale position is never part of it."""

    fix: Fix
    age_s: float | None = None
    rssi_dbm: Mapping[str, float] = field(default_factory=dict)  # by the APs' names
    pace: str = ""
    trouble: str | None = None
    recent_scans: tuple[Scan, ...] = ()  # of the last few seconds, as the source gave them
    fresh_s: float = _FRESH_S  # for how long a fix of this WSTA counts as current


class _Arrival(NamedTuple):
    fix: Fix
    scan: Scan
    wall_time: float
    recent_scans: tuple[Scan, ...]


class Follower:
    """Use it in a `with` block. `on_fix` is called from its thread; `locator` may be swapped.

    Whatever goes wrong, it reports `lost` and tries again. With `observations`, it starts from
    the WSTA's remembered offset, and keeps there what it learns.
    """

    def __init__(
        self,
        source: Source,
        locator: Locator | None,
        on_fix: Listener = lambda fix, scan: None,
        observations: Observations | None = None,
    ) -> None:
        self.source = source
        self.locator = locator
        self.layout = Layout()  # names the APs while there is no locator
        self._on_fix = on_fix
        self._tracker: FixTracker | None = None
        self._observations = observations
        self._observer: Observer | None = None
        self._latest: _Arrival | None = None
        self._recent: deque[Scan] = deque(maxlen=_MOST_RECENT_SCANS)
        self._wait_s = _FIRST_WAIT_S
        self._trouble: str | None = "Waiting for the first scan."
        self._reported_lost = False
        self._logged_fault: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=source.name, daemon=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.join()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout=_RETRY_S)  # a dead board must not hold up Ctrl-C
        if self._observer:
            self._observer.save()

    def sighting(self) -> Sighting:
        pace = self.source.pace()
        latest = self._latest
        if latest is None:
            return Sighting(self.lost_fix(), pace=pace, trouble=self._trouble)
        age_s = seconds_since(latest.wall_time)
        if self._trouble or age_s > max(_FRESH_S, 3 * self._wait_s):
            trouble = self._trouble or "No scan has come."
            return Sighting(self.lost_fix(), age_s, pace=pace, trouble=trouble)
        return Sighting(latest.fix, age_s, latest.scan.rssi_dbm, pace, None, latest.recent_scans)

    def lost_fix(self) -> Fix:
        locator = self.locator
        method = locator.name if locator else ""
        return Fix(time=round(time.time(), 3), wsta=self.source.name, status=LOST, method=method)

    def _run(self) -> None:
        with closing(self.source):
            while not self._stopping.is_set():
                try:
                    self._follow()
                except QaknnError as error:
                    self._lose(str(error))
                except Exception as error:
                    self._tracker = None  # its state may be the cause
                    self._lose(self._describe_fault(error))
                if self._trouble:
                    self._stopping.wait(_RETRY_S)

    def _follow(self) -> None:
        with closing(self.source.scans(_SCANS_PER_CALL)) as scans:
            for scan in scans:
                if self._stopping.is_set():
                    return
                self._take(scan)

    def _take(self, raw_scan: Scan) -> None:
        arrived = time.time()
        locator = self.locator
        layout = locator.layout if locator else self.layout
        scan = replace(raw_scan, rssi_dbm=layout.by_name(raw_scan.rssi_dbm))
        if locator is None:
            fix = Fix(time=scan.time, status="no-survey", method="")
        else:
            fix = self._track(locator, scan)
        if self._latest and not self._trouble:
            self._wait_s = min(seconds_since(self._latest.wall_time), _FIRST_WAIT_S)
        fix = replace(fix, wsta=self.source.name)
        self._recent.append(raw_scan)
        recent = tuple(old for old in self._recent if 0 <= scan.time - old.time <= _RECENT_S)
        self._latest = _Arrival(fix, scan, arrived, recent)
        self._trouble = None
        self._reported_lost = False
        self._on_fix(fix, scan)

    def _track(self, locator: Locator, scan: Scan) -> Fix:
        tracker = self._tracker
        if tracker is None or tracker.locator is not locator:
            kept = self._observations
            offset_db = kept.offset_db(locator.contents, self.source.name) if kept else 0.0
            tracker = locator.tracker(previous=tracker, offset_db=offset_db)
            if kept and tracker is not self._tracker:
                self._observer = Observer(kept, self.source.name)
            self._tracker = tracker
        fix = tracker.update(scan)
        if self._observer:
            self._observer.take(locator.contents, fix, scan.rssi_dbm, tracker.offset_db)
        return fix

    def _lose(self, trouble: str) -> None:
        self._trouble = trouble
        if not self._reported_lost and not self._stopping.is_set():
            self._reported_lost = True
            try:
                self._on_fix(self.lost_fix(), None)
            except Exception as error:
                self._describe_fault(error)

    def _describe_fault(self, error: Exception) -> str:
        """Nobody expected it, so it is logged as well, though not at every new try."""
        fault = f"Following {self.source.name} failed with {error!r}. Trying again."
        if fault != self._logged_fault:
            self._logged_fault = fault
            log.warning("%s", fault)
        return fault
