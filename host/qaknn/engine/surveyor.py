"""Taking captures. The terminal and the page both run this."""

import time
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from qaknn.core.errors import LinkError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.scan import Scan
from qaknn.sources.source import Source
from qaknn.store.edits import Editor
from qaknn.store.site import Site

_PATIENCE_S = 60.0
_RETRY_S = 0.5
_SCANS_TO_MISS_AN_AP = 5
_SCANS_TO_CHECK_APS = 3


@dataclass(frozen=True)
class Progress:
    rp: str
    saved: int  # scans on disk, with those of an interrupted capture
    wanted: int
    seconds_left: float | None = None
    silent_aps: tuple[str, ...] = ()
    trouble: str | None = None
    path: Path | None = None  # where the capture is now


def pending_rps(site: Site, again: bool = False) -> list[str]:
    """The RPs that need a capture, or for another round those that have the fewest."""
    return site.contents().pending_rps(again)


def silent_aps(layout: Layout, source: Source) -> list[str]:
    """The APs that a few scans from here do not hear."""
    silent = list(layout.aps)
    with closing(source.scans(_SCANS_TO_CHECK_APS)) as scans:
        for scan in scans:
            heard = layout.by_name(scan.rssi_dbm)
            silent = [ap for ap in silent if ap not in heard]
            if not silent:
                break
    return silent


def capture(
    site: Site,
    source: Source,
    rp: str,
    scans: int | None = None,
    redo: bool = False,
    patience_s: float = _PATIENCE_S,
) -> Generator[Progress, None, None]:
    """Survey one RP, reporting after each scan is on disk. Stopping early loses nothing."""
    rp = site.rp_named(rp)
    wanted = scans or site.layout.locating.scans_per_capture
    take = _Take(site, source.name, rp, wanted, redo)
    last_saved = time.monotonic()
    try:
        while take.saved < wanted:
            try:
                take.start_clock()
                with closing(source.scans(wanted - take.saved)) as stream:
                    for scan in stream:
                        if take.aps_have_changed():
                            take.interrupt()
                            take = _Take(site, source.name, rp, wanted, redo)
                            break
                        if take.add(scan):
                            last_saved = time.monotonic()
                            yield take.progress()
                if take.saved < wanted and time.monotonic() - last_saved > patience_s:
                    raise LinkError(f"{source.name} does not listen for the site's APs.")
            except LinkError as error:
                if time.monotonic() - last_saved > patience_s:
                    raise LinkError(f"{error} {take.saved} scans of {rp} are saved.") from None
                yield Progress(rp, take.saved, wanted, trouble=str(error), path=take.path)
                time.sleep(_RETRY_S)
    finally:
        take.interrupt()


class _Take:
    """One file of a capture. All of its scans have listened for the same radios."""

    def __init__(self, site: Site, wsta: str, rp: str, wanted: int, redo: bool) -> None:
        self.path: Path | None = None
        self._site = site
        self._rp = rp
        self._wanted = wanted
        self._redo = redo
        self._editor = Editor(site)
        with site.locked():
            self._writer = self._editor.begin_capture(rp, wsta, redo)
            self._layout = site.layout
            self.saved = min(self._interrupted_scans(), wanted - 1)
        self._radios = _radios(self._layout)
        self._column_names = {column.ap_id: column.name for column in self._writer.columns}
        self._bssids = {column.bssid for column in self._writer.columns if column.bssid}
        self._heard: set[str] = set()
        self._is_open = True
        self._busy_s = 0.0
        self._clock = time.monotonic()

    def _interrupted_scans(self) -> int:
        """Those that this capture completes. A replacement starts from nothing."""
        earlier = self._site.contents().captures_by_rp[self._rp]
        if self._redo or any(capture.state != "partial" for capture in earlier):
            return 0
        needed = {column.ap_id for column in self._writer.columns}
        return sum(len(c) for c in earlier if needed <= {column.ap_id for column in c.columns})

    def start_clock(self) -> None:
        """A wait for a lost board says nothing about how long the rest will take."""
        self._clock = time.monotonic()

    def aps_have_changed(self) -> bool:
        with suppress(SiteError, OSError):  # a typo in site.toml changes nothing yet
            self._layout = self._site.layout
        return _radios(self._layout) != self._radios

    def add(self, scan: Scan) -> bool:
        """Says whether it was saved, which it is not if it left out one of the radios."""
        if scan.listened is not None and not self._bssids <= scan.listened:
            return False
        levels = {
            name: level
            for ap, level in self._layout.by_name(scan.rssi_dbm).items()
            if (name := self._column_names.get(self._layout.columns[ap].ap_id))
        }
        self._writer.add(replace(scan, rssi_dbm=levels))
        self.path = self._writer.path
        self.saved += 1
        self._heard.update(levels)
        self._busy_s += time.monotonic() - self._clock
        self.start_clock()
        if self.saved == self._wanted:
            self._finish()
        return True

    def progress(self) -> Progress:
        taken = len(self._writer.scans)
        is_sure = taken >= _SCANS_TO_MISS_AN_AP or self.saved == self._wanted
        silent = [ap for ap in self._column_names.values() if ap not in self._heard]
        return Progress(
            rp=self._rp,
            saved=self.saved,
            wanted=self._wanted,
            seconds_left=self._busy_s / taken * (self._wanted - self.saved),
            silent_aps=tuple(silent) if is_sure else (),
            path=self.path,
        )

    def _finish(self) -> None:
        if not self._heard:
            self._writer.path.unlink()  # it holds no reading
            raise SiteError(
                f"No AP was heard at {self._rp}. Check that they have power, and survey it again."
            )
        self.path = self._editor.finish_capture(self._writer, self._redo)
        self._is_open = False

    def interrupt(self) -> None:
        if self._is_open:
            self._is_open = False
            self._editor.interrupt_capture(self._writer)


def _radios(layout: Layout) -> set[tuple[str, str | None]]:
    """What a capture's columns stand for. An AP's name is no part of that."""
    return {(column.ap_id, column.bssid) for column in layout.columns.values()}
