"""From scans to a fix, by the table on the flash. docs/firmware.md gives the table's format."""

import json
import time

from micropython import const

import heap

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Any, Iterable  # noqa: UP035

    from scanner import Scanner

_FORMAT = const(1)
_LONGEST_WINDOW_MS = const(2000)  # ten plain scans would take 21 s, in which a robot goes far


class Locator:
    """Raises OSError if there is no table, and ValueError if it cannot be read."""

    def __init__(self, scanner: "Scanner", path: str = "table.bin") -> None:
        self.scanner = scanner
        self.path = path
        with open(path, "rb") as file:
            about = json.loads(file.readline())
            if not isinstance(about, dict) or about.get("format") != _FORMAT:
                raise ValueError("this table is of another format: run qaknn embed SITE")
            self.bssids = file.read(6 * about["aps"])
        self.id = about["id"]
        self.channels = about["channels"]
        self.scans = about["window"]

    def fix(self, scans: int = 0) -> dict:
        """From new scans: so many, or else the site's window, cut short after two seconds."""
        began = time.ticks_ms()
        window = [self.scan()]
        while len(window) < scans if scans else not self.is_enough(window, began):
            window.append(self.scan())
        return self.locate(window)

    def lines(self, scans: int) -> "Iterable[str]":
        """The reply to /position."""
        yield json.dumps(self.fix(scans)) + "\n"

    def scan(self) -> bytes:
        """A byte for each AP: its level without the minus sign, or 0 if it was not heard."""
        scanner = self.scanner
        try:
            levels = scanner.scan(
                scanner.usual_listen_ms(self.channels), self.channels, self.bssids
            )
        finally:
            scanner.radio.rest()
        return bytes([-(level or 0) for level in levels])

    def is_enough(self, window: list, began: "Any") -> bool:
        return len(window) >= self.scans or self.is_overdue(began)

    def is_overdue(self, began: "Any") -> bool:
        return not 0 <= time.ticks_diff(time.ticks_ms(), began) < _LONGEST_WINDOW_MS

    def locate(self, window: list) -> dict:
        heap.tidy()
        import matching

        with open(self.path, "rb") as file:
            about = json.loads(file.readline())
            file.read(len(self.bssids))
            return matching.locate(file, window, about)
