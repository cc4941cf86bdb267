"""Joining the router, and then telling the laptop where to find us."""

import socket

from micropython import const

from router import Router
from settings import config

_ANNOUNCE_EVERY_MS = const(2000)
_JOIN_EVERY_MS = const(20_000)


def act(router: Router) -> None:
    router.act_in(_ANNOUNCE_EVERY_MS if router.is_joined else _JOIN_EVERY_MS)
    if router.is_joined:
        _announce(router)
    elif config.get("router_ssid"):
        router.leave()  # an ESP32 refuses to start a join during another
        router.has_left = False
        router.station.connect(config["router_ssid"], config["router_password"])


def _announce(router: Router) -> None:
    address, netmask = router.station.ifconfig()[:2]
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
