"""Starts the AP."""

import network

try:
    import access_point

    access_point.start()
except BaseException:
    # Half set up, the board could still be the image's own AP with its public password.
    network.WLAN(network.WLAN.IF_AP).active(False)
    raise
