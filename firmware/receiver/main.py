"""Starts the receiver."""

import receiver

receiver.run()
