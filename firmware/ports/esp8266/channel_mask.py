"""Scans of chosen channels only, by editing the SDK's channel table for the length of one scan.

This is undocumented, and has never run on a real board. Every write is behind the checks in
find(). With the table at T:

    T - 128        pointer S to the scan state
    T - 4          the number of channels, 14
    T + 12 * i     flags of channel i + 1: 0x83 scans it, 0x81 skips it; then its MHz and number
    S + 48, + 52   active listening times in ms, normally 120
    S + 56         passive listening time, 360
"""

import os

import uctypes
from machine import mem8, mem16, mem32
from micropython import const

_RAM_START = const(0x3FFE8000)
_RAM_END = const(0x3FFF8000)
_CHANNELS = const(14)
_ENTRY_BYTES = const(12)
_SCANNED = const(0x83)
_SKIPPED = const(0x81)
_PLAIN_LISTEN_MS = const(120)
_PASSIVE_LISTEN_MS = const(360)

# Offsets from the table, from one of its entries, and from the scan state.
_STATE_POINTER = const(-128)
_COUNT = const(-4)
_MHZ = const(4)
_NUMBER = const(6)
_LISTEN_MIN = const(48)
_LISTEN_MAX = const(52)
_LISTEN_PASSIVE = const(56)


class ChannelMask:
    def __init__(self, table: int, state: int) -> None:
        self._table = table
        self._state = state
        self._choose([])
        self.restore()  # a soft reset in the middle of a scan leaves the edit in place

    def apply(self, channels: list, listen_ms: int) -> None:
        if channels != self._channels:
            self._choose(channels)
        self._write(_SKIPPED, listen_ms)

    def restore(self) -> None:
        self._write(_SCANNED, _PLAIN_LISTEN_MS)

    def _choose(self, channels: list) -> None:
        self._other_entries = [
            self._table + _ENTRY_BYTES * index
            for index in range(_CHANNELS)
            if index + 1 not in channels
        ]
        self._channels = list(channels)

    def _write(self, flags: int, listen_ms: int) -> None:
        words = mem32  # a local name is found faster
        for entry in self._other_entries:
            words[entry] = flags
        words[self._state + _LISTEN_MIN] = listen_ms
        words[self._state + _LISTEN_MAX] = listen_ms


def find() -> "ChannelMask | None":
    """None, unless this is the known SDK and exactly one table matches."""
    if os.uname().release != "2.2.0-dev(9422289)":
        return None
    ram = uctypes.bytearray_at(_RAM_START, _RAM_END - _RAM_START)
    tables = []
    offset = -1
    # The first entry has 2412 MHz, then channel 1. A loop over the addresses would take 2.9 s.
    while (offset := ram.find(b"\x6c\x09\x01", offset + 1)) >= 0:
        candidate = _RAM_START + offset - _MHZ
        if _is_table(candidate):
            tables.append(candidate)
    if len(tables) != 1:
        return None
    state = mem32[tables[0] + _STATE_POINTER]
    return ChannelMask(tables[0], state) if _is_state(state) else None


def _is_table(table: int) -> bool:
    if table % 4 or not _RAM_START - _STATE_POINTER <= table <= _RAM_END - _CHANNELS * _ENTRY_BYTES:
        return False
    for index in range(_CHANNELS):
        entry = table + _ENTRY_BYTES * index
        mhz = 2484 if index == _CHANNELS - 1 else 2412 + 5 * index
        if mem16[entry + _MHZ] != mhz or mem8[entry + _NUMBER] != index + 1:
            return False
        if mem32[entry] not in (_SCANNED, _SKIPPED):
            return False
    return mem32[table + _COUNT] == _CHANNELS


def _is_state(state: int) -> bool:
    if state % 4 or not _RAM_START <= state < _RAM_END - _LISTEN_PASSIVE:
        return False
    return (
        mem32[state + _LISTEN_PASSIVE] == _PASSIVE_LISTEN_MS
        and 30 <= mem32[state + _LISTEN_MIN] <= _PLAIN_LISTEN_MS
        and 30 <= mem32[state + _LISTEN_MAX] <= _PLAIN_LISTEN_MS
    )
