"""Taking captures. The terminal and the page both run this."""

import time
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from qaknn.core.errors import LinkError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.names import Floor, name_key
from qaknn.sources.source import Source
from qaknn.store.captures import Capture, CaptureWriter
from qaknn.store.site import Site

_PATIENCE_S = 60.0
_RETRY_S = 0.5
_SCANS_TO_MISS_AN_AP = 5


@dataclass(frozen=True)
class Progress:
    rp: str
    saved: int  # scans on disk, with those of an interrupted capture
    wanted: int
    seconds_left: float | None = None
    silent_aps: tuple[str, ...] = ()
    trouble: str | None = None
    path: Path | None = None
    replaced: Sequence[Path] = ()  # the captures that a redo moved to dropped/


def pending_rps(site: Site, again: bool = False) -> list[str]:
    """The RPs with no finished capture, or for another round those with the fewest."""
    done = Counter(capture.rp for capture in site.captures() if capture.finished)
    rps = site.layout.rps
    fewest = min((done[rp] for rp in rps), default=0) if again else 0
    return [rp for rp in rps if done[rp] == fewest]


def silent_aps(layout: Layout, source: Source) -> list[str]:
    """The APs that a few scans from here do not hear."""
    silent = list(layout.aps)
    for _ in range(3):
        for scan in source.scans(1):
            silent = [ap for ap in silent if ap not in scan.rssi_dbm]
        if not silent:
            break
    return silent


def add_rp(
    site: Site, name: str | None, x: float, y: float, floor: Floor = None, test: bool = False
) -> str:
    with site.locked():
        name = name or free_rp_name(site, "T" if test else "RP")
        if name_key(name) in _names_in_use(site):
            raise SiteError(f"The name {name} is in use. Choose another, or redo that RP.")
        site.edit({"rps": {name: {"x": x, "y": y, "floor": floor, "test": test or None}}})
    return name


def free_rp_name(site: Site, stem: str = "RP") -> str:
    taken = _names_in_use(site)
    return next(name for n in count(1) if name_key(name := f"{stem}{n}") not in taken)


def _names_in_use(site: Site) -> set[str]:
    """Also those of captures whose RP was removed by hand, which a new RP would inherit."""
    return {*site.layout.rp_spellings, *(name_key(capture.rp) for capture in site.captures())}


def drop_captures(site: Site, rp: str) -> list[Path]:
    return site.drop(capture.path for capture in site.captures() if capture.rp == rp)


def capture(
    site: Site,
    source: Source,
    rp: str,
    scans: int | None = None,
    redo: bool = False,
    patience_s: float = _PATIENCE_S,
) -> Generator[Progress, None, None]:
    """Survey one RP, reporting after each scan is on disk. Stopping early loses nothing."""
    layout, rp = site.layout, site.rp_named(rp)
    wanted = scans or layout.locating.scans_per_capture
    earlier = [capture for capture in site.captures() if capture.rp == rp]
    saved = before = 0 if redo else min(_interrupted_scans(earlier), wanted - 1)
    aps = [name for name, ap in layout.aps.items() if ap.bssid] or list(layout.aps)
    writer = CaptureWriter(site.captures_path, rp, source.name, aps)
    heard: Counter[str] = Counter()
    replaced: list[Path] = []
    last_scan, busy_s = time.monotonic(), 0.0
    while saved < wanted:
        attempt = time.monotonic()
        try:
            with closing(source.scans(wanted - saved)) as stream:
                for scan in stream:
                    writer.add(scan)
                    heard.update(scan.rssi_dbm.keys())
                    saved += 1
                    if redo and heard and not replaced:  # not before there is something better
                        replaced = site.drop(capture.path for capture in earlier)
                    busy_s += time.monotonic() - max(attempt, last_scan)
                    last_scan, taken = time.monotonic(), saved - before
                    if saved == wanted:
                        _finish(site, writer, rp, bool(heard))
                    sure = taken >= _SCANS_TO_MISS_AN_AP or saved == wanted
                    silent = tuple(ap for ap in aps if sure and ap not in heard)
                    left_s = busy_s / taken * (wanted - saved)
                    yield Progress(rp, saved, wanted, left_s, silent, None, writer.path, replaced)
        except LinkError as error:
            if time.monotonic() - last_scan > patience_s:
                raise LinkError(f"{error} {saved} scans of {rp} are saved.") from None
            path = writer.path if saved > before else None
            yield Progress(rp, saved, wanted, trouble=str(error), path=path, replaced=replaced)
            time.sleep(_RETRY_S)


def _interrupted_scans(captures: list[Capture]) -> int:
    if any(capture.finished for capture in captures):
        return 0
    return sum(len(capture.scans) for capture in captures)


def _finish(site: Site, writer: CaptureWriter, rp: str, heard_any: bool) -> None:
    if not heard_any:
        site.drop([writer.path])
        raise SiteError(
            f"No AP was heard at {rp}. Check that they have power, and survey it again."
        )
    writer.finish()
