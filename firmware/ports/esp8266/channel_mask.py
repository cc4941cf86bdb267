"""Scans of chosen channels only, by editing the SDK's channel table for the length of one scan.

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


class ChannelMask:
    def __init__(self, table: int, state: int) -> None:
        self.table = table
        self.state = state
        self._choose([])
        self.restore()  # a soft reset in the middle of a scan leaves the edit in place

    def apply(self, channels: list, listen_ms: int) -> None:
        if channels != self.channels:
            self._choose(channels)
        self._write(_SKIPPED, listen_ms)

    def restore(self) -> None:
        self._write(_SCANNED, _PLAIN_LISTEN_MS)

    def _choose(self, channels: list) -> None:
        self.other_entries = [
            self.table + _ENTRY_BYTES * index
            for index in range(_CHANNELS)
            if index + 1 not in channels
        ]
        self.channels = list(channels)

    def _write(self, flags: int, listen_ms: int) -> None:
        words = mem32  # a local name is found faster
        for entry in self.other_entries:
            words[entry] = flags
        words[self.state + _LISTEN_MIN] = listen_ms
        words[self.state + _LISTEN_MAX] = listen_ms


def find() -> "ChannelMask | None":
    import channel_table

    del sys.modules["channel_table"]  # it is needed once, so the heap is given back
    addresses = channel_table.find()
    return ChannelMask(*addresses) if addresses else None
