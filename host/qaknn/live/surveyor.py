"""Taking captures. The terminal and the page both run this."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

from qaknn.core.capture import Capture
from qaknn.core.errors import LinkError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.routes import helpful_order
from qaknn.core.scan import Scan, Scans
from qaknn.live.takes import Progress, RpTake, Take, ZoneTake, as_captured
from qaknn.sources.source import Scanner
from qaknn.store.capture_writer import CaptureSteps
from qaknn.store.captures import path_in_state
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from qaknn.store.undo import UndoLog

PAPER_SCANS = 220
ZONE_S = 60.0
RETRY_S = 0.5
_PATIENCE_S = 60.0
_SCANS_TO_CHECK_APS = 3
_LONG_WAIT_S = 5.0


def pending_rps(site: Site, again: bool = False) -> list[str]:
    """The RPs that need a capture, or for another round those that have the fewest.

    They come in the order that helps most.
    """
    snapshot = site.snapshot()
    return helpful_order(snapshot, snapshot.pending_rps(again))


def pending_zones(site: Site, again: bool = False) -> list[str]:
    """The same for zones that are surveyed by name, as those with no outline and no RP must be."""
    snapshot = site.snapshot()
    placed = snapshot.layout.placed_zones()
    rounds = {
        zone: 0
        if any(each.awaits_replacement for each in captures)
        else sum(each.state == "finished" for each in captures)
        for zone, captures in snapshot.captures_by_zone.items()
        if captures or zone not in placed
    }
    fewest = min(rounds.values(), default=0) if again else 0
    return [zone for zone, done in rounds.items() if done == fewest]


def scans_to_reach(site: Site, total: int) -> dict[str, int]:
    """For each RP with fewer than `total` scans, the `scans` with which `capture` gets it there."""
    snapshot = site.snapshot()
    pending = set(snapshot.pending_rps())
    held = {
        rp: 0 if rp in pending else sum(map(len, captures))
        for rp, captures in snapshot.captures_by_rp.items()
    }
    short = [rp for rp, count in held.items() if count < total]
    return {rp: total - held[rp] for rp in helpful_order(snapshot, short)}


def mark_for_redo(site: Site, path: Path) -> None:
    """The next capture at the same RP, or in the same zone, replaces this one and no other."""
    with site.locked():
        for each in site.captures():
            if each.path == path and each.state == "finished":
                moves = [(path, path_in_state(path, "to-redo"))]
                UndoLog(site).record(f"redoing {each.truth.name}", moves=moves)


def silent_aps(layout: Layout, source: Scanner) -> list[str]:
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
    source: Scanner,
    rp: str,
    scans: int | None = None,
    redo: bool = False,
    patience_s: float = _PATIENCE_S,
) -> Generator[Progress, None, None]:
    """Survey one RP, reporting after each scan is on disk. Stopping early loses nothing."""
    rp = site.rp_named(rp)
    wanted = scans or site.layout.locating.scans_per_capture
    yield from _taking(lambda: RpTake(site, source.name, rp, wanted, redo), source, patience_s)


def capture_zone(
    site: Site,
    source: Scanner,
    zone: str,
    seconds: float = ZONE_S,
    redo: bool = False,
    patience_s: float = _PATIENCE_S,
) -> Generator[Progress, None, None]:
    """The same while the WSTA is carried about a zone. Waits for a lost link do not count."""
    if not 0 < seconds < math.inf:
        raise SiteError(f"A capture cannot last {seconds:g} seconds. Give a time such as 60.")
    yield from _taking(lambda: ZoneTake(site, source.name, zone, seconds, redo), source, patience_s)


def save_correction(site: Site, zone: str, wsta: str, scans: Sequence[Scan]) -> Path:
    """Keep scans that were just taken as a capture in that zone. It is one step to undo.

    They are too few to replace a capture that is to be redone, so that one stays.
    """
    editor = Editor(site)
    with site.locked():
        writer = CaptureSteps(editor.site).begin_zone_capture(zone, wsta)
        layout = site.layout
        usable = [named for scan in scans if (named := as_captured(scan, layout, writer))]
        if not any(scan.rssi_dbm for scan in usable):
            raise SiteError(f"{wsta} has not heard an AP lately. Wait for a fix, and try again.")
        table = Scans.of(usable, [column.name for column in writer.columns])
        taken = Capture(writer.truth, wsta, writer.columns, table.rssi_dbm, table.times)
        return editor.add_captures(f"capturing {writer.truth.name}", {}, [taken])[0]


def _taking(
    begin: Callable[[], Take], source: Scanner, patience_s: float
) -> Generator[Progress, None, None]:
    take = begin()
    last_saved = time.monotonic()
    try:
        while take.is_open:
            try:
                take.start_clock()
                with closing(source.scans(take.scans_to_ask())) as stream:
                    for scan in stream:
                        # The user may have asked to stop meanwhile, and walked away.
                        if time.monotonic() - last_saved > _LONG_WAIT_S:
                            yield Progress(take.name, take.saved, take.wanted, path=take.path)
                        if take.aps_have_changed():
                            take.interrupt()
                            take = begin()
                            break
                        if take.add(scan):
                            last_saved = time.monotonic()
                            yield take.progress()
                        if take.has_ended_early():
                            break
                if take.is_open and time.monotonic() - last_saved > patience_s:
                    raise LinkError(f"{source.name} does not listen for the site's APs.")
            except LinkError as error:
                if time.monotonic() - last_saved > patience_s:
                    saved = f"{take.saved} scans of {take.name} are saved."
                    raise LinkError(f"{error} {saved}") from None
                yield Progress(take.name, take.saved, take.wanted, None, (), str(error), take.path)
                time.sleep(RETRY_S)
    finally:
        take.interrupt()
