"""A WSTA that sends its scans when it likes: as the server has it, and as other commands do."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Hashable, Mapping, Sequence
from contextlib import closing
from typing import Self

from qaknn.core.errors import LinkError, QaknnError
from qaknn.core.layout import PUSHED
from qaknn.core.limits import MAX_PUSHED_SCANS_PER_S, MAX_SCANS_IN_A_PUSH
from qaknn.core.names import bssid, quoted
from qaknn.core.scan import Scan
from qaknn.sources.relay import visit
from qaknn.sources.source import HeardNetwork, seconds_since
from qaknn.store.site import Site

Levels = Mapping[str, float]  # dBm, by an AP's name or BSSID

LONGEST_FRESH_S = 900.0
_SHORTEST_FRESH_S = 5.0
_ASSUMED_GAP_S = 30.0  # between reports, until the device has shown its own pace
_GAPS_KEPT = 8
_CACHED_FOR_S = 300.0  # repeats show that the device is there, but not for ever where it is
_LONGEST_STEP_S = 1.0  # between the scans of one report
_STAMPS_KEPT = 100
_BURST_SCANS = 2 * MAX_SCANS_IN_A_PUSH
_LOOK_S = 1.0


class OverLimit(QaknnError):
    """More was pushed than the server takes."""


class _Pushed:
    name: str
    address = PUSHED

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It holds nothing between two calls."""

    def scans(self, count: int) -> Generator[Scan, None, None]:
        raise NotImplementedError

    def networks(self, count: int) -> list[dict[str, HeardNetwork]]:
        return [
            {
                at: HeardNetwork(None, round(dbm))
                for ap, dbm in scan.rssi_dbm.items()
                if (at := bssid(ap))
            }
            for scan in self.scans(count)
        ]


class Mailbox(_Pushed):
    """The server's side, for one reader at a time. Scans are timed by the server's clock."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.interval_s: float | None = None  # at which site.toml says that it reports
        self._waiting: deque[Scan] = deque(maxlen=_BURST_SCANS)
        self._changed = threading.Condition()
        self._is_awaited = False
        self._has_ended = False
        self._reported_at = -math.inf
        self._scanned_at = -math.inf
        self._gaps_s: deque[float] = deque(maxlen=_GAPS_KEPT)
        self._last_report: Sequence[Levels] = ()
        self._stamps: deque[Hashable] = deque(maxlen=_STAMPS_KEPT)
        self._allowance = float(_BURST_SCANS)

    def put(self, report: Sequence[Levels], stamp: float | None = None) -> list[Scan]:
        """Returns the scans that are new. `stamp` is the device's own time for the report."""
        with self._changed:
            now = time.time()
            gap_s = seconds_since(self._reported_at)
            self._spend(len(report), gap_s)
            if gap_s < math.inf:
                self._gaps_s.append(gap_s)
            self._reported_at = now
            new = self._new_in(report, stamp)
            scans = []
            for later, levels in enumerate(reversed(new)):
                age_s = later * min(gap_s / len(new), _LONGEST_STEP_S)
                scans.append(Scan(round(now - age_s, 3), levels, self.name))
                self._scanned_at = now
            scans.reverse()
            self._waiting += scans
            self._changed.notify_all()
            return scans

    def _spend(self, scans: int, gap_s: float) -> None:
        """A token bucket."""
        allowance = min(self._allowance + gap_s * MAX_PUSHED_SCANS_PER_S, _BURST_SCANS)
        if scans > allowance:
            raise OverLimit(
                f"{self.name} pushes more than {MAX_PUSHED_SCANS_PER_S} scans a second, "
                "which is the limit. Send fewer."
            )
        self._allowance = allowance - scans

    def _new_in(self, report: Sequence[Levels], stamp: float | None) -> list[Levels]:
        """A retry repeats a whole report. A phone that may not scan yet repeats its last scan."""
        if stamp:
            mark = hash((stamp, *(frozenset(levels.items()) for levels in report)))
            if mark in self._stamps:
                return []
            self._stamps.append(mark)
        earlier = self._last_report
        self._last_report = report
        if report == earlier:
            return []
        before = [earlier[-1] if earlier else None, *report]
        return [levels for levels, last in zip(report, before, strict=False) if levels != last]

    def wait_until_read(self, timeout_s: float) -> None:
        """The reader has then dealt with every scan, as it is back for more."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_awaited and not self._waiting, timeout_s)

    def fresh_s(self) -> float:
        """For how long after it came the last new scan counts as current."""
        with self._changed:
            # The second longest, since the longest may have been an outage.
            unknown = [_ASSUMED_GAP_S] * min(_GAPS_KEPT - len(self._gaps_s), 2)
            usual_s = sorted([*self._gaps_s, *unknown])[-2]
            repeated_s = self._reported_at - self._scanned_at if self._last_report else 0
        silence_s = min(max(3 * usual_s, _SHORTEST_FRESH_S), LONGEST_FRESH_S)
        return max(silence_s, 3 * (self.interval_s or 0)) + min(repeated_s, _CACHED_FOR_S)

    def _is_current(self) -> bool:
        return seconds_since(self._scanned_at) <= self.fresh_s()

    def pace(self) -> str:
        with self._changed:
            gaps_s = list(self._gaps_s)
        return (
            f"pushed scans, every {sum(gaps_s) / len(gaps_s):.1f} s" if gaps_s else "pushed scans"
        )

    def scans(self, count: int) -> Generator[Scan, None, None]:
        for _ in range(count):
            yield self._next()

    def _next(self) -> Scan:
        with self._changed:
            self._is_awaited = True
            self._changed.notify_all()
            try:
                while not self._changed.wait_for(lambda: self._waiting or self._has_ended, _LOOK_S):
                    if not self._is_current():
                        raise LinkError(f"{self.name} pushes no new scan. Check that it scans.")
            finally:
                self._is_awaited = False
            if self._has_ended:
                raise LinkError(f"The server no longer takes scans from {self.name}.")
            return self._waiting.popleft()

    def end(self) -> None:
        """For good, and without waiting for the device's next report."""
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()


class PushedWsta(_Pushed):
    """For other commands. They read through the relay of the `serve` that gets the scans."""

    def __init__(self, name: str, site: Site) -> None:
        self.name = name
        self._site = site
        self._pace = "pushed scans"

    def pace(self) -> str:
        return self._pace

    def scans(self, count: int) -> Generator[Scan, None, None]:
        if guest := visit(self._site, self.name):
            with closing(guest):
                for scan in guest.scans(count, wait_s=None):  # the server knows when to give up
                    self._pace = guest.pace
                    count -= 1
                    yield scan
        if count:
            raise LinkError(
                f"{self.name} pushes its scans, and no server is taking them. "
                f"Start `qaknn serve {quoted(self._site.path)} --share` in another terminal."
            )
