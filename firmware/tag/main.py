"""Starts the tag."""

import beacon

beacon.start()
