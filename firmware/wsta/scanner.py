"""Taking scans: plain ones, or fast ones once this board has passed the self-test."""

import os

import machine
from micropython import const
from network import WLAN

import heap
import port
from refusal import Refusal
from router import Router

_BSSID_BYTES = const(6)
_BEACON_LISTEN_MS = const(120)
_SENDING_BYTES = const(512)
_CROWD = const(80)  # fewer networks fit beside any code

# The fields of a network, as WLAN.scan() gives it.
_BSSID = const(1)
_RSSI = const(3)


def open_scanner() -> "Scanner":
    """Make the board a station, set up as it was flashed. It joins no router by this."""
    from settings import config

    WLAN(WLAN.IF_AP).active(False)
    station = WLAN(WLAN.IF_STA)
    port.activate(station, config.get("standard", "g"))
    station.config(pm=WLAN.PM_NONE)
    return Scanner(port.Radio(station), Router(station))


class Scanner:
    def __init__(self, radio: port.Radio, router: Router) -> None:
        import fast_scans

        self.radio = radio
        self.router = router
        self.crashed = machine.reset_cause() in port.CRASH_CAUSES  # before this start
        self.boot = os.urandom(4).hex()  # tells this start from every other
        self.count = 0  # of scans since the start
        self.listen_ms, self.channels = fast_scans.load(radio, self.crashed)
        self.has_had_trial = False
        self.is_crowded = False  # the last plain scan needed all the heap, and so will the next

    def usual_listen_ms(self, channels: list) -> int:
        if not (self.listen_ms and channels):
            return 0
        for channel in channels:
            if channel not in self.channels:
                return _BEACON_LISTEN_MS  # APs that were not tested may answer late
        return self.listen_ms

    def scan(self, listen_ms: int, channels: list, bssids: bytes) -> list:
        """The dBm or None for each six bytes of `bssids`, or with none, every network heard.

        A failure raises Refusal. Call radio.rest() after the last scan.
        """
        self.router.end_join()
        self.count += 1
        needs_room = self.is_crowded and not listen_ms
        while True:
            try:
                if needs_room:
                    heap.unload_code()
                # Both are made first, as the results may fill the heap.
                levels = [None] * (len(bssids) // _BSSID_BYTES)
                _room_to_send = None if bssids else bytearray(_SENDING_BYTES)
                networks = self.radio.scan(listen_ms, channels)
                if not listen_ms:
                    self.is_crowded = needs_room and len(networks) > _CROWD
                if not bssids:
                    return networks
                _note(levels, bssids, networks)
                return levels
            except MemoryError:
                if needs_room:
                    raise Refusal(503, "more networks are in range than its memory holds")
                needs_room = True
            except OSError:
                raise Refusal(503, "its radio would not scan")


def _note(levels: list, bssids: bytes, networks: list) -> None:
    for network in networks:
        if network[_BSSID] not in bssids:  # the quickest way past a stranger
            continue
        at = bssids.find(network[_BSSID])
        while at >= 0:
            # A match may span two BSSIDs. A level of 0 or more is the SDK's way to give none.
            if not at % _BSSID_BYTES and network[_RSSI] < 0:
                levels[at // _BSSID_BYTES] = network[_RSSI]
            at = bssids.find(network[_BSSID], at + 1)
    networks.clear()  # a stale pointer on the stack would otherwise keep them all
