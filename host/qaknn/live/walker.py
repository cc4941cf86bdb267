"""A survey on the move: scans are placed between a route's corners by their time."""

import math
import threading
import time
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from statistics import median_low
from typing import NamedTuple, Self

from qaknn.core.errors import LinkError, QaknnError, SiteError
from qaknn.core.names import Floor
from qaknn.core.routes import Spot, checked_route, walked_floor
from qaknn.core.scan import Scan
from qaknn.live.surveyor import RETRY_S
from qaknn.live.takes import SCANS_AT_ONCE, as_captured
from qaknn.sources.source import Scanner
from qaknn.store.capture_writer import CaptureSteps
from qaknn.store.site import Site

_LAST_SCAN_S = 3.0  # how long the end of a walk waits for the scan under way
_SCANS_TIMED = 5


@dataclass(frozen=True)
class WalkProgress:
    next_corner: int  # its index, which is past the last once the walk is done
    corners: int
    saved: int  # scans that are placed, and on disk
    trouble: str | None
    done: bool  # every corner is reached, or the walk is closed
    moving: bool  # on a leg. If not, the next tap only starts one.
    paused: bool
    scanning: bool  # the WSTA has answered, so it is worth setting off


class _Tap(NamedTuple):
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
        source: Scanner,
        route: Sequence[Sequence[float]],
        floor: Floor = None,
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._editor = CaptureSteps(site)
        with site.locked():
            self.route = checked_route(site.layout, route)
            self.floor = walked_floor(site.layout, floor)
            self._writer = self._editor.begin_walk(self.floor, source.name)
            self._layout = site.layout
        self.name = self._writer.truth.name
        self._source = source
        self._clock = clock
        self._scans: list[Scan] = []  # placed or not, each with the time of its middle
        self._looked_at = 0  # how many of them are placed, or known to lie on no leg
        self._spots: list[Spot] = []  # of those that are saved
        self._gaps_s: deque[float] = deque(maxlen=_SCANS_TIMED)  # between the latest arrivals
        self._taps: list[_Tap] = []
        self._pauses: list[tuple[float, float]] = []  # the last may end at infinity
        self._next_corner = 0
        self._moving = False
        self._trouble: str | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_scanning, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def progress(self) -> WalkProgress:
        with self._lock:
            return WalkProgress(
                next_corner=self._next_corner,
                corners=len(self.route),
                saved=len(self._spots),
                trouble=self._trouble,
                done=self._closed or self._next_corner == len(self.route),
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
            self._taps.append(_Tap(self._next_corner, walked_s, self._moving))
            self._follow_last_tap()
            self._place()

    def back(self) -> None:
        """Take back the last tap, so that its leg goes on, or else an `again` or a `skip`."""
        with self._changing():
            state = self._next_corner, self._moving
            self._follow_last_tap()
            if self._taps and state == (self._next_corner, self._moving):
                tap = self._taps.pop()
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
        self._stopping.set()
        try:
            if self._thread.is_alive():
                self._thread.join(_LAST_SCAN_S)
        finally:
            with self._lock:
                if not self._closed:
                    self._closed = True
                    self._finish()

    def _follow_last_tap(self) -> None:
        self._next_corner = self._taps[-1].corner + 1 if self._taps else 0
        self._moving = 0 < self._next_corner < len(self.route)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Whatever the walker says ends a pause."""
        with self._lock:
            if self._closed:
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
        while self._taps and self._looked_at < len(self._scans):
            scan = self._scans[self._looked_at]
            if self._walked_s(scan.time) > self._taps[-1].walked_s:
                return
            if spot := self._spot_at(scan.time):
                self._writer.add(scan, spot)
                self._spots.append(spot)
            self._looked_at += 1

    def _spot_at(self, moment: float) -> Spot | None:
        if any(start < moment < end for start, end in self._pauses):
            return None
        walked_s = self._walked_s(moment)
        ended = bisect_left(self._taps, walked_s, key=lambda tap: tap.walked_s)
        if ended == len(self._taps) or not self._taps[ended].ends_leg:
            return None
        start, end = self._taps[ended - 1 : ended + 1]
        # p = p0 + (p1 - p0) (t - t0) / (t1 - t0)
        share = (walked_s - start.walked_s) / (end.walked_s - start.walked_s)
        x0, y0 = self.route[start.corner]
        x1, y1 = self.route[end.corner]
        return x0 + share * (x1 - x0), y0 + share * (y1 - y0)

    def _unplace(self) -> None:
        """Take the scans from after the last tap out of the file."""
        last_s = self._taps[-1].walked_s if self._taps else -math.inf

        def count_until_tap(scans: Sequence[Scan]) -> int:
            return bisect_right(scans, last_s, key=lambda scan: self._walked_s(scan.time))

        self._looked_at = min(self._looked_at, count_until_tap(self._scans))
        writer = self._writer
        kept = count_until_tap(writer.scans)
        del self._spots[kept:]
        del writer.scans[kept:]
        if kept:
            writer.add(writer.scans.pop(), self._spots[-1])  # so that it forgets later spots
            writer.seal()
        else:
            writer.path.unlink(missing_ok=True)

    def _finish(self) -> None:
        if any(scan.rssi_dbm for scan in self._writer.scans):
            self._editor.finish_capture(self._writer)
        elif self._spots:
            self._writer.path.unlink()  # it holds no reading
            self._spots.clear()
            self._trouble = "No AP was heard. Check that they have power, and walk again."

    # Scanning

    def _keep_scanning(self) -> None:
        while not self._stopping.is_set():
            try:
                self._scan()
            except Exception as error:  # the walker must hear of it, and it may pass
                self._trouble = str(error) if isinstance(error, QaknnError) else repr(error)
                self._stopping.wait(RETRY_S)

    def _scan(self) -> None:
        # A scan arrives when it ends, and belongs to its middle. A median of the times between
        # arrivals is its length, whatever hitches the link has.
        before = self._clock()
        with closing(self._source.scans(SCANS_AT_ONCE)) as scans:
            for scan in scans:
                arrived = self._clock()
                self._gaps_s.append(arrived - before)
                before = arrived
                length_s = min(median_low(self._gaps_s), self._gaps_s[-1])
                self._add(replace(scan, time=arrived - length_s / 2))
                if self._stopping.is_set():
                    return

    def _add(self, scan: Scan) -> None:
        named = as_captured(scan, self._layout, self._writer)
        if named is None:
            raise LinkError("The site's APs have changed. End this walk, and start another.")
        with self._lock:
            if not self._closed:
                self._scans.append(named)
                self._place()
                self._trouble = None
