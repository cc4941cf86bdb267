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
_STALLED_MS = const(5000)  # the longest scan takes 2.1 s


def activate(interface: network.WLAN, standard: str) -> None:
    # A change of standard restarts both interfaces, so it comes first.
    modes = {"b": network.MODE_11B, "g": network.MODE_11G, "n": network.MODE_11N}
    network.phy_mode(modes[standard])
    interface.active(True)


class Radio:
    """The station as a scanner."""

    def __init__(self, station: network.WLAN) -> None:
        import channel_mask  # which an AP does without

        machine.freq(_CPU_HZ)  # the radio idles while Python works
        self._station = station
        self._mask = channel_mask.find()
        self.can_mask = self._mask is not None
        self._alarm = machine.Timer(-1)
        self._has_alarm = True

    def scan(self, listen_ms: int, channels: list) -> list:
        """A plain scan if `listen_ms` is 0. Raises MemoryError if the results do not fit."""
        if not (listen_ms and self._mask):
            return self._scan_watching_memory()
        try:
            self._mask.apply(channels, listen_ms)
            try:
                return self._scan_or_restart()
            except (OSError, MemoryError):
                # Watching costs a collection, so a fast scan does it only the second time.
                return self._scan_watching_memory()
        finally:
            self._mask.restore()  # rejoining the router uses the same table

    def _scan_watching_memory(self) -> list:
        """The port raises the same OSError for hearing nothing and for running out of memory.

        With the collector off, results that did not fit are still on the heap afterwards.
        """
        gc.collect()
        least_free_if_empty = gc.mem_free() * 3 // 4
        try:
            gc.disable()
            return self._scan_or_restart()
        except OSError:
            if gc.mem_free() < least_free_if_empty:
                raise MemoryError
            return []
        finally:
            gc.enable()

    def _scan_or_restart(self) -> list:
        """If the SDK refuses a scan, the port waits for ever, and runs only hard callbacks."""
        try:
            if self._has_alarm:
                try:
                    self._alarm.init(period=_STALLED_MS, callback=_restart, hard=True)
                except TypeError:  # an older image
                    self._has_alarm = False
            return self._station.scan()
        finally:
            self._alarm.deinit()


def _restart(_: object) -> None:
    machine.reset()
