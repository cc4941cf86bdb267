"""Starts the WSTA."""

import gc

import network

# First, so that no later failure leaves the image's own AP on with its public password.
network.WLAN(network.WLAN.IF_AP).active(False)

# With garbage collected at once, the modules lie close together and leave the heap in one piece.
gc.threshold(512)
import server  # noqa: E402

gc.threshold(-1)
server.run()
