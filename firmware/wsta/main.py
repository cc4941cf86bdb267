"""Starts the WSTA."""

import network

# First, so that no later failure leaves the image's own AP on with its public password.
network.WLAN(network.WLAN.IF_AP).active(False)

import server  # noqa: E402

server.run()
