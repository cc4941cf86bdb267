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
from qaknn.core.scan import PLAIN_SCAN_S, Scan
from qaknn.live.findings import Observer
from qaknn.sources.source import Scanner, seconds_since
from qaknn.store.locator import FixTracker, Locator
from qaknn.store.observations import Observations

log = logging.getLogger(__name__)

# The scan is keyed by the APs' names. A fix that says `lost` has none.
Listener = Callable[[Fix, Scan | None], None]

NO_SURVEY = "no-survey"
SITE_ERROR = "site-error"  # there may well be a survey, but a mistake keeps it from being used

_RETRY_S = 0.5
_SILENCE = "No scan has come."
_SCANS_PER_CALL = 1000
# A fix is stale after this long, or after three of the usual waits for a scan.
_FRESH_S = 2.0
_WAITS_KEPT = 3
# After a rest it takes a burst of scans, since one may miss APs, and most methods want a window.
_BURST_SCANS = 10
_LONGEST_BURST_S = 2.0
_BURST_SHARE = 0.25
_ASSUMED_SCAN_S = 0.2  # until a burst has been timed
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
    the WSTA's remembered offset, and keeps there what it learns. `fresh_s` is for a source that
    knows best how long its last scan stays current.
    """

    def __init__(
        self,
        source: Scanner,
        locator: Locator | None,
        on_fix: Listener = lambda fix, scan: None,
        observations: Observations | None = None,
        fresh_s: Callable[[], float] | None = None,
    ) -> None:
        self.source = source
        self.locator = locator
        self.layout = Layout()  # names the APs while there is no locator
        self.site_error: str | None = None  # why there is none, unless it is for want of a survey
        self.interval_s: float | None = None  # between fixes
        self._on_fix = on_fix
        self._tracker: FixTracker | None = None
        self._observations = observations
        self._observer: Observer | None = None
        self._latest: _Arrival | None = None
        self._recent: deque[Scan] = deque(maxlen=_MOST_RECENT_SCANS)
        self._slowest_scan_s = PLAIN_SCAN_S
        self._given_fresh_s = fresh_s
        self._waits_s: tuple[float, ...] = (PLAIN_SCAN_S,)  # for the last few scans
        self._rest_s = 0.0  # the interval as it was at the last fix
        self._scan_s = _ASSUMED_SCAN_S  # in the last burst
        self._reporting = threading.RLock()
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

    @property
    def trouble(self) -> str | None:
        """Why it is lost."""
        return self._trouble

    def expect_scans_within(self, seconds: float) -> None:
        """For a source that is slower than a board."""
        self._slowest_scan_s = seconds
        self._waits_s = (seconds,)

    def fresh_s(self) -> float:
        if self._given_fresh_s:
            return self._given_fresh_s()
        rest_s = max(self._rest_s, self.interval_s or 0)
        return max(_FRESH_S, 3 * max(self._waits_s)) + 2 * rest_s

    def sighting(self) -> Sighting:
        latest = self._latest
        lost = Sighting(
            self.lost_fix(), pace=self._pace(), trouble=self._trouble, fresh_s=self.fresh_s()
        )
        if latest is None:
            return lost
        age_s = seconds_since(latest.wall_time)
        if lost.trouble or age_s > lost.fresh_s:
            return replace(lost, age_s=age_s, trouble=lost.trouble or _SILENCE)
        return replace(
            lost,
            fix=latest.fix,
            age_s=age_s,
            rssi_dbm=latest.scan.rssi_dbm,
            trouble=self.site_error if latest.fix.status == SITE_ERROR else None,
            recent_scans=latest.recent_scans,
        )

    def _pace(self) -> str:
        pace = self.source.pace()
        return f"{pace}, a fix every {self.interval_s:g} s" if self.interval_s else pace

    def expire(self) -> None:
        """Report `lost` if the fix is stale. Its own thread cannot, as it waits for the source."""
        with self._reporting:
            latest = self._latest
            if latest and not self._trouble and seconds_since(latest.wall_time) > self.fresh_s():
                self._lose(_SILENCE)

    def lost_fix(self) -> Fix:
        locator = self.locator
        method = locator.name if locator else ""
        return Fix(time=round(time.time(), 3), wsta=self.source.name, status=LOST, method=method)

    def _run(self) -> None:
        with closing(self.source):
            while not self._stopping.is_set():
                try:
                    if interval_s := self.interval_s:
                        self._fix_and_rest(interval_s)
                    else:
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
                self._report(self._take(scan))
                if self.interval_s:
                    return

    def _fix_and_rest(self, interval_s: float) -> None:
        began = time.monotonic()
        burst_s = min(_BURST_SHARE * interval_s, _LONGEST_BURST_S)
        count = min(max(int(burst_s / self._scan_s), 1), _BURST_SCANS)
        arrival = None
        with closing(self.source.scans(count)) as scans:
            for number, scan in enumerate(scans, 1):
                if self._stopping.is_set():
                    return
                arrival = self._take(scan)
                busy_s = time.monotonic() - began
                self._scan_s = max(busy_s / number, 1e-3)
                if busy_s > burst_s and number < count:
                    break
        if arrival:
            self._report(arrival)
        while (
            self.interval_s == interval_s and (left_s := began + interval_s - time.monotonic()) > 0
        ):
            if self._stopping.wait(min(left_s, _RETRY_S)):
                return

    def _take(self, raw_scan: Scan) -> _Arrival:
        arrived = time.time()
        locator = self.locator
        layout = locator.layout if locator else self.layout
        scan = replace(raw_scan, rssi_dbm=layout.by_name(raw_scan.rssi_dbm))
        if locator is None:
            fix = Fix(
                time=scan.time, status=SITE_ERROR if self.site_error else NO_SURVEY, method=""
            )
        else:
            fix = self._track(locator, scan)
        self._recent.append(raw_scan)
        recent = tuple(old for old in self._recent if 0 <= scan.time - old.time <= _RECENT_S)
        return _Arrival(replace(fix, wsta=self.source.name), scan, arrived, recent)

    def _report(self, arrival: _Arrival) -> None:
        with self._reporting:
            if self._latest:
                wait_s = min(seconds_since(self._latest.wall_time), self._slowest_scan_s)
                self._waits_s = (*self._waits_s, wait_s)[-_WAITS_KEPT:]
            self._rest_s = self.interval_s or 0
            self._latest = arrival
            self._trouble = None
            self._reported_lost = False
            self._on_fix(arrival.fix, arrival.scan)

    def _track(self, locator: Locator, scan: Scan) -> Fix:
        tracker = self._tracker
        if tracker is None or tracker.locator is not locator:
            kept = self._observations
            offset_db = kept.offset_db(locator.snapshot, self.source.name) if kept else 0.0
            tracker = locator.tracker(previous=tracker, offset_db=offset_db)
            if kept and tracker is not self._tracker:
                self._observer = Observer(kept, self.source.name)
            self._tracker = tracker
        fix = tracker.update(scan)
        if self._observer:
            self._observer.take(locator.snapshot, fix, scan.rssi_dbm, tracker.offset_db)
        return fix

    def _lose(self, trouble: str) -> None:
        with self._reporting:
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
