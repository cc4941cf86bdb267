"""An AP only has to be heard: the SDK sends beacons and answers probes once it is set up."""

import network

_WPA2 = 3

access_point = network.WLAN(network.WLAN.IF_AP)


def start() -> None:
    import settings

    config = settings.load()
    access_point.active(True)
    # A station that hunts for a router drags the AP off its channel.
    network.WLAN(network.WLAN.IF_STA).active(False)
    access_point.config(
        ssid=config["ssid"], channel=config.get("channel", 4), security=_WPA2, key=config["key"]
    )
    # The power is not stored, and other settings reset it.
    access_point.config(txpower=config.get("txpower_dbm", 17))
    print("qaknn AP", access_point.config("ssid"), access_point.config("mac").hex(":"), "ready")


try:
    start()
except BaseException:
    # Half set up, the board could still be the image's own AP with its public password.
    access_point.active(False)
    raise
