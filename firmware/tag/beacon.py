"""A tag only has to be heard: the Bluetooth stack repeats its iBeacon once it is set up."""

import struct

import bluetooth  # type: ignore[import-not-found]
from micropython import const

from settings import config

_INTERVAL_US = const(100_000)
_FLAGS = const(b"\x02\x01\x06")  # discoverable, and Low Energy only
_IBEACON = const(b"\x1a\xff\x4c\x00\x02\x15")  # a field of Apple's, of the type iBeacon
_LEVEL_1M_DBM = const(-59)  # the customary value, which qaknn does not use


def start() -> None:
    numbers = struct.pack(">HHb", config["major"], config["minor"], _LEVEL_1M_DBM)
    data = _FLAGS + _IBEACON + bytes.fromhex(config["uuid"]) + numbers
    radio = bluetooth.BLE()
    radio.active(True)
    radio.gap_advertise(_INTERVAL_US, data, connectable=False)
    print("qaknn tag ready")
