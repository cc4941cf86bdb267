"""What the ESP8266's SDK and radio do, for firmware that runs in MicroPython's unix port."""

import struct
import time
from typing import NamedTuple

STA, AP = 0, 1
IDLE, CONNECTING, GOT_IP = 0, 1, 5
RAM_START, RAM_BYTES = 0x3FFE8000, 0x10000
TABLE, STATE = 0x3FFEF480, 0x3FFF0200
CHANNELS = range(1, 15)


class Network(NamedTuple):
    bssid: str
    rssi: int
    ssid: bytes = b"somebody's"
    channel: int = 4
    answers_ms: int = 0  # a scan that listens for less than this misses it


def channel_table():
    entries = [(0x83, 2484 if n == 14 else 2407 + 5 * n, n) for n in CHANNELS]
    return struct.pack("<I", 14) + b"".join(struct.pack("<IHB5x", *entry) for entry in entries)


class Sdk:
    """Attributes are there for tests to set and to look at."""

    def __init__(self, ram, mac):
        self.ram = ram
        self.mac = mac
        self.air = list  # called for each scan: the networks in range
        self.speed = 100  # 1 is the radio's real timing
        self.router = ("lab", "router-secret")
        self.sdk_release = "2.2.0-dev(9422289)"
        self.on_scan = lambda channels, listen_ms: None
        self.cause = 0
        self.calls = []
        self.scans = []
        self.misuse = []
        self.radio_s = 0.0
        self.erase()
        self.ram.touch()
        self.power_on()

    def erase(self):
        self.on = {STA: False, AP: True}
        self.settings = {STA: {}, AP: {"ssid": "MicroPython-abcdef", "key": "micropythoN"}}
        self.mode = 3

    def power_on(self):
        self.state = IDLE
        self.poke(RAM_START, bytes(RAM_BYTES))  # in place: a scan from before may still read it
        self.poke(TABLE - 4, channel_table())
        self.poke(TABLE - 128, struct.pack("<I", STATE))
        self.poke(STATE + 48, struct.pack("<3I", 120, 120, 360))

    def poke(self, address, data):
        with self.ram.open("r+b") as ram:
            ram.seek(address - RAM_START)
            ram.write(data)

    def mask(self):
        ram = self.ram.read_bytes()
        flags = ram[TABLE - RAM_START :: 12]
        listen_ms = struct.unpack_from("<I", ram, STATE + 52 - RAM_START)[0]
        return [n for n in CHANNELS if flags[n - 1] & 2], listen_ms

    @property
    def bssid(self):
        return f"{int(self.mac[:2], 16) | 2:02x}{self.mac[2:]}"

    # What follows is called by tests/fakes/board.

    def phy_mode(self, mode):
        self.mode = mode

    def release(self):
        return self.sdk_release

    def reset_cause(self):
        return self.cause

    def active(self, interface, on):
        self.on[interface] = on

    def config(self, interface, given):
        key, settings = (given, {}) if isinstance(given, str) else (None, given)
        if key == "mac":
            return (self.bssid if interface == AP else self.mac).replace(":", "")
        if settings and not self.on[interface]:
            raise OSError("can't set config")
        self.settings[interface] |= settings
        return self.settings[interface].get(key)

    def connect(self, interface, ssid, password):
        if self.mask() != (list(CHANNELS), 120):
            self.misuse.append("joined with channels masked")
        self.state = GOT_IP if (ssid, password) == self.router else CONNECTING

    def disconnect(self, interface):
        self.state = IDLE

    def status(self, interface):
        return self.state

    def isconnected(self, interface):
        return self.state == GOT_IP

    def ifconfig(self, interface):
        return "127.0.0.1", "255.255.255.255"

    def scan(self, interface):
        if self.on[AP] or self.state == CONNECTING or not self.on[STA]:
            self.misuse.append("scanned with the AP on, the station off, or during a join")
        channels, listen_ms = self.mask()
        self.scans.append((channels, listen_ms))
        self.on_scan(channels, listen_ms)
        seconds = len(channels) * (listen_ms + 30) / 1000 / self.speed
        self.radio_s += seconds
        time.sleep(seconds)
        found = [n for n in self.air() if n.channel in channels and n.answers_ms <= listen_ms]
        if not found:
            raise OSError("scan failed")
        return found
