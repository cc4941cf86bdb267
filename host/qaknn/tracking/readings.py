"""Gathering the single readings of receivers into scans, as a WSTA would have made them."""

import math
from collections.abc import Iterable, Iterator

from qaknn.core.layout import Layout
from qaknn.core.reading import Reading
from qaknn.core.scan import Scan

SCAN_S = 0.5


class Gatherer:
    """Each reading goes into one scan. It has no clock: the caller says what time it is.

    Readings name their tag and their receiver as the site does.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.offline: set[str] = set()  # receivers, which then are not asked
        self._levels: dict[str, dict[str, list[float]]] = {}  # by tag and receiver
        self._due = math.inf

    def add(self, reading: Reading) -> None:
        if not self._levels:
            self._due = (reading.time // SCAN_S + 1) * SCAN_S
        heard = self._levels.setdefault(reading.tag, {})
        heard.setdefault(reading.receiver, []).append(reading.rssi_dbm)

    def scans(self, now: float) -> list[Scan]:
        """Those that are whole by now. None is timed before a reading that it holds."""
        if not self._levels or self._due - SCAN_S <= now < self._due:  # or the clock was set back
            return []
        listened = frozenset(self.layout.receivers) - self.offline
        scans = [
            Scan(self._due, {at: sum(dbm) / len(dbm) for at, dbm in heard.items()}, tag, listened)
            for tag, heard in self._levels.items()
        ]
        self._levels = {}
        return scans


def gathered(readings: Iterable[Reading], layout: Layout) -> Iterator[Scan]:
    """The scans that `live` would have made of these readings, which are in order of time."""
    gatherer = Gatherer(layout)
    for reading in readings:
        yield from gatherer.scans(reading.time)
        gatherer.add(reading)
    yield from gatherer.scans(math.inf)
