"""Checking a live installation. A report holds no secret and nobody else's network."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from qaknn.boards import firmware
from qaknn.boards.adopting import Reception, receptions
from qaknn.core.layout import Layout
from qaknn.sources.wsta.board import Wsta

_PLAIN_SCANS = 5
_LOW_HEAP_BYTES = 10_000
_UNSTEADY_DB = 4.0
_OVERLAP_CHANNELS = 4  # a 20 MHz signal reaches this far to each side


@dataclass(frozen=True)
class Checkup:
    wsta: str
    link: str
    firmware: str
    heap_free_bytes: int
    pace: str
    aps: dict[str, Reception | None]
    networks_by_channel: dict[int, int]
    crowding_by_channel: dict[int, float]
    problems: list[str]


def check_up(wsta: Wsta, layout: Layout) -> Checkup:
    version, health = wsta.link.identify().firmware, wsta.health()
    heard = receptions(wsta.networks(_PLAIN_SCANS))
    aps = {name: heard.pop(ap.bssid or "", None) for name, ap in layout.aps.items()}
    if any(ap.bssid for ap in layout.aps.values()):
        list(wsta.scans(20 if health["listen_ms"] else 2))  # to measure the rate
    others = Counter(reception.channel for reception in heard.values())
    problems = list(_ap_problems(layout, aps))
    if version != firmware.version("wsta"):
        problems.append("The WSTA's firmware is not this qaknn's. Run `qaknn flash SITE wsta`.")
    if health["heap_free"] < _LOW_HEAP_BYTES:
        problems.append("The WSTA is short of memory. Press its RST button.")
    if health.get("reset_cause") in (1, 2, 3):
        problems.append("The WSTA last restarted after a crash. Check its power supply.")
    return Checkup(
        wsta.name,
        wsta.link.address,
        version,
        health["heap_free"],
        wsta.pace(),
        aps,
        {channel: others[channel] for channel in range(1, 14)},
        {channel: _crowding(channel, others) for channel in range(1, 14)},
        problems,
    )


def _crowding(channel: int, others: Counter[int]) -> float:
    reach = _OVERLAP_CHANNELS + 1
    return round(sum(n * max(1 - abs(channel - c) / reach, 0) for c, n in others.items()), 1)


def _ap_problems(layout: Layout, aps: dict[str, Reception | None]) -> Iterator[str]:
    for name, heard in aps.items():
        ap = layout.aps[name]
        expected = ap.channel or (None if ap.existing else layout.radio.channel)
        if not ap.bssid:
            yield f"{name} is not flashed. Run `qaknn flash SITE ap {name}`."
        elif heard is None:
            yield f"{name} is not heard. Check its power, unless it is out of range here."
        elif heard.channel != expected:
            cure = f"Set channel = {heard.channel} for it" if ap.existing else "Flash it again"
            yield f"{name} is on channel {heard.channel}, where fast scans miss it. {cure}."
        elif heard.share < 0.8 or heard.spread_db > _UNSTEADY_DB:
            yield f"{name} is unsteady. Check its supply, and keep people away while you test."
