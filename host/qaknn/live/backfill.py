"""Late scans into the gaps of the history. The hub's pipeline never sees them."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from qaknn.core.fix import Fix
from qaknn.core.history import Span, Visit
from qaknn.core.scan import DAY_S, Scan
from qaknn.live.site_hub import SiteHub
from qaknn.sources.pushed import PushingDevice, Receipt
from qaknn.store.locator import Locator
from qaknn.store.observations import Observations
from qaknn.tracking.events import Repeat
from qaknn.tracking.pipeline import Pipeline
from qaknn.tracking.timeline import Timeline

_TOUCH_S = 0.001
_JITTER = 1.5  # the next scan is due within so many times the last gap


class _Replay:
    """Follows one device through its late scans, as if each arrived at its own time."""

    def __init__(self, device: PushingDevice, locator: Locator) -> None:
        offset_db = Observations(locator.site).offset_db(locator.snapshot, device.name)
        self.locator = locator
        self.timeline = Timeline()
        self.last = Scan(-math.inf, {})
        self.next_by = -math.inf  # if the device went on scanning
        self._pace = device.new_pace()
        self._pipeline = Pipeline(locator, lambda model, wsta: offset_db)
        self._pipeline.add(device.name, self._pace)
        self._fix: Fix | None = None  # unless it is lost

    def take(self, scan: Scan) -> None:
        for lost in self._pipeline.tick(scan.time):
            self.timeline.take(lost)
            self._fix = None
        if self._fix and scan.rssi_dbm == self.last.rssi_dbm:
            self._pipeline.feed(Repeat(scan.wsta or ""), scan.time)
        else:
            [self._fix] = self._pipeline.feed(scan, scan.time)
        self.timeline.take(replace(self._fix, time=scan.time))
        gap_s = scan.time - self.last.time
        self.next_by = scan.time + (_JITTER * gap_s if gap_s < self._pace.silence_s else 0)
        self.last = scan


class Backfill:
    """For any thread but the hub's. A device's replay goes on from one push to the next."""

    def __init__(self, hub: SiteHub) -> None:
        self._hub = hub
        self._history = hub.historian.history
        self._replays: dict[str, _Replay] = {}
        self._lock = threading.Lock()

    def take(self, device: PushingDevice, receipt: Receipt) -> int:
        """Gives how many late scans have joined the history. They are on disk by then."""
        days = self._hub.layout.history.days
        locator = self._hub.locator
        late = [scan for scan in receipt.late if scan.time > time.time() - days * DAY_S]
        if not (days and locator):
            return 0
        scans = self._in_gaps(device.name, late)
        if scans:
            with self._lock:
                self._join(device, locator, scans)
        replay = self._replays.get(device.name)
        if replay and receipt.tracked and receipt.tracked[0].time <= replay.next_by:
            self._bridge(device.name, replay.last.time, receipt.tracked[0].time)
        return len(scans)

    def _in_gaps(self, wsta: str, scans: Sequence[Scan]) -> list[Scan]:
        known = self._trail(wsta, scans[0].time, scans[-1].time) if scans else []
        return [s for s in scans if not any(span.start <= s.time <= span.end for span in known)]

    def _join(self, device: PushingDevice, locator: Locator, scans: Sequence[Scan]) -> None:
        wsta = device.name
        start = scans[0].time
        replay = self._replays.pop(wsta, None)  # after a failure, a retry starts afresh
        if not replay or replay.locator is not locator or replay.last.time > start:
            replay = _Replay(device, locator)
        earliest = start - device.pace.silence_s
        if replay.last.time < earliest:  # otherwise the replay knows whether it was lost
            self._bridge(wsta, earliest, start)
        for scan in scans:
            replay.take(scan)
        self._history.fill(*replay.timeline.changes())
        self._replays[wsta] = replay
        end = replay.last.time
        if later := [span for span in self._trail(wsta, end, replay.next_by) if span.start > end]:
            self._bridge(wsta, end, later[0].start)

    def _bridge(self, wsta: str, earliest: float, until: float) -> None:
        """A stay that lasted to `earliest` goes on, so that it is not broken between two scans."""
        before = [span for span in self._trail(wsta, earliest, until) if span.start < until]
        if before and before[-1].end < until:
            span = replace(before[-1], start=before[-1].end, end=until)
            visits = [Visit(wsta, span.zone, span.start, until)] if span.zone else []
            self._history.fill([span], visits)

    def _trail(self, wsta: str, start: float, end: float) -> list[Span]:
        """With the spans that only touch the period."""
        if wsta not in self._history.wstas():
            return []
        return self._history.trail(start - _TOUCH_S, end + _TOUCH_S, wsta)
