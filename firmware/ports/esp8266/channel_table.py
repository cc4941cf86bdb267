"""Finding the SDK's channel table and scan state in RAM, by reading only.

Their layout is undocumented, and this has never run on a real board. With the table at T:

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


def find() -> tuple:
    """T and S. Nothing, unless this is the known SDK and exactly one table matches."""
    if os.uname().release != "2.2.0-dev(9422289)":
        return ()
    ram = uctypes.bytearray_at(_RAM_START, _RAM_END - _RAM_START)
    tables = []
    offset = -1
    # The first entry has 2412 MHz, then channel 1. A loop over the addresses would take 2.9 s.
    while (offset := ram.find(b"\x6c\x09\x01", offset + 1)) >= 0:
        candidate = _RAM_START + offset - _MHZ
        if _is_table(candidate):
            tables.append(candidate)
    if len(tables) != 1:
        return ()
    state = mem32[tables[0] + _STATE_POINTER]
    return (tables[0], state) if _is_state(state) else ()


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
