"""The two shapes of a WSTA: a scanner is asked for scans, and a source emits events."""

import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Protocol, Self

from qaknn.core.names import bssid
from qaknn.core.scan import Scan
from qaknn.tracking.events import Event, Pace

LAPTOP = "laptop"  # the address of the computer's own Wi-Fi, and its usual name

Emit = Callable[[Event], object]


class Source(Protocol):
    name: str
    pace: Pace

    @property
    def address(self) -> str: ...

    def start(self, emit: Emit) -> None: ...

    def stop(self) -> None:
        """It does not wait."""

    def describe(self) -> str:
        """The kind of scan and its measured rate, in a few words."""


class Scanner(Protocol):
    name: str

    def scans(self, count: int) -> Generator[Scan, None, None]:
        """`count` scans, each taken after this call and none twice. May raise LinkError."""

    def pace(self) -> str:
        """The kind of scan and its measured rate, in a few words."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class HeardNetwork:
    channel: int | None  # a phone does not say
    rssi_dbm: int


class WifiScanner(Scanner, Protocol):
    """A WSTA of any kind, as `connect` gives it. It can be used again after `close`."""

    @property
    def address(self) -> str: ...

    def networks(self, count: int) -> list[dict[str, HeardNetwork]]:
        """So many new scans of everything in range, by BSSID."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def networks_in(scans: Iterable[Scan]) -> list[dict[str, HeardNetwork]]:
    """For a device that reports everything in range, but no channels."""
    return [
        {
            at: HeardNetwork(None, round(dbm))
            for ap, dbm in scan.rssi_dbm.items()
            if (at := bssid(ap))
        }
        for scan in scans
    ]


def seconds_since(wall_time: float) -> float:
    """By the wall clock, since the monotonic one stands still while a laptop sleeps."""
    return abs(time.time() - wall_time)
