"""Gathering the single readings of receivers into scans, as a WSTA would have made them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from qaknn.core.layout import Layout
from qaknn.core.reading import Reading
from qaknn.core.scan import SILENCE_S, Scan

SCAN_S = 0.5


@dataclass
class _Tag:
    scanned_at: float
    silent_since: dict[str, float] = field(default_factory=dict)  # for each receiver online


class Gatherer:
    """Each reading goes into one scan. It has no clock: the caller says what time it is.

    A scan has asked the receivers that it has readings of, and those that have long been online
    without hearing the tag, while others did. Readings name tags and receivers as the site does.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.offline: set[str] = set()  # receivers, which then are not asked
        self._levels: dict[str, dict[str, list[float]]] = {}  # by tag and receiver
        self._tags: dict[str, _Tag] = {}  # that were heard lately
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
        self._tags = {
            name: tag
            for name, tag in self._tags.items()
            if 0 <= self._due - tag.scanned_at < SILENCE_S
        }
        online = self.layout.receivers.keys() - self.offline
        scans = [self._scan(name, heard, online) for name, heard in self._levels.items()]
        self._levels = {}
        return scans

    def _scan(self, name: str, heard: dict[str, list[float]], online: set[str]) -> Scan:
        time = self._due
        before = self._tags[name].silent_since if name in self._tags else {}
        since = {at: time if at in heard else before.get(at, time) for at in online}
        self._tags[name] = _Tag(time, since)
        silent = (at for at, start in since.items() if time - start >= SILENCE_S)
        means_dbm = {at: sum(dbm) / len(dbm) for at, dbm in heard.items()}
        return Scan(time, means_dbm, name, frozenset([*heard, *silent]))


def gathered(readings: Iterable[Reading], layout: Layout) -> Iterator[Scan]:
    """The scans that `live` would have made of these readings, which are in order of time."""
    gatherer = Gatherer(layout)
    for reading in readings:
        yield from gatherer.scans(reading.time)
        gatherer.add(reading)
    yield from gatherer.scans(math.inf)
