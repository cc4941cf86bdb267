"""What each system's Wi-Fi must give."""

from collections.abc import Callable
from typing import NamedTuple

NO_ADAPTER = "This computer has no Wi-Fi adapter that can scan. Plug one in, or use a board."


class Beacon(NamedTuple):
    bssid: str
    frequency_mhz: int
    rssi_dbm: int


# One scan, with nothing that was heard before the call. It is empty if the system had only its
# cache to offer. May raise LinkError.
Listen = Callable[[], list[Beacon]]


def channel_at(frequency_mhz: int) -> int | None:
    """None at 6 GHz, where the numbers of the other bands recur."""
    if frequency_mhz == 2484:
        return 14
    if 2412 <= frequency_mhz <= 2472:
        return (frequency_mhz - 2407) // 5
    if 5150 <= frequency_mhz < 5925:
        return (frequency_mhz - 5000) // 5
    return None
