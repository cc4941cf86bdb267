"""A line of JSON on the serial port for each fix, for a robot's controller."""

import json
import select
import sys
import time

from micropython import const

from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Any

    from locator import Locator

_QUIET_MS = const(5000)  # after a laptop's last word on the serial port, or a piece of a table


class Printer:
    def __init__(self, locator: "Locator") -> None:
        self.locator = locator
        self.serial = select.poll()
        self.serial.register(sys.stdin, select.POLLIN)
        self.window: list = []
        self.window_began = time.ticks_ms()
        self.paused_since: Any = None
        self.scans_by_usb: int | None = None  # the count of scans, while a laptop is on the port

    def step(self) -> bool:
        """One scan at a time, so that a request waits no longer. False while there is a pause."""
        # Each scan would cancel the join.
        if self.is_paused() or self.locator.scanner.router.is_joining:
            return False
        try:
            self.scan()
        except Refusal as refusal:
            print(refusal.line(), end="")
            self.pause()
        # A long request that came during a scan would overflow the serial port's buffer.
        if self.serial.poll(0):
            self.pause()
            self.scans_by_usb = self.locator.scanner.count
        return True

    def scan(self) -> None:
        locator = self.locator
        if not self.window:
            self.window_began = time.ticks_ms()
        elif locator.is_overdue(self.window_began):  # requests came between, so one scan must do
            self.window = []
        self.window.append(locator.scan())
        if locator.is_enough(self.window, self.window_began):
            window = self.window
            self.window = []
            print(json.dumps(locator.locate(window)))

    def pause(self) -> None:
        self.window = []
        self.paused_since = time.ticks_ms()

    def is_paused(self) -> bool:
        if self.paused_since is None:
            return False
        scans = self.locator.scanner.count
        if self.scans_by_usb not in (None, scans):  # it is still at work
            self.pause()
            self.scans_by_usb = scans
        if time.ticks_diff(time.ticks_ms(), self.paused_since) > _QUIET_MS:
            self.paused_since = None
            self.scans_by_usb = None
        return True
