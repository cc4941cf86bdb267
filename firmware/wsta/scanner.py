"""Taking scans: plain ones, or fast ones once this board has passed the self-test."""

import json
import os

import machine
from micropython import const
from network import WLAN

import port
import settings
from refusal import Refusal
from router import Router

CROWDED = "more networks are in range than its memory holds"

_BSSID_BYTES = const(6)
_BEACON_LISTEN_MS = const(120)
_FAST_FILE = "fast.json"

# The fields of a network, as WLAN.scan() gives it.
_BSSID = const(1)
_RSSI = const(3)


def open_scanner(config: "dict | None" = None) -> "Scanner":
    """Make the board a station, set up as it was flashed. It joins no router by this."""
    WLAN(WLAN.IF_AP).active(False)
    config = config or settings.load()
    station = WLAN(WLAN.IF_STA)
    port.activate(station, config.get("standard", "g"))
    station.config(pm=WLAN.PM_NONE)
    return Scanner(port.Radio(station), Router(config, station))


def has_crashed() -> bool:
    return machine.reset_cause() in port.CRASH_CAUSES


def levels_of(bssids: bytes, networks: list) -> list:
    """The dBm of each six bytes of `bssids`, or None."""
    levels: list = [None] * (len(bssids) // _BSSID_BYTES)
    for network in networks:
        if network[_BSSID] not in bssids:  # the quickest way past a stranger
            continue
        at = bssids.find(network[_BSSID])
        while at >= 0:
            # A match may span two BSSIDs. A level of 0 or more is the SDK's way to give none.
            if not at % _BSSID_BYTES and network[_RSSI] < 0:
                levels[at // _BSSID_BYTES] = network[_RSSI]
            at = bssids.find(network[_BSSID], at + 1)
    return levels


class Scanner:
    def __init__(self, radio: port.Radio, router: Router) -> None:
        self.radio = radio
        self.router = router
        self.count = 0  # of scans since the start
        self.has_had_trial = False
        try:
            with open(_FAST_FILE) as file:
                self.listen_ms, self.channels = json.load(file)
        except (OSError, ValueError):
            self.listen_ms = 0  # which means plain scans
            self.channels = []
        # Fast scans are the first suspect, so a crash ends them.
        if self.listen_ms and (has_crashed() or not radio.can_mask()):
            self.keep(0, [])

    def levels(self, bssids: bytes, channels: list) -> list:
        """One scan: dBm or None for each six bytes. With no channels it is a plain one."""
        try:
            return levels_of(bssids, self.scan(self.usual_listen_ms(channels), channels))
        finally:
            self.radio.rest()

    def scan(self, listen_ms: int, channels: list) -> list:
        """Every network heard. A failure raises Refusal. Call radio.rest() after the last."""
        self.router.make_way()
        self.count += 1
        try:
            return self.radio.scan(listen_ms, channels)
        except MemoryError:
            raise Refusal(503, CROWDED)
        except OSError:
            raise Refusal(503, "its radio would not scan")

    def usual_listen_ms(self, channels: list) -> int:
        if not (self.listen_ms and channels):
            return 0
        for channel in channels:
            if channel not in self.channels:
                return _BEACON_LISTEN_MS  # APs that were not tested may answer late
        return self.listen_ms

    def start_trial(self, channels: list) -> None:
        if not (channels and self.radio.can_mask()):
            raise Refusal(400, "this board cannot mask channels")
        self.keep(0, [])  # so a reset during the trial leaves plain scans
        self.has_had_trial = True

    def keep(self, listen_ms: int, channels: list) -> None:
        """Record what the self-test found."""
        if listen_ms:
            if not self.has_had_trial:
                raise Refusal(400, "run the self-test first")
            with open(_FAST_FILE, "w") as file:
                json.dump([listen_ms, channels], file)
        elif self.listen_ms:
            os.remove(_FAST_FILE)
        self.listen_ms = listen_ms
        self.channels = channels
