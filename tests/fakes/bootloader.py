"""Enough of each chip's ROM loader, and of esptool's stub, for the real esptool."""

import hashlib
import math
import struct
import zlib

from tests.fakes.images import CHIP_IDS, OFFSETS, image_bytes

__all__ = ["SYNC", "Bootloader", "image_bytes"]

SYNC = b"\xc0\x00\x08\x24\x00"
FOUR_MEGABYTES = 0x1640EF


def _slip(packet):
    return b"\xc0" + packet.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


def _registers(chip, mac):
    """The magic number, the MAC, the crystal, the flash's id and the revision. The rest read 0."""
    octets = bytes.fromhex(mac.replace(":", ""))
    low = int.from_bytes(octets[2:])
    high = int.from_bytes(octets[:2])
    return {
        "esp8266": {
            0x40001000: 0xFFF0C101,
            0x3FF00050: octets[5] << 24,
            0x3FF00054: octets[3] << 8 | octets[4],
            0x3FF0005C: int.from_bytes(octets[:3]),
            0x60000014: 451,
            0x60000240: FOUR_MEGABYTES,
        },
        "esp32": {
            0x40001000: 0x00F01D83,
            0x3FF5A004: low,
            0x3FF5A008: high,
            0x3FF40014: 347,
            0x3FF42080: FOUR_MEGABYTES,
        },
        "esp32s3": {0x60007044: low, 0x60007048: high, 0x60002058: FOUR_MEGABYTES},
        "esp32c3": {
            0x60008844: low,
            0x60008848: high,
            0x60002058: FOUR_MEGABYTES,
            0x60008850: 4 << 18,
        },
        "esp32c6": {0x600B0844: low, 0x600B0848: 0xFFFE0000 | high, 0x60003058: FOUR_MEGABYTES},
    }[chip]


class Bootloader:
    def __init__(self, mac, on_erase, chip="esp8266"):
        self.chip = chip
        self.chip_id = CHIP_IDS.get(chip)  # the ESP8266 has none, and the ESP32 cannot tell its 0
        self.registers = _registers(chip, mac)
        self.flash = b""  # what was written, from `offset` on
        self.offset = OFFSETS[chip]
        self.erases = 0
        self.whole = False
        self.fail_writes = 0
        self._on_erase = on_erase
        self._pending = b""

    def fit_flash(self, megabytes):
        """The top byte of a flash chip's id is the logarithm of its size."""
        flash_id = int(math.log2(megabytes) + 20) << 16 | FOUR_MEGABYTES & 0xFFFF
        self.registers |= {at: flash_id for at, n in self.registers.items() if n == FOUR_MEGABYTES}

    @property
    def flash_mode(self):
        """That of the image, if there is a whole one where the ROM looks for it."""
        if not self.whole or self.offset != OFFSETS[self.chip]:
            return None
        return ("qio", "qout", "dio", "dout")[self.flash[2]]

    def is_for_me(self, data):
        return bool(self._pending) or data.startswith(b"\xc0")

    def feed(self, data):
        self._pending += data
        replies = b""
        while self._pending.count(b"\xc0") >= 2:
            _, packet, self._pending = self._pending.split(b"\xc0", 2)
            packet = packet.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
            replies += self._answer(packet[1], packet[8:])
        return replies

    def _answer(self, command, payload):
        def reply(value=0, body=b"", status=b"\0\0"):
            return _slip(struct.pack("<BBHI", 1, command, len(body) + 2, value) + body + status)

        match command:
            case 0x08:
                return reply(0x20120707) * 8
            case 0x0A:
                return reply(self.registers.get(struct.unpack("<I", payload[:4])[0], 0))
            case 0x06:
                return reply() + _slip(b"OHAI")
            case 0x14 if self.chip_id:
                return reply(body=struct.pack("<12xI4x", self.chip_id))
            case 0x14:
                return reply(status=b"\x01\x05")
            case 0xD0:
                self.flash = b""
                self.whole = False
                self.erases += 1
                self._on_erase()
            case 0x10:
                self.offset = struct.unpack("<4I", payload[:16])[3]
                self._inflater = zlib.decompressobj()
                if self.fail_writes:
                    self.fail_writes -= 1
                    return reply(status=b"\x01\xc4")
            case 0x11:
                self.flash += self._inflater.decompress(payload[16:])
            case 0x13:
                self.whole = True
                size = struct.unpack("<2I", payload[:8])[1]
                return reply(body=hashlib.md5(self.flash[:size].ljust(size, b"\xff")).digest())
        return reply()
