"""Scans from Windows' Native Wifi, through lswifi's bindings."""

import re
import time
from typing import Any

from lswifi.wlanapi import WLAN

from qaknn.core.errors import LinkError
from qaknn.sources.laptop.radio import NO_ADAPTER, Beacon

_SCAN_S = 4.0  # Windows requires a driver to finish in this time
_TICKS_PER_S = 10_000_000
_1601_TO_1970_S = 11_644_473_600

# By Windows' error code.
_REFUSALS = {
    "5": (
        "Windows lets only programs that may know your location scan for Wi-Fi. In Settings > "
        "Privacy & security > Location, turn on Location services and "
        '"Let desktop apps access your location". `start ms-settings:privacy-location` opens it.'
    ),
    "1062": "Windows' WLAN AutoConfig service is not running. Start it with `net start wlansvc`.",
    str(0x80342002): "Wi-Fi is off. Turn it on in Settings > Network & internet.",
}


def listen() -> list[Beacon]:
    asked_at = time.time()
    try:
        records = _scan()
    except LinkError:
        raise
    except Exception as error:  # lswifi raises several kinds, with the code only in their text
        codes = [code for code in re.findall(r"\b\d+\b", str(error)) if code in _REFUSALS]
        other = f"Windows could not scan: {error}. Check that Wi-Fi is on."
        raise LinkError(_REFUSALS[codes[0]] if codes else other) from None
    return [
        Beacon(record.bssid, record.frequency_mhz, record.rssi_dbm)
        for record in records
        if record.host_timestamp / _TICKS_PER_S - _1601_TO_1970_S >= asked_at
    ]


def _scan() -> list[Any]:
    adapter = next(iter(WLAN.get_wireless_interfaces().values()), None)
    if adapter is None:
        raise LinkError(NO_ADAPTER)
    handle = WLAN.open_handle()
    try:
        WLAN.wlan_scan(handle, adapter.guid)  # `WLAN.scan` would leak its handle at each refusal
    finally:
        WLAN.close_handle(handle)
    time.sleep(_SCAN_S)
    return WLAN.get_wireless_network_bss_records(adapter)
