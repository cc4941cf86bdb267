"""Taking scans: plain ones, or fast ones once this board has passed the self-test."""

import gc
import json
import os
import struct

import machine

import channel_mask
from router import Router


class Scanner:
    def __init__(self, router: Router) -> None:
        self.router = router
        self.table = -1  # not searched for until it is needed
        self.heard = bytearray(8 * 96)  # for each network: BSSID, channel, -RSSI
        self.count = 0
        self.tried = False
        try:
            with open("fast.json") as file:
                self.listen_ms, self.channels = json.load(file)
        except (OSError, ValueError):
            self.listen_ms, self.channels = 0, []  # 0 means plain scans
        # Causes 1 to 3 are crashes. Fast scans are the first suspect, so a crash ends them.
        if self.listen_ms and (1 <= machine.reset_cause() <= 3 or not self.can_mask()):
            self.keep(0, [])

    def can_mask(self) -> bool:
        if self.table < 0:
            self.table = channel_mask.find_table()
        return self.table > 0

    def keep(self, listen_ms: int, channels: list) -> None:
        """Record what the self-test found."""
        if listen_ms:
            if not self.tried:
                raise ValueError("run the self-test first")
            with open("fast.json", "w") as file:
                json.dump([listen_ms, channels], file)
        elif self.listen_ms:
            os.remove("fast.json")
        self.listen_ms, self.channels = listen_ms, channels

    def choose(self, listen_ms: int, channels: list) -> int:
        """How long to listen. A time of 30 ms or more starts a trial, and -1 leaves it to us."""
        if listen_ms > 0:
            if not (channels and self.can_mask()):
                raise ValueError("this board cannot mask channels")
            self.keep(0, [])  # so a reset during the trial leaves plain scans
            self.tried = True
        if listen_ms >= 0:
            return listen_ms
        for channel in channels:
            if self.listen_ms and channel not in self.channels:
                return 120  # APs that were not tested may answer late, so wait for a beacon
        return self.listen_ms

    def scan(self, listen_ms: int, channels: list, aps: bytes, name: bytes) -> int:
        """Fill `heard` with the networks in `aps`, or else whose SSID starts with `name`.

        Returns how many bytes that took. A busy building's results scatter over the whole heap,
        so they are packed and freed before any text is made.
        """
        self.router.make_way()
        self.count += 1
        try:
            if listen_ms:
                found = channel_mask.scan(self.router.station, self.table, channels, listen_ms)
            else:
                gc.collect()
                found = self.router.station.scan()
        except OSError:  # this is also how the SDK says that it heard nothing
            return 0
        at = 0
        for item in found:
            wanted = item[1] in aps if aps else item[0].startswith(name)
            if wanted and -128 < item[3] < 0 and at < len(self.heard):
                struct.pack_into("6sBB", self.heard, at, item[1], item[2], -item[3])
                at += 8
        return at
