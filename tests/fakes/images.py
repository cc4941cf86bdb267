"""Small images, laid out and sealed as MicroPython's are."""

import functools
import hashlib
import operator
import random
import struct

CHIP_IDS = {"esp32": 0, "esp32c3": 5, "esp32s3": 9, "esp32c6": 13}
OFFSETS = {"esp8266": 0, "esp32": 0x1000, "esp32c3": 0, "esp32s3": 0, "esp32c6": 0}
PARTITIONS_AT = 0x8000
APPLICATION_AT = 0x10000


def image_bytes(chip="esp8266"):
    code = random.Random(0).randbytes(0x1000)
    if chip == "esp8266":
        return _esp8266_image(code)
    content = _esp32_program(chip, code[:64]).ljust(PARTITIONS_AT - OFFSETS[chip], b"\xff")
    content = (content + _partitions()).ljust(APPLICATION_AT - OFFSETS[chip], b"\xff")
    return content + _esp32_program(chip, code)


def _esp8266_image(code):
    """A header, one segment, the length at 0x8ffc, the code, and an MD5 that skips four bytes."""
    start = struct.pack("<4BI2I", 0xE9, 1, 0, 0, 0x40100004, 0x40100000, 16) + bytes(32)
    content = start.ljust(0x8FFC, b"\xff") + struct.pack("<I", 0x9000 + len(code)) + code
    return content + hashlib.md5(content[4:]).digest()


def _esp32_program(chip, code):
    """Two headers, one segment, a checksum that ends a block of 16 bytes, and a SHA-256."""
    content = struct.pack("<4BI", 0xE9, 1, 2, 0x20, 0x40080004)
    content += struct.pack("<B3xHBHH4xB", 0xEE, CHIP_IDS[chip], 0, 0, 0xFFFF, 1)
    content += struct.pack("<2I", 0x40080000, len(code)) + code
    content += bytes(15 - len(content) % 16) + bytes([functools.reduce(operator.xor, code, 0xEF)])
    return content + hashlib.sha256(content).digest()


def _partitions():
    rows = [
        (1, 2, 0x9000, 0x6000, b"nvs"),
        (1, 1, 0xF000, 0x1000, b"phy_init"),
        (0, 0, APPLICATION_AT, 0x1F0000, b"factory"),
    ]
    table = b"".join(struct.pack("<2s2B2I16s4x", b"\xaa\x50", *row) for row in rows)
    return table + b"\xeb\xeb".ljust(16, b"\xff") + hashlib.md5(table).digest()
