"""Captures that end by themselves: at an RP after so many scans, or in a zone after so long."""

import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from qaknn.core.capture import Column
from qaknn.core.errors import LinkError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.scan import Scan
from qaknn.live.session import CaptureSession, columns_of
from qaknn.sources.poller import RETRY_S, SCANS_PER_CALL
from qaknn.sources.source import Scanner
from qaknn.store.site import Site
from qaknn.tracking.events import Event, Trouble

ZONE_S = 60.0
_PATIENCE_S = 60.0
_SCANS_TO_CHECK_APS = 3
_SCANS_TO_MISS_AN_AP = 5
# A phone may scan twice in a minute, which says too little of a room.
_SLOW_SCAN_S = 10.0
_FEWEST_SLOW_SCANS = 6


class _GaveUp(LinkError):
    """No scan has been saved for too long."""


@dataclass(frozen=True)
class Progress:
    rp: str  # or the zone
    saved: int  # scans on disk, with those of an interrupted capture
    wanted: int  # in a zone an estimate, which equals `saved` only at the end
    seconds_left: float | None = None
    silent_aps: tuple[str, ...] = ()
    trouble: str | None = None
    path: Path | None = None  # where the capture is now


class GuidedCapture:
    """Give it a WSTA's events until it `is_done`, or for as long as you like.

    `begin` opens its session. It ends with `seconds` if it has those, since it takes a while to
    walk about a room however fast the scans are, and else with `scans`.
    """

    session: CaptureSession
    progress: Progress

    def __init__(
        self,
        begin: Callable[[], tuple[CaptureSession, int]],
        scans: int = 1,
        seconds: float | None = None,
        patience_s: float = _PATIENCE_S,
    ) -> None:
        self._begin = begin
        self._scans = scans
        self._seconds = seconds
        self._patience_s = patience_s
        self._saved_at = time.monotonic()
        self._start()

    @classmethod
    def at_rp(
        cls,
        site: Site,
        wsta: str,
        rp: str,
        scans: int | None = None,
        redo: bool = False,
        patience_s: float = _PATIENCE_S,
    ) -> Self:
        def begin() -> tuple[CaptureSession, int]:
            session = CaptureSession.at_rp(site, rp, wsta, redo)
            return session, 0 if redo else _interrupted_scans(site, session)

        return cls(begin, scans or site.layout.locating.scans_per_capture, None, patience_s)

    @classmethod
    def in_zone(
        cls,
        site: Site,
        wsta: str,
        zone: str,
        seconds: float,
        redo: bool = False,
        patience_s: float = _PATIENCE_S,
    ) -> Self:
        if not 0 < seconds < math.inf:
            raise SiteError(f"A capture cannot last {seconds:g} seconds. Give a time such as 60.")
        return cls(
            lambda: (CaptureSession.in_zone(site, zone, wsta, redo), 0), 1, seconds, patience_s
        )

    @property
    def is_done(self) -> bool:
        return self.progress.saved == self.progress.wanted

    @property
    def scans_to_ask(self) -> int:
        return SCANS_PER_CALL if self._seconds else self.progress.wanted - self.progress.saved

    def take(self, event: Event) -> bool:
        """Says whether there is new `progress`."""
        session = self.session
        if isinstance(event, Trouble):
            self._clock = time.monotonic()  # a wait says nothing of how long the rest will take
            self._give_up_if_late(event.reason)
            self.progress = replace(self.progress, seconds_left=None, trouble=event.reason)
            return True
        if _radios(columns_of(session.layout, session.wsta)) != _radios(session.columns):
            self._start()  # all scans of one capture have listened for the same radios
        elif isinstance(event, Scan) and session.covers(event):
            self._add(event)
            return True
        self._give_up_if_late(f"{session.wsta} does not listen for the site's APs.")
        return False

    def _start(self) -> None:
        self.session, earlier = self._begin()
        saved = min(earlier, self._scans - 1)
        self.progress = Progress(self.session.truth.name, saved, self._scans, self._seconds)
        self._readings = Counter[str]()  # by receiver
        self._rounds = 0
        self._busy_s = 0.0
        self._clock = time.monotonic()

    def _add(self, scan: Scan) -> None:
        session = self.session
        session.add([scan])
        self._saved_at = time.monotonic()
        self._busy_s += self._saved_at - self._clock
        self._clock = self._saved_at
        if not self._begins_a_round(scan):
            return
        self._rounds += 1
        saved = self.progress.saved + 1
        scan_s = max(self._busy_s / self._rounds, 1e-3)
        wanted = self._scans
        seconds_left = (wanted - saved) * scan_s
        if self._seconds:
            least_s = (_FEWEST_SLOW_SCANS - saved) * scan_s if scan_s > _SLOW_SCAN_S else 0.0
            seconds_left = max(self._seconds - self._busy_s, least_s, 0.0)
            wanted = saved + math.ceil(seconds_left / scan_s - 1e-9)
        if saved == wanted:
            session.finish()
        is_sure = self._rounds >= _SCANS_TO_MISS_AN_AP or saved == wanted
        silent = tuple(session.silent_aps) if is_sure else ()
        name = session.truth.name
        self.progress = Progress(name, saved, wanted, seconds_left, silent, None, session.path)

    def _begins_a_round(self, scan: Scan) -> bool:
        """Slow receivers report in turn. At an RP, a round of those counts as one scan."""
        if self._seconds or self.session.wsta not in self.session.layout.tags:
            return True
        self._readings.update(scan.rssi_dbm.keys())
        return max(self._readings.values(), default=0) > self._rounds

    def _give_up_if_late(self, reason: str) -> None:
        """By then the user may have walked away."""
        if time.monotonic() - self._saved_at > self._patience_s:
            progress = self.progress
            raise _GaveUp(f"{reason} {progress.saved} scans of {progress.rp} are saved.")


def _interrupted_scans(site: Site, session: CaptureSession) -> int:
    """Those that this capture of an RP completes."""
    earlier = site.snapshot().captures_of(session.truth)
    if any(capture.state != "partial" for capture in earlier):
        return 0
    needed = {column.ap_id for column in session.columns}
    return sum(len(c) for c in earlier if needed <= {column.ap_id for column in c.columns})


def _radios(columns: Sequence[Column]) -> set[tuple[str, str | None]]:
    return {(column.ap_id, column.bssid) for column in columns}


def capture(
    site: Site,
    source: Scanner,
    rp: str,
    scans: int | None = None,
    redo: bool = False,
    patience_s: float = _PATIENCE_S,
) -> Generator[Progress, None, None]:
    """Survey one RP, reporting after each scan is on disk. Stopping early loses nothing."""
    yield from _steps(GuidedCapture.at_rp(site, source.name, rp, scans, redo, patience_s), source)


def capture_zone(
    site: Site,
    source: Scanner,
    zone: str,
    seconds: float = ZONE_S,
    redo: bool = False,
    patience_s: float = _PATIENCE_S,
) -> Generator[Progress, None, None]:
    """The same while the WSTA is carried about a zone. Waits for a lost link do not count."""
    guided = GuidedCapture.in_zone(site, source.name, zone, seconds, redo, patience_s)
    yield from _steps(guided, source)


def _steps(guided: GuidedCapture, source: Scanner) -> Iterator[Progress]:
    while not guided.is_done:
        try:
            with closing(source.scans(guided.scans_to_ask)) as scans:
                for scan in scans:
                    if guided.take(scan):
                        yield guided.progress
                    if guided.is_done:
                        break
        except _GaveUp:
            raise
        except LinkError as error:
            guided.take(Trouble(source.name, str(error)))
            yield guided.progress
            time.sleep(RETRY_S)


def save_correction(site: Site, zone: str, wsta: str, scans: Sequence[Scan]) -> Path:
    """Keep scans that were just taken as a capture in that zone. It is one step to undo.

    They are too few to replace a capture that is to be redone, so that one stays.
    """
    with site.locked():
        session = CaptureSession.in_zone(site, zone, wsta, redo=None)
        usable = list(filter(session.covers, scans))
        if not any(site.layout.by_name(scan.rssi_dbm) for scan in usable):
            raise SiteError(f"{wsta} has had no signal lately. Wait for a fix, and try again.")
        session.add(usable)
        return session.finish()


def silent_aps(layout: Layout, source: Scanner) -> list[str]:
    """The APs that a few scans from here do not hear."""
    silent = layout.aps_of(source.name)
    with closing(source.scans(_SCANS_TO_CHECK_APS)) as scans:
        for scan in scans:
            heard = layout.by_name(scan.rssi_dbm)
            silent = [ap for ap in silent if ap not in heard]
            if not silent:
                break
    return silent
