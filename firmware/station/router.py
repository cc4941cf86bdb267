"""Whether we are joined to the router, and when to act on that."""

import time

import network
from micropython import const

import port

_ANNOUNCE_EVERY_MS = const(2000)
_JOIN_MS = const(5000)  # a join takes about 3 s. One that is still under way gets this once more.
_JOIN_DELAY_MS = const(3500)  # longer than any scan
_FIRST_REST_MS = const(2000)  # after a join has failed. It doubles with each failure.
_MOST_DOUBLINGS = const(4)


class Router:
    def __init__(self, station: network.WLAN) -> None:
        self.drops = 0
        self.station = station
        self.is_joined = False
        self.is_joining = True  # the SDK may be at it by itself
        self.has_had_more_time = False
        self.failures = 0  # of joins in a row
        self.failure = ""  # why a join last failed
        self.act_in(0)

    def maintain(self) -> None:
        """Announce ourselves, or begin or end a join, if it is time to."""
        self.check()
        if time.ticks_diff(self.due, time.ticks_ms()) > 0:
            return
        self.act_in(_ANNOUNCE_EVERY_MS if self.is_joined else _JOIN_MS)
        import joining

        if self.is_joined:
            joining.announce(self.station)
        elif not self.is_joining:
            self.is_joining = joining.join(self.station, self.failures)
            self.has_had_more_time = False
        elif self.has_had_more_time or self.is_out_of_range():
            self.leave()
            self.act_in(_FIRST_REST_MS << min(self.failures, _MOST_DOUBLINGS))
            self.failures += 1
        else:
            self.has_had_more_time = True

    def is_out_of_range(self) -> bool:
        """The status may be that of the join before, so every third join does not go by it."""
        status = self.station.status()
        return port.JOIN_FAILURES.get(status) == "no-router" and self.failures % 3 != 2

    def end_join(self) -> None:
        """A scan during a join upsets both."""
        if self.check():
            return
        if self.is_joining or self.station.status() == network.STAT_CONNECTING:
            self.leave()
            self.postpone_join()

    def postpone_join(self) -> None:
        if not self.is_joined:
            self.act_in(_JOIN_DELAY_MS)

    def leave(self) -> None:
        self.station.disconnect()
        self.is_joining = False

    def check(self) -> bool:
        """Whether we are joined. It also notes what has changed since the last look."""
        is_joined = self.station.isconnected()
        if is_joined != self.is_joined:
            self.is_joined = is_joined
            self.is_joining = not is_joined  # the SDK gets the first go
            self.has_had_more_time = True
            self.failures = 0
            self.failure = ""
            self.drops += not is_joined
            self.act_in(0 if is_joined else _JOIN_MS)
        if self.is_joining:
            self.failure = port.JOIN_FAILURES.get(self.station.status(), self.failure)
        return is_joined

    def act_in(self, delay_ms: int) -> None:
        self.due = time.ticks_add(time.ticks_ms(), delay_ms)
