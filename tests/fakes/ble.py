"""An ESP32's Bluetooth radio and watchdog, as a part of its SDK, and the devices around it."""

import math
import random
import struct
import time
from typing import NamedTuple
from uuid import UUID

FLAGS = b"\x02\x01\x06"


class Device(NamedTuple):
    address: str
    rssi: int
    data: bytes = FLAGS
    interval_s: float = 0.3

    def packed(self):
        head = bytes([len(self.data), self.rssi + 128])
        return head + bytes.fromhex(self.address.replace(":", "")) + self.data


def ibeacon(uuid, major, minor):
    numbers = struct.pack(">HHb", major, minor, -59)
    return FLAGS + b"\x1a\xff\x4c\x00\x02\x15" + UUID(uuid).bytes + numbers


def eddystone(namespace, instance):
    frame = b"\x16\xaa\xfe\x00\xee" + bytes.fromhex(namespace + instance) + b"\0\0"
    return FLAGS + b"\x03\x03\xaa\xfe" + bytes([len(frame)]) + frame


def crowd(count, seed=0):
    """Strangers with fixed addresses, whose packets are any bytes at all."""
    rng = random.Random(seed)
    return [
        Device(
            (b"\xc0" + rng.randbytes(5)).hex(":"),
            rng.randint(-90, -60),
            rng.randbytes(rng.randint(0, 31)),
            rng.uniform(0.2, 2),
        )
        for _ in range(count)
    ]


class Ble:
    def __init__(self):
        self.devices = []  # in range
        self.ends_the_scan = False  # once, as the stack may
        self.rounds = 0  # how often the firmware has slept

    def power_on(self):
        self.is_ble_on = False
        self.ble_scan = None
        self.advertisement = None
        self.watchdog_s = math.inf
        self._listened_s = 0.0

    def ble_active(self, is_on):
        self.is_ble_on = is_on
        if not is_on:
            self.ble_scan = self.advertisement = None
        elif self.settings[0].get("pm") == 0:
            self.misuse.append("Bluetooth beside a Wi-Fi that never rests")

    def gap_scan(self, *settings):
        self._need_ble()
        self.ble_scan = settings

    def gap_advertise(self, interval_us, data, connectable):
        self._need_ble()
        self.advertisement = interval_us, bytes.fromhex(data), connectable

    def _need_ble(self):
        if not self.is_ble_on:
            raise OSError("ENODEV")

    def listen(self, ms):
        """Leaves half a second's packets in `heard`. Returns whether the scan has ended."""
        self.sleep_ms(ms)
        self.rounds += 1
        start_s = self._listened_s
        self._listened_s += 0.5
        packets = [
            device.packed()
            for phase, device in enumerate(self.devices if self.ble_scan else [])
            for _ in range(
                int((self._listened_s + phase) / device.interval_s)
                - int((start_s + phase) / device.interval_s)
            )
        ]
        random.Random(self.rounds).shuffle(packets)
        self.heard.write_bytes(b"".join(packets))
        has_ended = bool(self.ends_the_scan and self.ble_scan)
        if has_ended:
            self.ends_the_scan = False
            self.ble_scan = None
        return has_ended

    def start_watchdog(self, timeout_ms):
        self.watchdog_s = timeout_ms / 1000
        self._fed_s = time.monotonic() + self.skipped_s

    def feed_watchdog(self):
        now_s = time.monotonic() + self.skipped_s
        if now_s - self._fed_s > self.watchdog_s:
            self.misuse.append("starved the watchdog")
        self._fed_s = now_s
