"""Scans that were read rightly, and that look like a mistake of the recording."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from qaknn.core.names import listing
from qaknn.exchange.scan_file import ScanFile
from qaknn.exchange.visits import Visit

log = logging.getLogger(__name__)

_BEYOND_CHANCE = 24  # readings that are alike


def note_lone_readings(file: ScanFile) -> None:
    if len(file.scans) > 1 and (np.isfinite(file.scans.rssi_dbm).sum(axis=1) <= 1).all():
        log.warning(
            "%s: each scan hears one AP only, which locates poorly. If each AP has a file of its "
            "own, undo this import, join the files end to end with the columns ap and rssi, and "
            "import them as one.",
            file.table.path.name,
        )


def note_cached_scans(file: ScanFile, visits: Sequence[Visit]) -> None:
    """A phone or laptop that may not scan yet returns its last scan, wherever it is by then."""
    places_by_scan: dict[bytes, Counter[str]] = {}
    for visit in visits:
        scans = Counter(row.tobytes() for row in file.scans.rssi_dbm[visit.rows])
        scan, count = scans.most_common(1)[0]
        if 2 * count > len(visit.rows):
            places_by_scan.setdefault(scan, Counter())[visit.label] += count
    alike = []
    for scan, places in places_by_scan.items():
        heard = len(places) > 1 and np.isfinite(np.frombuffer(scan, np.float32)).sum()
        if heard > 1 and heard * places.total() >= _BEYOND_CHANCE:
            alike.append(listing(places))
    if alike:
        log.warning(
            "%s: these places read exactly alike and hardly vary: %s. The scanner was probably "
            "returning a cached scan, so survey them again.",
            file.table.path.name,
            "; ".join(alike[:3]) + (f"; and {len(alike) - 3} more sets" if alike[3:] else ""),
        )
