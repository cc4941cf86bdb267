"""What is particular to the ESP32, C3, S3 and C6. The ESP8266's module has the same names."""

import gc
import time

import network

NAME = "esp32"
MIN_TXPOWER_DBM = 2
MAX_TXPOWER_DBM = 21
CRASH_CAUSES = (3,)  # a watchdog; a panic has cause 2, but so has the reset that ends an upload
JOIN_FAILURES = {  # by WLAN.status(), which passes on the SDK's reason
    15: "wrong-password",  # the key exchange timed out
    202: "wrong-password",
    204: "wrong-password",
    201: "no-router",
    212: "no-router",  # too weak
    200: "failed",
    203: "failed",
    210: "failed",  # this and the next: the router's kind of security does not suit
    211: "failed",
}

_PROTOCOLS = {"b": 1, "g": 3, "n": 7}  # a bit for each standard that is allowed
_LOW_TXPOWER_DBM = 8.5
_SHORTEST_SCAN_MS = 500  # a real one takes 2 s
_SCAN_ATTEMPTS = 5
_RETRY_MS = 200


def activate(interface: network.WLAN, standard: str) -> None:
    interface.active(True)
    interface.config(protocol=_PROTOCOLS[standard])


def prepare_join(station: network.WLAN, failures: int) -> None:
    """Some boards, such as the C3 SuperMini, are heard only at low power, so the two take turns."""
    station.config(txpower=_LOW_TXPOWER_DBM if failures % 2 else MAX_TXPOWER_DBM)


class Radio:
    """The station as a scanner. Its scans are always plain."""

    def __init__(self, station: network.WLAN) -> None:
        self.station = station
        # Left to retry for ever, the port reports a wrong password as a join under way.
        station.config(reconnects=2)

    def can_mask(self) -> bool:
        return False

    def rest(self) -> None:
        pass  # a scan leaves nothing to undo

    def scan(self, listen_ms: int, channels: list) -> list:
        """Raises OSError if the SDK keeps refusing."""
        gc.collect()  # so that the results are not scattered among garbage
        for _ in range(_SCAN_ATTEMPTS):
            start = time.ticks_ms()
            networks = self.station.scan()
            # A refused scan gives [] like one that heard nothing, but gives it at once.
            if networks or time.ticks_diff(time.ticks_ms(), start) >= _SHORTEST_SCAN_MS:
                return networks
            time.sleep_ms(_RETRY_MS)
        raise OSError("scan refused")
