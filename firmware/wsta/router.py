"""Staying joined to the router, and telling the laptop where to find us."""

import socket
import time

import network


class Router:
    def __init__(self, config: dict) -> None:
        self.config = config
        self.drops = 0
        self.joined = False
        self.wait(0)
        self.station = network.WLAN(network.WLAN.IF_STA)
        self.station.active(True)
        self.station.config(pm=network.WLAN.PM_NONE)
        if not config.get("router_ssid"):
            self.station.disconnect()  # the SDK remembers an earlier router

    def wait(self, left_ms: int) -> None:
        """Set when maintain() next acts."""
        self.due = time.ticks_add(time.ticks_ms(), left_ms)

    def address(self) -> str:
        """Our IP address, or "" while we have none."""
        if self.station.isconnected() != self.joined:
            self.drops += self.joined
            self.joined = not self.joined
            self.wait(0 if self.joined else 3000)  # the SDK gets the first go at rejoining
        return self.station.ifconfig()[0] if self.joined else ""

    def maintain(self) -> None:
        """Announce ourselves every 2 s, or try to join every 20 s."""
        config, address = self.config, self.address()
        if time.ticks_diff(self.due, time.ticks_ms()) > 0:
            return
        self.wait(2000 if address else 20000)
        if not address:
            if config.get("router_ssid"):
                self.station.connect(config["router_ssid"], config["router_password"])
            return
        words, mask = address.split("."), self.station.ifconfig()[1].split(".")
        for index in range(4):  # the subnet's broadcast address
            words[index] = str(int(words[index]) | 255 ^ int(mask[index]))
        target = socket.getaddrinfo(".".join(words), config["announce_port"])[0][-1]
        text = f"qaknn {config['site']} {config.get('http_port', 80)} {config['name']}"
        client = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            client.sendto(text.encode(), target)
        finally:
            client.close()

    def make_way(self) -> None:
        """A scan during a join upsets both, so the join waits until the scans stop."""
        if not self.address():
            if self.station.status() != network.STAT_IDLE:
                self.station.disconnect()
            self.wait(3000)
