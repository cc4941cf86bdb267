"""A survey on the move: scans are placed between a route's corners by their time."""

import math
import threading
import time
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median_low
from typing import NamedTuple, Self

from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.names import Floor
from qaknn.core.routes import Xy, checked_route, walked_floor
from qaknn.core.scan import Scan
from qaknn.live.hub import Tap
from qaknn.live.session import CaptureSession
from qaknn.sources.poller import Poller
from qaknn.sources.source import Scanner
from qaknn.store.site import Site
from qaknn.tracking.events import Event, Trouble

_LAST_SCAN_S = 3.0  # how long the end of a walk waits for the scan under way
_SCANS_TIMED = 5
_DEAF_S = 1.0  # a fast board may hear nothing in one scan, and that is no cause for alarm

NO_AP_HEARD = "No AP was heard in the last scan, so it is of no use. Check that the APs have power."


@dataclass(frozen=True)
class WalkProgress:
    next_corner: int  # its index, which is past the last once the walk is done
    corners: int
    saved: int  # scans that are placed, and on disk
    trouble: str | None
    done: bool  # every corner is reached, or the walk is closed
    moving: bool  # on a leg. If not, the next tap only starts one.
    paused: bool
    scanning: bool  # the WSTA hears an AP, so it is worth setting off


class Passage(NamedTuple):
    """The walker has said that they are at a corner."""

    corner: int
    walked_s: float
    ends_leg: bool  # which began at the tap before it


class Walk:
    """Use it in a `with` block, and call `corner` at each corner of `route`, from the first.

    Each leg is on disk once its end is tapped. The whole walk is one step to undo.
    """

    def __init__(
        self,
        site: Site,
        source: Scanner | Tap,
        route: Sequence[Sequence[float]],
        floor: Floor = None,
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.route = checked_route(site.layout, route)
        self.floor = walked_floor(site.layout, floor)
        self._session = CaptureSession.along_a_path(site, self.floor, source.name)
        self.name = self._session.truth.name
        self._source = source if isinstance(source, Tap) else Poller(source, closes=False)
        self._clock = clock
        self._scans: list[Scan] = []  # that heard an AP, each with the time of its middle
        self._looked_at = 0  # how many of them are placed, or known to lie on no leg
        self._gaps_s: deque[float] = deque(maxlen=_SCANS_TIMED)  # between the latest arrivals
        self._passages: list[Passage] = []
        self._pauses: list[tuple[float, float]] = []  # the last may end at infinity
        self._next_corner = 0
        self._moving = False
        self._trouble: str | None = None
        self.is_closed = False
        self._lock = threading.Lock()
        self._has_event = threading.Event()
        self._last_event_at = math.nan

    def __enter__(self) -> Self:
        self._last_event_at = self._clock()
        self._source.start(self._take)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def progress(self) -> WalkProgress:
        with self._lock:
            return WalkProgress(
                next_corner=self._next_corner,
                corners=len(self.route),
                saved=len(self._session.scans),
                trouble=self._trouble,
                done=self.is_closed or self._next_corner == len(self.route),
                moving=self._moving,
                paused=self._is_paused,
                scanning=bool(self._scans) and not self._trouble,
            )

    # What the walker says

    def corner(self) -> None:
        """I am at the next corner now. The first call starts the walk."""
        tapped_at = self._clock()
        with self._changing():
            if self._next_corner == len(self.route):
                return
            walked_s = self._walked_s(tapped_at)
            self._passages.append(Passage(self._next_corner, walked_s, self._moving))
            self._follow_last_passage()
            self._place()

    def back(self) -> None:
        """Take back the last tap, so that its leg goes on, or else an `again` or a `skip`."""
        with self._changing():
            state = self._next_corner, self._moving
            self._follow_last_passage()
            if self._passages and state == (self._next_corner, self._moving):
                tap = self._passages.pop()
                self._next_corner = tap.corner
                self._moving = tap.ends_leg
                self._unplace()

    def again(self) -> None:
        """Give up the leg under way. The next tap is at the corner where it began."""
        with self._changing():
            if self._moving:
                self._next_corner -= 1
                self._moving = False

    def skip(self) -> None:
        """Leave out the leg under way. On no leg, leave out the next corner."""
        with self._changing():
            if not self._moving:
                self._next_corner = min(self._next_corner + 1, len(self.route))
            self._moving = False

    def pause(self) -> None:
        """I stop here. Until `resume` the clock stands still, and scans are not used."""
        with self._changing():
            if self._moving:
                self._pauses.append((self._clock(), math.inf))

    def resume(self) -> None:
        """I go on from where I stopped."""
        with self._changing():
            pass

    def close(self) -> None:
        """Keep what is placed. Scans since the last tap have no known place, and are left out."""
        if self.is_closed:
            return
        try:
            self._has_event.clear()
            if isinstance(self._source, Poller):
                self._source.stop()
                self._source.join(_LAST_SCAN_S)  # so that the scanner is free for its next use
            elif self._scans:
                self._has_event.wait(_LAST_SCAN_S)
        finally:
            self._source.stop()
            with self._lock:
                try:
                    self._finish()
                finally:
                    self.is_closed = True

    def _follow_last_passage(self) -> None:
        self._next_corner = self._passages[-1].corner + 1 if self._passages else 0
        self._moving = 0 < self._next_corner < len(self.route)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Whatever the walker says ends a pause."""
        with self._lock:
            if self.is_closed:
                raise SiteError("That walk has ended. Start another.")
            if self._is_paused:
                self._pauses[-1] = self._pauses[-1][0], self._clock()
            yield

    # Placing

    @property
    def _is_paused(self) -> bool:
        return bool(self._pauses) and self._pauses[-1][1] == math.inf

    def _walked_s(self, moment: float) -> float:
        """That moment on a clock that stands still in pauses."""
        return moment - sum(max(min(end, moment) - start, 0) for start, end in self._pauses)

    def _place(self) -> None:
        """Save the scans from before the last tap."""
        while self._passages and self._looked_at < len(self._scans):
            scan = self._scans[self._looked_at]
            if self._walked_s(scan.time) > self._passages[-1].walked_s:
                return
            if spot := self._spot_at(scan.time):
                self._session.add([scan], [spot])
            self._looked_at += 1

    def _spot_at(self, moment: float) -> Xy | None:
        if any(start < moment < end for start, end in self._pauses):
            return None
        walked_s = self._walked_s(moment)
        ended = bisect_left(self._passages, walked_s, key=lambda tap: tap.walked_s)
        if ended == len(self._passages) or not self._passages[ended].ends_leg:
            return None
        start, end = self._passages[ended - 1 : ended + 1]
        # p = p0 + (p1 - p0) (t - t0) / (t1 - t0)
        share = (walked_s - start.walked_s) / (end.walked_s - start.walked_s)
        x0, y0 = self.route[start.corner]
        x1, y1 = self.route[end.corner]
        return x0 + share * (x1 - x0), y0 + share * (y1 - y0)

    def _unplace(self) -> None:
        """Take the scans from after the last tap out of the file."""
        last_s = self._passages[-1].walked_s if self._passages else -math.inf

        def count_until_tap(scans: Sequence[Scan]) -> int:
            return bisect_right(scans, last_s, key=lambda scan: self._walked_s(scan.time))

        self._looked_at = min(self._looked_at, count_until_tap(self._scans))
        self._session.keep_first(count_until_tap(self._session.scans))

    def _finish(self) -> None:
        if self._session.scans:
            try:
                self._session.finish()
            except SiteError as error:
                self._trouble = str(error)

    # Scanning

    def _take(self, event: Event) -> None:
        arrived = self._clock()
        with self._lock:
            try:
                if isinstance(event, Trouble):
                    self._trouble = event.reason
                elif isinstance(event, Scan) and not self.is_closed:
                    self._add(event, arrived)
            except (QaknnError, OSError) as error:  # the walker must hear of it, and it may pass
                self._trouble = str(error)
            self._last_event_at = arrived
        self._has_event.set()

    def _add(self, scan: Scan, arrived: float) -> None:
        if not self._session.covers(scan):
            raise SiteError("The site's APs have changed. End this walk, and start another.")
        # A scan arrives when it ends, and belongs to its middle. A median of the times between
        # arrivals is its length, whatever hitches the link has.
        self._gaps_s.append(arrived - self._last_event_at)
        length_s = min(median_low(self._gaps_s), self._gaps_s[-1])
        if self._session.layout.by_name(scan.rssi_dbm):
            self._scans.append(replace(scan, time=arrived - length_s / 2))
            self._place()
            self._trouble = None
        elif not self._scans or arrived - self._scans[-1].time > _DEAF_S:
            self._trouble = NO_AP_HEARD
