"""A line of JSON on the serial port for each fix, for a robot's controller."""

import json
import select
import sys
import time

from locator import Locator

QUIET_MS = 5000  # after a laptop's last word on the serial port
JOIN_MS = 15000  # scans keep a board from joining its router, so the router gets the first turn


class Printer:
    def __init__(self, locator: Locator) -> None:
        self.locator = locator
        self.serial = select.poll()
        self.serial.register(sys.stdin, select.POLLIN)
        self.window: list = []
        self.window_began = time.ticks_ms()
        self.joining_since: int | None = time.ticks_ms()
        self.paused_since: int | None = None
        self.scans_at_pause = 0

    def step(self) -> bool:
        """One scan at a time, so that a request waits no longer. False while there is a pause."""
        if self.is_joining() or self.is_paused():
            return False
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
        # A long request that came during a scan would overflow the serial port's buffer.
        if self.serial.poll(0):
            self.pause()
        return True

    def pause(self) -> None:
        self.window = []
        self.paused_since = time.ticks_ms()
        self.scans_at_pause = self.locator.scanner.count

    def is_paused(self) -> bool:
        if self.paused_since is None:
            return False
        if self.locator.scanner.count != self.scans_at_pause:  # the laptop is still at work
            self.pause()
        if time.ticks_diff(time.ticks_ms(), self.paused_since) > QUIET_MS:
            self.paused_since = None
        return True

    def is_joining(self) -> bool:
        if self.joining_since is None:
            return False
        router = self.locator.scanner.router
        has_had_its_turn = time.ticks_diff(time.ticks_ms(), self.joining_since) > JOIN_MS
        if has_had_its_turn or router.address() or not router.config.get("router_ssid"):
            self.joining_since = None
        return True
