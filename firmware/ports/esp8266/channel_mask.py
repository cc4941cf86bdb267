"""Scans of chosen channels only, by editing the SDK's channel table while they run.

channel_table.py describes the table. Every write is behind its checks.
"""

import sys

from machine import mem32
from micropython import const

_CHANNELS = const(14)
_ENTRY_BYTES = const(12)
_SCANNED = const(0x83)
_SKIPPED = const(0x81)
_PLAIN_LISTEN_MS = const(120)
_LISTEN_MIN = const(48)
_LISTEN_MAX = const(52)
_ALL_CHANNELS = list(range(1, _CHANNELS + 1))


class ChannelMask:
    def __init__(self, table: int, state: int) -> None:
        self.table = table
        self.state = state
        self._write(_ALL_CHANNELS, _PLAIN_LISTEN_MS)  # a soft reset leaves an edit in place

    def apply(self, channels: list, listen_ms: int) -> None:
        """It stays until restore(), so only the first scan of a batch pays for it."""
        if listen_ms != self.listen_ms or channels != self.channels:
            self._write(list(channels), listen_ms)

    def restore(self) -> None:
        self.apply(_ALL_CHANNELS, _PLAIN_LISTEN_MS)

    def _write(self, channels: list, listen_ms: int) -> None:
        self.listen_ms = 0  # unknown, should Ctrl-C come in the middle
        for index in range(_CHANNELS):
            flags = _SCANNED if index + 1 in channels else _SKIPPED
            mem32[self.table + _ENTRY_BYTES * index] = flags
        mem32[self.state + _LISTEN_MIN] = listen_ms
        mem32[self.state + _LISTEN_MAX] = listen_ms
        self.channels = channels
        self.listen_ms = listen_ms


def find() -> "ChannelMask | None":
    import channel_table

    del sys.modules["channel_table"]  # it is needed once, so the heap is given back
    addresses = channel_table.find()
    return ChannelMask(*addresses) if addresses else None
