"""A WSTA as a source of scans, over any link."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from statistics import fmean
from typing import Any

from qaknn.core.errors import LinkError, SiteError
from qaknn.core.names import bssid
from qaknn.core.scan import PLAIN_SCAN_S, Scan, is_reading
from qaknn.sources.source import HeardNetwork, WifiScanner, seconds_since
from qaknn.sources.wsta.link import (
    TIMEOUT_S,
    FailedScanError,
    Link,
    Reply,
    ask_once,
    checked,
    garbled,
)
from qaknn.store.site import Site

log = logging.getLogger(__name__)

# Scans are asked for in batches, so the radio never waits for the link. A batch is kept short
# because the board serves nobody else meanwhile.
_BATCH_S = 2.0
_MAX_BATCH = 50
# A reply is late if it comes after this many times its usual time, and this much more.
_LATE_FACTOR = 1.5
_LATE_SLACK_S = 1.0
_PLAIN_CHANNELS = 14  # that a plain scan visits in turn, from 1
_MAX_APS_NAMED = 32  # more do not fit in a request
_HEALTH = {"boot": str, "heap_free": int, "joined": bool, "drops": int, "listen_ms": int}


class Board(WifiScanner):
    def __init__(self, name: str, link: Link, site: Site) -> None:
        self.name = name
        self.link = link
        self.listen_ms: int | None = None  # 0 for plain scans
        self.scan_s: float | None = None  # as last measured
        self._site = site
        self._layout = site.layout  # the last that was valid
        self._unmeasured_scan_s = PLAIN_SCAN_S
        self._took_s = 0.0  # the last scan,
        self._waited_s = 0.0  # and how long its reply then was on the way
        self._boot = ""
        self._seq = 0
        self._last_scan_failed = False

    @property
    def address(self) -> str:
        return self.link.address

    def close(self) -> None:
        self.link.close()

    def pace(self) -> str:
        if self.listen_ms is None:
            return "no scans yet"
        mode = f"fast scans ({self.listen_ms} ms)" if self.listen_ms else "plain scans"
        return f"{mode}, {1 / self.scan_s:.1f} a second" if self.scan_s else mode

    def scans(self, count: int) -> Generator[Scan, None, None]:
        """Keyed by BSSID. Each batch asks for the APs that the site has at that moment."""
        while count > 0:
            with suppress(SiteError, OSError):
                self._layout = self._site.layout
            bssids = self._layout.bssids
            if not bssids:
                raise SiteError(
                    "No AP of the site has a BSSID yet. Flash the APs with `qaknn flash SITE`, "
                    "or use the building's own with `qaknn adopt SITE`."
                )
            listened = frozenset(bssids)
            are_named = len(bssids) <= _MAX_APS_NAMED
            which = "aps=" + "".join(bssids).replace(":", "") if are_named else "all=1"
            channels = self._layout.channels()
            where = _channels(channels) if channels else "listen_ms=0"
            for reply in self._batch(count, f"{where}&{which}"):
                if are_named:
                    levels = self._levels(reply, bssids)
                else:
                    networks = self._networks(reply).items()
                    levels = {at: network.rssi_dbm for at, network in networks if at in listened}
                count -= 1
                yield Scan(
                    round(time.time(), 3), levels, self.name, listened, self._delay_s(channels)
                )

    def networks(
        self, count: int, listen_ms: int = 0, channels: Sequence[int] = ()
    ) -> list[dict[str, HeardNetwork]]:
        """Everything in range, by BSSID. Plain scans, unless this is a trial of fast ones."""
        options = f"all=1&listen_ms={listen_ms}&{_channels(channels)}"
        self.scan_s = None
        found: list[dict[str, HeardNetwork]] = []
        while len(found) < count:
            found += map(self._networks, self._batch(count - len(found), options))
        self.scan_s = None
        return found

    def health(self) -> Reply:
        return ask_once(self.link, "GET", "/health", _HEALTH)

    def keep_fast_scans(self, listen_ms: int, channels: Sequence[int] = ()) -> None:
        target = f"/fast-scans?listen_ms={listen_ms}&{_channels(channels)}"
        ask_once(self.link, "POST", target, _HEALTH)

    def _delay_s(self, channels: Sequence[int]) -> float:
        """Since the last scan was on these channels. Those of a fast scan fill it."""
        visited = [channel for channel in channels if channel <= _PLAIN_CHANNELS]
        share_before = 0.5
        if visited and not self.listen_ms:
            share_before = (fmean(visited) - 0.5) / _PLAIN_CHANNELS
        return round((1 - share_before) * self._took_s + self._waited_s, 3)

    def _batch(self, most: int, options: str) -> Iterator[Reply]:
        """One failed scan is let pass: garbage can fill a small heap until its request ends."""
        try:
            for reply in self._new_replies(most, options):
                self._last_scan_failed = False
                yield reply
        except FailedScanError:
            if self._last_scan_failed:
                raise
            self._last_scan_failed = True

    def _new_replies(self, most: int, options: str) -> Iterator[Reply]:
        """The new replies to one request, up to the first that is late.

        A late one has waited in a buffer while we slept, and so have all that follow it.
        """
        fitting = int(_BATCH_S / self.scan_s) if self.scan_s else 1
        asked = min(most, _MAX_BATCH, max(fitting, 1))
        usual_s = self.scan_s or self._unmeasured_scan_s
        asked_at = time.time()
        received = 0
        with closing(self.link.ask(f"/scans?count={asked}&{options}")) as replies:
            for number, reply in enumerate(replies, 1):
                if number > asked:
                    raise garbled(self.link.address)
                elapsed_s = seconds_since(asked_at)
                if elapsed_s > _LATE_FACTOR * number * usual_s + _LATE_SLACK_S:
                    # Or else the board has become slower, so allow for that and measure again.
                    self._unmeasured_scan_s = min(max(2 * usual_s, PLAIN_SCAN_S), TIMEOUT_S)
                    self.scan_s = None
                    return
                if self._is_new(reply):
                    received += 1
                    self._took_s = min(elapsed_s / number, usual_s)
                    self._waited_s = max(elapsed_s - number * usual_s, 0)
                    # A wait for the link or for a lost board is no measure of the radio.
                    if received == asked or not self.scan_s:
                        self.scan_s = max(elapsed_s / received, 1e-3)
                    yield reply
        if not received:
            raise LinkError(f"{self.name} sent no new scan. If that goes on, press its RST.")

    def _is_new(self, reply: Reply) -> bool:
        checked(reply, {"boot": str, "seq": int, "listen_ms": int}, self.link.address)
        if reply["boot"] == self._boot and reply["seq"] <= self._seq:
            return False
        if self._boot not in ("", reply["boot"]):
            log.warning("%s has restarted.", self.name)
        self._boot = reply["boot"]
        self._seq = reply["seq"]
        self.listen_ms = reply["listen_ms"]
        return True

    def _levels(self, reply: Reply, bssids: Sequence[str]) -> dict[str, int]:
        levels = reply.get("rssi")
        if not isinstance(levels, list) or len(levels) != len(bssids):
            raise garbled(self.link.address)
        return {at: level for at, level in zip(bssids, levels, strict=True) if _valid(level)}

    def _networks(self, reply: Reply) -> dict[str, HeardNetwork]:
        found = {}
        for entry in checked(reply, {"heard": list}, self.link.address)["heard"]:
            match entry:
                case [str(spelling), int(channel), level] if address := bssid(spelling):
                    if _valid(level):
                        found[address] = HeardNetwork(channel, level)
                case _:
                    raise garbled(self.link.address)
        return found


def _valid(level: Any) -> bool:
    return isinstance(level, int) and is_reading(level)


def _channels(channels: Sequence[int]) -> str:
    return "channels=" + ",".join(map(str, channels))
