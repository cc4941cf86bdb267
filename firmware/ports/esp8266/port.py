"""What is particular to the ESP8266. Each folder of ports/ has a module with these names."""

import gc

import machine
import network
from micropython import const

NAME = "esp8266"
MIN_TXPOWER_DBM = 0
MAX_TXPOWER_DBM = 20.5
CRASH_CAUSES = (1, 2, 3)  # the two watchdogs, and an exception
JOIN_FAILURES = {2: "wrong-password", 3: "no-router", 4: "failed"}  # by WLAN.status()

_CPU_HZ = const(160_000_000)
_SLACK_BYTES = const(1536)  # more than an empty scan takes, and less than 15 results
_PLAIN_LISTEN_MS = const(120)
_STALLED_MS = const(5000)  # the longest scan takes 2.1 s

# channel_table.py describes these. Every write is behind its checks.
_CHANNELS = const(14)
_ENTRY_BYTES = const(12)
_SCANNED = const(0x83)
_SKIPPED = const(0x81)
_LISTEN_MIN = const(48)
_LISTEN_MAX = const(52)


def activate(interface: network.WLAN, standard: str) -> None:
    # A change of standard restarts both interfaces, so it comes first.
    modes = {"b": network.MODE_11B, "g": network.MODE_11G, "n": network.MODE_11N}
    network.phy_mode(modes[standard])
    interface.active(True)


def prepare_join(station: network.WLAN, failures: int) -> None:
    pass  # every join is made alike


class Radio:
    """The station as a scanner. A fast scan edits the SDK's channel table while it runs."""

    def __init__(self, station: network.WLAN) -> None:
        machine.freq(_CPU_HZ)  # the radio idles while Python works
        self.station = station
        self.addresses: tuple = ()  # of the table and the scan state
        self.mask: tuple | None = None  # the listening time and the channels, during an edit
        self.has_searched = False
        self.alarm = machine.Timer(-1)
        self.has_alarm = True

    def can_mask(self) -> bool:
        if not self.has_searched:
            import channel_table

            self.addresses = channel_table.find()
            self.has_searched = True
            if self.addresses:
                self._write(_PLAIN_LISTEN_MS, [])  # a soft reset leaves an edit in place
        return bool(self.addresses)

    def scan(self, listen_ms: int, channels: list) -> list:
        """Fast if `listen_ms` is given and can_mask() said so. Raises MemoryError in a crowd."""
        if listen_ms and self.addresses:
            if self.mask != (listen_ms, channels):  # only the first scan of a batch pays for it
                self.mask = (listen_ms, channels)
                self._write(listen_ms, channels)
            try:
                return self._scan_or_restart()
            except (OSError, MemoryError):
                pass  # watching costs a collection, so a fast scan does it only the second time
        else:
            self.rest()
        return self._scan_watching_memory()

    def rest(self) -> None:
        """Called after the last of some scans, as joining the router uses the same table."""
        if self.mask:
            self._write(_PLAIN_LISTEN_MS, [])
            self.mask = None

    def _write(self, listen_ms: int, channels: list) -> None:
        """With no channels given, all are scanned."""
        table, state = self.addresses
        for index in range(_CHANNELS):
            is_skipped = channels and index + 1 not in channels
            machine.mem32[table + _ENTRY_BYTES * index] = _SKIPPED if is_skipped else _SCANNED
        machine.mem32[state + _LISTEN_MIN] = listen_ms
        machine.mem32[state + _LISTEN_MAX] = listen_ms

    def _scan_watching_memory(self) -> list:
        """The port raises the same OSError for hearing nothing and for running out of memory.

        With the collector off, results that did not fit are still on the heap afterwards.
        """
        gc.collect()
        free_before = gc.mem_free()
        try:
            gc.disable()
            return self._scan_or_restart()
        except OSError:
            if gc.mem_free() < max(free_before - _SLACK_BYTES, _SLACK_BYTES):
                raise MemoryError
            return []
        finally:
            gc.enable()

    def _scan_or_restart(self) -> list:
        """If the SDK refuses a scan, the port waits for ever, and runs only hard callbacks."""
        try:
            if self.has_alarm:
                try:
                    self.alarm.init(period=_STALLED_MS, callback=_restart, hard=True)
                except TypeError:  # an older image
                    self.has_alarm = False
            return self.station.scan()
        finally:
            self.alarm.deinit()


def _restart(_: object) -> None:
    machine.reset()
