"""Scans of chosen channels only, by editing the SDK's channel table for the length of one scan.

This is undocumented, and has never run on a real board. Every write is behind the checks in
find_table(), and is undone before scan() returns. With the table at T:

    T - 128        pointer S to the scan state
    T - 4          the number of channels, 14
    T + 12 * i     flags of channel i + 1: 0x83 scans it, 0x81 skips it; then its MHz and number
    S + 48, + 52   active listening times in ms, normally 120
    S + 56         passive listening time, 360
"""

import os

from machine import mem8, mem16, mem32
from network import WLAN


def find_table() -> int:
    """The table's address, or 0 unless this is the known SDK and exactly one matches."""
    if os.uname().release != "2.2.0-dev(9422289)":
        return 0
    start, end, found = 0x3FFE8000, 0x3FFF8000, 0
    for table in range(start + 128, end - 14 * 12 + 4, 4):
        for index in range(14):
            at = table + 12 * index
            if mem16[at + 4] != (2484 if index == 13 else 2412 + 5 * index):
                break
            # Either flag will do: a soft reset in the middle of a scan leaves the edit in place.
            if mem32[at] | 2 != 0x83 or mem8[at + 6] != index + 1 or mem32[table - 4] != 14:
                break
        else:
            if found:
                return 0
            found = table
    state = found and mem32[found - 128]
    if state % 4 or not start <= state <= end - 60 or mem32[state + 56] != 360:
        return 0
    return found if 30 <= mem32[state + 48] <= 120 and 30 <= mem32[state + 52] <= 120 else 0


def scan(station: WLAN, table: int, channels: list, listen_ms: int) -> list:
    try:
        write(table, channels, listen_ms)
        return station.scan()
    finally:
        write(table, range(1, 15), 120)  # rejoining the router uses the same table


def write(table: int, channels: "list | range", listen_ms: int) -> None:
    for index in range(14):
        mem32[table + 12 * index] = 0x83 if index + 1 in channels else 0x81
    state = mem32[table - 128]
    mem32[state + 48] = mem32[state + 52] = listen_ms
