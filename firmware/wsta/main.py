"""Starts the WSTA."""

import gc

import network

# First, so that no later failure leaves the image's own AP on with its public password.
network.WLAN(network.WLAN.IF_AP).active(False)

# With garbage collected at once, all that lasts lies close together, and the rest is in one piece.
gc.threshold(512)
import server  # noqa: E402

listener = server.start()
gc.threshold(-1)
server.run(listener)
