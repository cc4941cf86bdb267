"""Staying joined to the router, and telling the laptop where to find us."""

import socket
import time

import network
from micropython import const

import port

_ANNOUNCE_EVERY_MS = const(2000)
_JOIN_EVERY_MS = const(20_000)
_JOIN_DELAY_MS = const(3500)  # longer than any scan


class Router:
    def __init__(self, config: dict, station: network.WLAN) -> None:
        self.drops = 0
        self.config = config
        self.station = station
        self.is_joined = False
        self.has_left = False  # until then the SDK may try to join by itself
        self.failure = ""  # why a join last failed
        self._act_in(0)

    def address(self) -> str:
        """Our IP address, or "" while we have none."""
        return self.station.ifconfig()[0] if self._check() else ""

    def state(self) -> str:
        """One word for /health. A failure stands until a join succeeds."""
        if self._check():
            return "joined"
        if not self.config.get("router_ssid"):
            return "none"
        return self.failure or "joining"

    def maintain(self) -> None:
        """Announce ourselves or try to join, if it is time to."""
        is_joined = self._check()
        if time.ticks_diff(self.due, time.ticks_ms()) > 0:
            return
        self._act_in(_ANNOUNCE_EVERY_MS if is_joined else _JOIN_EVERY_MS)
        if is_joined:
            self._announce()
        elif self.config.get("router_ssid"):
            self.leave()  # an ESP32 refuses to start a join during another
            self.has_left = False
            self.station.connect(self.config["router_ssid"], self.config["router_password"])

    def make_way(self) -> None:
        """A scan during a join upsets both, so the join waits until the scans stop."""
        if self._check():
            return
        if not self.has_left or self.station.status() == network.STAT_CONNECTING:
            self.leave()
        self._act_in(_JOIN_DELAY_MS)

    def leave(self) -> None:
        self.station.disconnect()
        self.has_left = True

    def _check(self) -> bool:
        """Whether we are joined. It also notes what has changed since the last look."""
        is_joined = self.station.isconnected()
        if is_joined != self.is_joined:
            self.is_joined = is_joined
            self.has_left = False
            self.failure = ""
            self.drops += not is_joined
            self._act_in(0 if is_joined else _JOIN_DELAY_MS)  # the SDK gets the first go
        if not (is_joined or self.has_left):
            self.failure = port.JOIN_FAILURES.get(self.station.status(), self.failure)
        return is_joined

    def _act_in(self, delay_ms: int) -> None:
        self.due = time.ticks_add(time.ticks_ms(), delay_ms)

    def _announce(self) -> None:
        config = self.config
        address, netmask = self.station.ifconfig()[:2]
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
