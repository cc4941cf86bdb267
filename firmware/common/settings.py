"""The small file that flashing leaves on every board."""

import json

import network


def load() -> dict:
    """Also sets the 802.11 standard, which restarts both interfaces and so must come first."""
    with open("config.json") as file:
        config = json.load(file)
    modes = network.MODE_11B, network.MODE_11G, network.MODE_11N
    network.phy_mode(modes["bgn".index(config.get("standard", "g"))])
    return config
