"""Joining the router, and then telling the laptop where to find us."""

import socket

from network import WLAN

import port
from settings import config


def join(station: WLAN, failures: int) -> bool:
    """Begin a join. False if the board was given no router."""
    if not config.get("router_ssid"):
        return False
    station.disconnect()  # an ESP32 refuses to start a join during another
    port.prepare_join(station, failures)
    station.connect(config["router_ssid"], config["router_password"])
    return True


def announce(station: WLAN) -> None:
    if "announce_port" not in config:  # nobody looks for a receiver
        return
    address, netmask = station.ifconfig()[:2]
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
