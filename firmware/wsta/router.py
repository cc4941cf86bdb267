"""Staying joined to the router, and telling the laptop where to find us."""

import socket
import time

import network
from micropython import const

import port

_ANNOUNCE_EVERY_MS = const(2000)
_JOIN_EVERY_MS = const(20_000)
_JOIN_TAKES_MS = const(10_000)
_JOIN_DELAY_MS = const(3000)


class Router:
    def __init__(self, config: dict, station: network.WLAN) -> None:
        self.drops = 0
        self._config = config
        self._station = station
        self._is_joined = False
        self._has_left = False  # until then the SDK may try to join by itself
        self._failure = ""  # why a join last failed
        self._act_in(0)

    def address(self) -> str:
        """Our IP address, or "" while we have none."""
        return self._station.ifconfig()[0] if self._check() else ""

    def state(self) -> str:
        """One word for /health. A failure stands until a join succeeds."""
        if self._check():
            return "joined"
        if not self._config.get("router_ssid"):
            return "none"
        return self._failure or "joining"

    def is_joining(self) -> bool:
        """Whether a join has lately begun, and may yet succeed."""
        if self._is_joined or self._has_left or self._station.status() in port.JOIN_FAILURES:
            return False
        return self._due_in_ms() > _JOIN_EVERY_MS - _JOIN_TAKES_MS

    def maintain(self) -> None:
        """Announce ourselves or try to join, if it is time to."""
        is_joined = self._check()
        if self._due_in_ms() > 0:
            return
        self._act_in(_ANNOUNCE_EVERY_MS if is_joined else _JOIN_EVERY_MS)
        if is_joined:
            self._announce()
        elif self._config.get("router_ssid"):
            self.leave()  # an ESP32 refuses to start a join during another
            self._has_left = False
            self._station.connect(self._config["router_ssid"], self._config["router_password"])

    def make_way(self) -> None:
        """End a join that is under way: a scan during one upsets both."""
        if self._check():
            return
        if not self._has_left or self._station.status() == network.STAT_CONNECTING:
            self.leave()

    def postpone_join(self) -> None:
        """The host is scanning, and its next request would only end a join again."""
        if not self._is_joined:
            self._act_in(_JOIN_DELAY_MS)

    def leave(self) -> None:
        self._station.disconnect()
        self._has_left = True

    def _check(self) -> bool:
        """Whether we are joined. It also notes what has changed since the last look."""
        is_joined = self._station.isconnected()
        if is_joined != self._is_joined:
            self._is_joined = is_joined
            self._has_left = False
            self._failure = ""
            self.drops += not is_joined
            self._act_in(0 if is_joined else _JOIN_DELAY_MS)  # the SDK gets the first go
        if not (is_joined or self._has_left):
            self._failure = port.JOIN_FAILURES.get(self._station.status(), self._failure)
        return is_joined

    def _act_in(self, delay_ms: int) -> None:
        self._due = time.ticks_add(time.ticks_ms(), delay_ms)

    def _due_in_ms(self) -> int:
        return time.ticks_diff(self._due, time.ticks_ms())

    def _announce(self) -> None:
        config = self._config
        address, netmask = self._station.ifconfig()[:2]
        broadcast = [
            str(int(octet) | 255 ^ int(mask))
            for octet, mask in zip(address.split("."), netmask.split("."))
        ]
        everyone = socket.getaddrinfo(".".join(broadcast), config["announce_port"])[0][-1]
        text = f"qaknn {config['site']} {config.get('http_port', 80)} {config['name']}"
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            sender.sendto(text.encode(), everyone)
        finally:
            sender.close()
