"""Enough of the ESP8266's ROM loader, and of esptool's stub, for the real esptool."""

import hashlib
import random
import struct
import zlib

ESP8266_MAGIC = 0xFFF0C101
SYNC = b"\xc0\x00\x08\x24\x00"


def _slip(packet):
    return b"\xc0" + packet.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


class Bootloader:
    def __init__(self, mac, on_erase):
        octets = bytes.fromhex(mac.replace(":", ""))
        self.registers = {
            0x40001000: ESP8266_MAGIC,
            0x3FF00050: octets[5] << 24,
            0x3FF00054: octets[3] << 8 | octets[4],
            0x3FF0005C: int.from_bytes(octets[:3]),
            0x60000014: 451,
            0x60000240: 0x1640EF,
        }
        self.flash = b""
        self.erases = 0
        self.whole = False
        self.fail_writes = 0
        self._on_erase = on_erase
        self._pending = b""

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
            case 0x14:
                return reply(status=b"\x01\x05")
            case 0xD0:
                self.flash = b""
                self.whole = False
                self.erases += 1
                self._on_erase()
            case 0x10:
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


def image_bytes():
    """Shaped like MicroPython's image: a header, one segment, and its length at 0x8ffc."""
    start = struct.pack("<4BI2I", 0xE9, 1, 0, 0, 0x40100004, 0x40100000, 16) + bytes(32)
    content = start.ljust(0x8FFC, b"\xff") + struct.pack("<I", 0xA000)
    return content + random.Random(0).randbytes(0x1010)
