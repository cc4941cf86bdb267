"""Scans from CoreWLAN. lswifi asks for the permission, but its own scan may return the cache.

macOS may answer for any channel from its cache, and does not say how old a reading is. So a
channel counts only once something on it differs from what the cache held.
"""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import objc
from CoreWLAN import CWWiFiClient
from lswifi.backends.macos import network_to_record
from lswifi.backends.macos_location import prepare_location_services

from qaknn.core.errors import LinkError
from qaknn.sources.laptop.radio import NO_ADAPTER, Beacon

_LOOKS = 3  # since a lone AP often reads the same twice
_PAUSE_S = 2.0
_NOT_ALLOWED = (
    "macOS hides the networks' addresses from this Python. Turn Python on in System Settings > "
    "Privacy & Security > Location Services, and run this again. Only a signed Python, such as "
    "python.org's, is listed there: one from Homebrew, uv or pyenv is not."
)


class _Entry(NamedTuple):
    reading: Beacon
    noise_dbm: int
    beacon: bytes


def listen() -> list[Beacon]:
    prepare_location_services()
    with objc.autorelease_pool():  # or a thread that runs for months keeps every scan
        adapter = CWWiFiClient.sharedWiFiClient().interface()
        if adapter is None:
            raise LinkError(NO_ADAPTER)
        if not adapter.powerOn():
            raise LinkError("Wi-Fi is off. Turn it on in System Settings > Wi-Fi.")
        return _new_readings(adapter)


def _new_readings(adapter: Any) -> list[Beacon]:
    cached = _by_frequency(adapter.cachedScanResults() or ())
    renewed: dict[int, set[_Entry]] = {}
    for look in range(_LOOKS):
        if look:
            time.sleep(_PAUSE_S)
        heard = _by_frequency(_scan(adapter))
        renewed |= {at: entries for at, entries in heard.items() if not entries <= cached[at]}
        if renewed.keys() >= heard.keys():
            break
    if len(renewed) <= len(heard) / 2:
        return []  # most is from the cache, and the rest would pass for a whole scan
    return [entry.reading for entries in renewed.values() for entry in entries]


def _scan(adapter: Any) -> Any:
    networks, _ = adapter.scanForNetworksWithSSID_error_(None, None)
    networks = list(networks or ())  # there are none while the radio is busy
    if networks and not any(network.bssid() for network in networks):
        raise LinkError(_NOT_ALLOWED)
    return networks


def _by_frequency(networks: Iterable[Any]) -> dict[int, set[_Entry]]:
    found = defaultdict(set)
    for network in networks:
        record = network_to_record(network)
        reading = Beacon(record.bssid, record.frequency_mhz, record.rssi_dbm)
        found[record.frequency_mhz].add(_Entry(reading, network.noiseMeasurement(), record.ies))
    return found
