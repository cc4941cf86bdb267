"""An AP only has to be heard: the SDK sends beacons and answers probes once it is set up."""

from network import WLAN

import port
from settings import config

_WPA2 = 3


def start() -> None:
    interface = WLAN(WLAN.IF_AP)
    port.activate(interface, config.get("standard", "g"))
    # A station that hunts for a router drags the AP off its channel.
    WLAN(WLAN.IF_STA).active(False)
    interface.config(
        ssid=config["ssid"],
        channel=config.get("channel", 4),
        security=_WPA2,
        key=config["key"],
    )
    # The power is not stored, and other settings reset it.
    wanted_dbm = config.get("txpower_dbm", 17)
    interface.config(txpower=min(max(wanted_dbm, port.MIN_TXPOWER_DBM), port.MAX_TXPOWER_DBM))
    print("qaknn AP", interface.config("ssid"), interface.config("mac").hex(":"), "ready")
