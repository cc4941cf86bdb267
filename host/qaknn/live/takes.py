"""One file of a capture, from its first scan until it has enough."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout
from qaknn.core.scan import Scan
from qaknn.store.capture_writer import CaptureSteps, CaptureWriter
from qaknn.store.site import Site

SCANS_AT_ONCE = 1000  # asked for where the clock, and not a count, ends a capture
_SCANS_TO_MISS_AN_AP = 5
# A phone may scan twice in a minute, which says too little of a room.
_SLOW_SCAN_S = 10.0
_FEWEST_SLOW_SCANS = 6


@dataclass(frozen=True)
class Progress:
    rp: str  # or the zone
    saved: int  # scans on disk, with those of an interrupted capture
    wanted: int  # in a zone an estimate, which equals `saved` only at the end
    seconds_left: float | None = None
    silent_aps: tuple[str, ...] = ()
    trouble: str | None = None
    path: Path | None = None  # where the capture is now


def as_captured(scan: Scan, layout: Layout, writer: CaptureWriter) -> Scan | None:
    """Keyed by the names of the capture's columns. None if it left out one of their radios."""
    bssids = {column.bssid for column in writer.columns if column.bssid}
    if scan.listened is not None and not bssids <= scan.listened:
        return None
    names = {column.ap_id: column.name for column in writer.columns}
    levels = {
        name: level
        for ap, level in layout.by_name(scan.rssi_dbm).items()
        if (name := names.get(layout.columns[ap].ap_id))
    }
    return replace(scan, rssi_dbm=levels)


class Take:
    """All of its scans have listened for the same radios."""

    def __init__(self, site: Site, writer: CaptureWriter, wanted: int, redo: bool) -> None:
        self.name = writer.truth.name
        self.path: Path | None = None
        self.saved = 0
        self.wanted = wanted
        self.is_open = True
        self._site = site
        self._writer = writer
        self._redo = redo
        self._layout = site.layout
        self._radios = _radios(self._layout)
        self._heard: set[str] = set()
        self._busy_s = 0.0
        self._clock = time.monotonic()

    def scans_to_ask(self) -> int:
        return self.wanted - self.saved

    def has_ended_early(self) -> bool:
        """Before all the scans that were asked for have come."""
        return False

    def _seconds_left(self) -> float:
        return self._busy_s / len(self._writer.scans) * (self.wanted - self.saved)

    def _revise_wanted(self) -> None:
        """After each scan."""

    def start_clock(self) -> None:
        """A wait for a lost board says nothing about how long the rest will take."""
        self._clock = time.monotonic()

    def aps_have_changed(self) -> bool:
        with suppress(SiteError, OSError):  # a typo in site.toml changes nothing yet
            self._layout = self._site.layout
        return _radios(self._layout) != self._radios

    def add(self, scan: Scan) -> bool:
        """Says whether it was saved, which it is not if it left out one of the radios."""
        named = as_captured(scan, self._layout, self._writer)
        if named is None:
            return False
        self._writer.add(named)
        self.path = self._writer.path
        self.saved += 1
        self._heard.update(named.rssi_dbm)
        self._busy_s += time.monotonic() - self._clock
        self.start_clock()
        self._revise_wanted()
        if self.saved == self.wanted:
            self._finish()
        return True

    def progress(self) -> Progress:
        is_sure = len(self._writer.scans) >= _SCANS_TO_MISS_AN_AP or not self.is_open
        silent = [column.name for column in self._writer.columns if column.name not in self._heard]
        return Progress(
            rp=self.name,
            saved=self.saved,
            wanted=self.wanted,
            seconds_left=self._seconds_left(),
            silent_aps=tuple(silent) if is_sure else (),
            path=self.path,
        )

    def _finish(self) -> None:
        if not self._heard:
            self._writer.path.unlink()  # it holds no reading
            raise SiteError(
                f"No AP was heard at {self.name}. Check that they have power, and survey it again."
            )
        self.path = CaptureSteps(self._site).finish_capture(self._writer, self._redo)
        self.is_open = False

    def interrupt(self) -> None:
        if self.is_open:
            self.is_open = False
            CaptureSteps(self._site).interrupt_capture(self._writer)


class RpTake(Take):
    """Ends with a count of scans."""

    def __init__(self, site: Site, wsta: str, rp: str, wanted: int, redo: bool) -> None:
        with site.locked():
            super().__init__(site, CaptureSteps(site).begin_capture(rp, wsta, redo), wanted, redo)
            self.saved = min(self._interrupted_scans(), wanted - 1)

    def _interrupted_scans(self) -> int:
        """Those that this capture completes. A replacement starts from nothing."""
        earlier = self._site.snapshot().captures_by_rp[self.name]
        if self._redo or any(capture.state != "partial" for capture in earlier):
            return 0
        needed = {column.ap_id for column in self._writer.columns}
        return sum(len(c) for c in earlier if needed <= {column.ap_id for column in c.columns})


class ZoneTake(Take):
    """Ends with the clock, since it takes a while to walk about a room, however fast the scans."""

    def __init__(self, site: Site, wsta: str, zone: str, seconds: float, redo: bool) -> None:
        with site.locked():
            super().__init__(site, CaptureSteps(site).begin_zone_capture(zone, wsta, redo), 1, redo)
        self._seconds = seconds

    def scans_to_ask(self) -> int:
        return SCANS_AT_ONCE

    def has_ended_early(self) -> bool:
        return not self.is_open

    def _seconds_left(self) -> float:
        scan_s = self._busy_s / self.saved
        least_s = (_FEWEST_SLOW_SCANS - self.saved) * scan_s if scan_s > _SLOW_SCAN_S else 0.0
        return max(self._seconds - self._busy_s, least_s, 0.0)

    def _revise_wanted(self) -> None:
        scan_s = max(self._busy_s / self.saved, 1e-3)
        self.wanted = self.saved + math.ceil(self._seconds_left() / scan_s - 1e-9)


def _radios(layout: Layout) -> set[tuple[str, str | None]]:
    """What a capture's columns stand for. An AP's name is no part of that."""
    return {(column.ap_id, column.bssid) for column in layout.columns.values()}
