"""The laptop as a WSTA, whatever its system."""

import sys
import time
from collections.abc import Generator
from contextlib import suppress
from importlib import import_module

from qaknn.core.errors import LinkError, SiteError
from qaknn.core.names import bssid, quoted
from qaknn.core.scan import Scan, is_reading
from qaknn.sources.laptop.radio import Beacon, Listen, channel_at
from qaknn.sources.source import LAPTOP, HeardNetwork, WifiScanner, seconds_since
from qaknn.store.site import Site

_SYSTEMS = {"linux": "linux", "win32": "windows", "darwin": "macos"}
_TRIES = 3
_LONGEST_SCAN_S = 40.0  # one that took longer was interrupted by the lid
_REST_AFTER_A_REFUSAL_S = 5.0  # since the system may log each one


def system_radio() -> Listen:
    """Each system's library is installed on that system alone."""
    if sys.platform not in _SYSTEMS:
        raise SiteError("The laptop's Wi-Fi scans on Linux, Windows and macOS only. Use a board.")
    listen: Listen = import_module(f"qaknn.sources.laptop.{_SYSTEMS[sys.platform]}").listen
    return listen


class Laptop(WifiScanner):
    address = LAPTOP

    def __init__(self, name: str, site: Site) -> None:
        self.name = name
        self._site = site
        self._layout = site.layout  # the last that was valid
        self._radio = system_radio()
        self._scan_s: float | None = None
        self._rest_until = 0.0

    def close(self) -> None:
        """Nothing is held between scans."""

    def pace(self) -> str:
        return f"Wi-Fi scans, {self._scan_s:.0f} s each" if self._scan_s else "no scans yet"

    def scans(self, count: int) -> Generator[Scan, None, None]:
        for _ in range(count):
            with suppress(SiteError, OSError):
                self._layout = self._site.layout
            if not self._layout.bssids:
                raise SiteError(
                    "The site has no AP to listen for yet. Use the building's own with "
                    f"`qaknn adopt {quoted(self._site.path)} --wsta {quoted(self.name)}`."
                )
            levels = {at: network.rssi_dbm for at, network in self._scan().items()}
            delay_s = round((self._scan_s or 0) / 2, 3)  # the order of its channels is not known
            yield Scan(round(time.time(), 3), levels, self.name, delay_s=delay_s)

    def networks(self, count: int) -> list[dict[str, HeardNetwork]]:
        return [self._scan() for _ in range(count)]

    def _scan(self) -> dict[str, HeardNetwork]:
        time.sleep(max(self._rest_until - time.monotonic(), 0))
        try:
            readings = self._new_readings()
        except LinkError:
            self._rest_until = time.monotonic() + _REST_AFTER_A_REFUSAL_S
            raise
        return {
            address: HeardNetwork(channel_at(reading.frequency_mhz), reading.rssi_dbm)
            for reading in readings
            if (address := bssid(reading.bssid)) and is_reading(reading.rssi_dbm)
        }

    def _new_readings(self) -> list[Beacon]:
        for _ in range(_TRIES):
            asked_at = time.time()
            readings = self._radio()
            took_s = seconds_since(asked_at)
            if readings and took_s <= _LONGEST_SCAN_S:
                self._scan_s = took_s
                return readings
        raise LinkError(
            "The laptop's Wi-Fi hears no network, or only repeats an old scan. "
            "If networks are in range, turn Wi-Fi off and on."
        )
