"""What a board's SDK and radio do, for firmware that runs in MicroPython's unix port."""

import socket
import struct
import time
from typing import NamedTuple

from tests.fakes.ble import Ble

STA, AP = 0, 1
IDLE, CONNECTING, GOT_IP = 0, 1, 5
RAM_START, RAM_BYTES = 0x3FFE8000, 0x10000
TABLE, STATE = 0x3FFEF480, 0x3FFF0200
CHANNELS = range(1, 15)
# What WLAN.status() gives on an ESP8266, and on an ESP32.
STATUS = {
    IDLE: (0, 1000),
    CONNECTING: (1, 1001),
    GOT_IP: (5, 1010),
    "wrong-password": (2, 15),
    "no-router": (3, 201),
    "passing": (2, 202),  # as some routers give with the right password
}
ESP32_TXPOWERS_DBM = (2, 5, 7, 8.5, 11, 13, 14, 15, 16.5, 18, 20)
ESP32_SCAN_S = 2.04
JOIN_S = 3.0
# At 80 MHz: one read in a Python loop, and bytearray.find() over all of the RAM.
READ_S = 0.18e-3
FIND_S = 0.13
# The board has 38k, but the unix port's objects are larger. This holds as many networks.
ESP8266_HEAP = "65k"


class BadAddressError(Exception):
    """It crashes the board."""


class Network(NamedTuple):
    bssid: str
    rssi: int
    ssid: bytes = b"somebody's"
    channel: int = 4
    answers_ms: int = 0  # a scan that listens for less than this misses it

    def packed(self):
        head = bytes([len(self.ssid), self.channel, self.rssi + 128])
        return head + self.ssid + bytes.fromhex(self.bssid.replace(":", ""))


def channel_table():
    entries = [(0x83, 2484 if n == 14 else 2407 + 5 * n, n) for n in CHANNELS]
    return struct.pack("<I", 14) + b"".join(struct.pack("<IHB5x", *entry) for entry in entries)


class Sdk(Ble):
    """Attributes are there for tests to set and to look at."""

    def __init__(self, ram, mac, chip="esp8266"):
        super().__init__()
        self.is_esp32 = chip != "esp8266"
        self.ram = ram
        self.heard = ram.with_name("heard")  # the results of the last scan
        self.mac = mac
        self.air = list  # called for each scan: the networks in range
        self.speed = 100  # 1 is the board's real timing
        self.router = ("lab", "router-secret")
        self.sdk_release = "2.2.0-dev(9422289)"
        self.on_scan = lambda channels, listen_ms: None
        self.cause = 0
        self.calls = []
        self.scans = []
        self.misuse = []
        self.radio_s = 0.0
        self.search_s = 0.0  # spent on reading the RAM, as at 80 MHz
        self.refusals = 0  # how many of the next scans it will not start
        self.passing_failures = 0  # how many of the next joins fail for no reason
        self.most_dbm = 20  # above which nobody hears it, as with some C3 boards
        self.erase()
        self.ram.touch()
        self.heard.touch()
        self.power_on()

    def erase(self):
        self.on = {STA: False, AP: not self.is_esp32}
        public = {} if self.is_esp32 else {"ssid": "MicroPython-abcdef", "key": "micropythoN"}
        self.settings = {STA: {}, AP: public}
        self.mode = 3

    def power_on(self):
        super().power_on()
        if self.is_esp32:  # it stores nothing
            self.erase()
        self.state = IDLE
        self.failure = None
        self.join = None  # the one under way: when it ends on the board's clock, and its failure
        self.cpu_hz = 160_000_000 if self.is_esp32 else 80_000_000
        self.skipped_s = 0.0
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
        if self.is_esp32:
            return f"{self.mac[:-2]}{(int(self.mac[-2:], 16) + 1) % 256:02x}"
        return f"{int(self.mac[:2], 16) | 2:02x}{self.mac[2:]}"

    # What follows is called by tests/fakes/board.

    def value(self, name):
        return {
            "release": "1.29.0" if self.is_esp32 else self.sdk_release,
            "MODE_11B": 1,
            "MODE_11G": 2,
            "MODE_11N": 3,
            "STAT_CONNECTING": STATUS[CONNECTING][self.is_esp32],
            "IPPROTO_TCP": socket.IPPROTO_TCP,
            "TCP_NODELAY": socket.TCP_NODELAY,
        }[name]

    def wait(self, seconds):
        """Let this much of the board's time pass."""
        time.sleep(seconds / self.speed)
        self.skipped_s += seconds - seconds / self.speed

    def sleep_ms(self, ms):
        self.wait(ms / 1000)

    def ticks_ms(self):
        """How far the board's clock is ahead of the computer's."""
        return int(self.skipped_s * 1000)

    def freq(self, hz=None):
        self.cpu_hz = hz or self.cpu_hz
        return self.cpu_hz

    def read(self, width, address):
        self._search(READ_S)
        size = {"mem8": 1, "mem16": 2, "mem32": 4}[width]
        at = address - RAM_START
        if self.is_esp32 or address % size or not 0 <= at < RAM_BYTES:
            self.crash()
        return int.from_bytes(self.ram.read_bytes()[at : at + size], "little")

    def crash(self):
        raise BadAddressError

    def find(self, wanted, start):
        found = self.ram.read_bytes().find(bytes.fromhex(wanted), start)
        self._search(FIND_S * ((RAM_BYTES if found < 0 else found) - start) / RAM_BYTES)
        return found

    def _search(self, seconds):
        self.search_s += seconds
        self.wait(seconds * 80_000_000 / self.cpu_hz)

    def phy_mode(self, mode):
        if not self.is_esp32:
            self.mode = mode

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
        self.settings[interface] |= self._for_esp32(settings) if self.is_esp32 else settings
        return self.settings[interface].get(key)

    def _for_esp32(self, settings):
        if "protocol" in settings:
            self.mode = {1: 1, 3: 2, 7: 3}[settings["protocol"]]
        if "txpower" not in settings:
            return settings
        if not 2 <= settings["txpower"] <= 21:
            raise OSError("txpower out of range")
        step = max(dbm for dbm in ESP32_TXPOWERS_DBM if dbm <= settings["txpower"])
        return settings | {"txpower": step}

    def connect(self, interface, ssid, password):
        if self.mask() != (list(CHANNELS), 120):
            self.misuse.append("joined with channels masked")
        if self.is_ble_on:
            self.misuse.append("joined with Bluetooth on, which a C3 cannot")
        if self.is_esp32 and self.state == CONNECTING:
            raise OSError("Wifi Internal Error")
        failure = None
        if not self.router or ssid != self.router[0]:
            failure = "no-router"
        elif password != self.router[1]:
            failure = "wrong-password"
        elif self.passing_failures or self.settings[STA].get("txpower", 20) > self.most_dbm:
            failure = "passing"
            self.passing_failures = max(self.passing_failures - 1, 0)
        self.state = CONNECTING
        self.failure = None
        self.join = time.monotonic() + self.skipped_s + JOIN_S, failure

    def end_join(self):
        if (join := self.join) and time.monotonic() + self.skipped_s >= join[0]:
            self.failure = join[1]
            self.state = CONNECTING if self.failure else GOT_IP
            self.join = None

    def disconnect(self, interface):
        self.state = IDLE
        self.failure = self.join = None

    def status(self, interface):
        """A join that has failed counts as under way until disconnect(), for the SDK retries."""
        self.end_join()
        is_endless = self.is_esp32 and "reconnects" not in self.settings[STA]
        is_hidden = is_endless and self.failure == "wrong-password"
        has_failed = self.state == CONNECTING and self.failure and not is_hidden
        return STATUS[self.failure if has_failed else self.state][self.is_esp32]

    def isconnected(self, interface):
        self.end_join()
        return self.state == GOT_IP

    def ifconfig(self, interface):
        return "127.0.0.1", "255.255.255.255"

    def scan(self, interface):
        """Leaves the results in `heard`. Returns the OSError's text, should they not fit."""
        if self.on[AP] or self.state == CONNECTING or not self.on[STA]:
            self.misuse.append("scanned with the AP on, the station off, or during a join")
        self.heard.write_bytes(b"")
        if self.refusals:
            self.refusals -= 1
            if self.is_esp32:
                return None
            raise OSError("never returns")
        channels, listen_ms = self.mask()
        self.scans.append((channels, listen_ms))
        self.on_scan(channels, listen_ms)
        seconds = ESP32_SCAN_S if self.is_esp32 else len(channels) * (listen_ms + 30) / 1000
        self.radio_s += seconds / self.speed
        self.wait(seconds)
        found = [n for n in self.air() if n.channel in channels and n.answers_ms <= listen_ms]
        if not found and not self.is_esp32:
            raise OSError("scan failed")
        self.heard.write_bytes(b"".join(network.packed() for network in found))
        return None if self.is_esp32 else "scan failed"
