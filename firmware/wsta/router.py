"""Whether we are joined to the router, and when to act on that."""

import time

import network
from micropython import const

import port

_ANNOUNCE_EVERY_MS = const(2000)
_JOIN_EVERY_MS = const(20_000)
_JOIN_DELAY_MS = const(3500)  # longer than any scan


class Router:
    def __init__(self, station: network.WLAN) -> None:
        self.drops = 0
        self.station = station
        self.is_joined = False
        self.has_left = False  # until then the SDK may try to join by itself
        self.failure = ""  # why a join last failed
        self.act_in(0)

    def maintain(self) -> None:
        """Announce ourselves or try to join, if it is time to."""
        self.check()
        if time.ticks_diff(self.due, time.ticks_ms()) > 0:
            return
        self.act_in(_ANNOUNCE_EVERY_MS if self.is_joined else _JOIN_EVERY_MS)
        import joining

        if self.is_joined:
            joining.announce(self.station)
        elif joining.join(self.station):
            self.has_left = False

    def pause_joining(self) -> None:
        """A scan during a join upsets both, so the join waits until the scans stop."""
        if self.check():
            return
        if not self.has_left or self.station.status() == network.STAT_CONNECTING:
            self.leave()
        self.act_in(_JOIN_DELAY_MS)

    def leave(self) -> None:
        self.station.disconnect()
        self.has_left = True

    def check(self) -> bool:
        """Whether we are joined. It also notes what has changed since the last look."""
        is_joined = self.station.isconnected()
        if is_joined != self.is_joined:
            self.is_joined = is_joined
            self.has_left = False
            self.failure = ""
            self.drops += not is_joined
            self.act_in(0 if is_joined else _JOIN_DELAY_MS)  # the SDK gets the first go
        if not (is_joined or self.has_left):
            self.failure = port.JOIN_FAILURES.get(self.station.status(), self.failure)
        return is_joined

    def act_in(self, delay_ms: int) -> None:
        self.due = time.ticks_add(time.ticks_ms(), delay_ms)
