"""A WSTA as a source of scans, over any link."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

from qaknn.core.errors import LinkError, SiteError
from qaknn.core.layout import Layout
from qaknn.core.names import bssid
from qaknn.core.scan import Scan, is_reading
from qaknn.sources.wsta.link import Link, Reply, ask_once, checked, garbled

log = logging.getLogger(__name__)

# Scans are asked for in batches, so the radio never waits for the link. A batch is kept short
# because the board serves nobody else meanwhile.
_BATCH_S = 2.0
_MAX_BATCH = 50
_MAX_APS_NAMED = 32  # more do not fit in a request
_HEALTH = {"boot": str, "heap_free": int, "joined": bool, "drops": int, "listen_ms": int}


@dataclass(frozen=True)
class Network:
    channel: int
    rssi_dbm: int


class Wsta:
    def __init__(self, name: str, link: Link, layout: Layout) -> None:
        self.name, self.link, self._layout = name, link, layout
        self._names = {ap.bssid: name for name, ap in layout.aps.items() if ap.bssid}
        self.listen_ms: int | None = None  # 0 for plain scans
        self.scan_s: float | None = None
        self._boot, self._seq = "", 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.link.close()

    def pace(self) -> str:
        if self.listen_ms is None:
            return "no scans yet"
        mode = f"fast scans ({self.listen_ms} ms)" if self.listen_ms else "plain scans"
        return f"{mode}, {1 / self.scan_s:.1f} a second" if self.scan_s else mode

    def scans(self, count: int) -> Generator[Scan, None, None]:
        if not self._names:
            raise SiteError(
                "No AP of the site has a BSSID yet. Flash the APs with `qaknn flash SITE`, "
                "or use the building's own with `qaknn adopt SITE`."
            )
        named = len(self._names) <= _MAX_APS_NAMED
        which = "aps=" + "".join(self._names).replace(":", "") if named else "all=1"
        channels = self._layout.channels()
        where = _channels(channels) if channels else "listen_ms=0"
        for reply in self._replies(count, f"{where}&{which}"):
            if named:
                levels = self._levels(reply)
            else:
                levels = {address: n.rssi_dbm for address, n in self._networks(reply).items()}
            heard = {self._names[at]: level for at, level in levels.items() if at in self._names}
            yield Scan(round(time.time(), 3), heard)

    def networks(
        self, count: int, listen_ms: int = 0, channels: Sequence[int] = ()
    ) -> list[dict[str, Network]]:
        """Everything in range, by BSSID. Plain scans, unless this is a trial of fast ones."""
        options = f"all=1&listen_ms={listen_ms}&{_channels(channels)}"
        self.scan_s = None
        found = [self._networks(reply) for reply in self._replies(count, options)]
        self.scan_s = None
        return found

    def health(self) -> Reply:
        return ask_once(self.link, "GET", "/health", _HEALTH)

    def keep_fast_scans(self, listen_ms: int, channels: Sequence[int] = ()) -> None:
        target = f"/fast-scans?listen_ms={listen_ms}&{_channels(channels)}"
        ask_once(self.link, "POST", target, _HEALTH)

    def _replies(self, count: int, options: str) -> Iterator[Reply]:
        while count > 0:
            batch = int(_BATCH_S / self.scan_s) if self.scan_s else 1
            asked = min(count, _MAX_BATCH, max(batch, 1))
            started, received = time.monotonic(), 0
            with closing(self.link.ask(f"/scans?count={asked}&{options}")) as replies:
                for lines, reply in enumerate(replies, 1):
                    if lines > asked:
                        raise garbled(self.link.address)
                    if self._is_new(reply):
                        received += 1
                        # A wait for the link or for a lost board is no measure of the radio.
                        if received == asked or not self.scan_s:
                            self.scan_s = max((time.monotonic() - started) / received, 1e-3)
                        yield reply
            if not received:
                raise LinkError(f"{self.name} sent no new scan. If that goes on, press its RST.")
            count -= received

    def _is_new(self, reply: Reply) -> bool:
        checked(reply, {"boot": str, "seq": int, "listen_ms": int}, self.link.address)
        if reply["boot"] == self._boot and reply["seq"] <= self._seq:
            return False
        if self._boot not in ("", reply["boot"]):
            log.warning("%s has restarted.", self.name)
        self._boot, self._seq, self.listen_ms = reply["boot"], reply["seq"], reply["listen_ms"]
        return True

    def _levels(self, reply: Reply) -> dict[str, int]:
        levels = reply.get("rssi")
        if not isinstance(levels, list) or len(levels) != len(self._names):
            raise garbled(self.link.address)
        return {at: level for at, level in zip(self._names, levels, strict=True) if _valid(level)}

    def _networks(self, reply: Reply) -> dict[str, Network]:
        found = {}
        for entry in checked(reply, {"heard": list}, self.link.address)["heard"]:
            match entry:
                case [str(spelling), int(channel), level] if address := bssid(spelling):
                    if _valid(level):
                        found[address] = Network(channel, level)
                case _:
                    raise garbled(self.link.address)
        return found


def _valid(level: Any) -> bool:
    return isinstance(level, int) and is_reading(level)


def _channels(channels: Sequence[int]) -> str:
    return "channels=" + ",".join(map(str, channels))
