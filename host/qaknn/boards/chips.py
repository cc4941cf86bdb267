"""The chips that we take, and the format of their MicroPython images.

What differs between chips on a board is in firmware/ports/.
"""

import hashlib
import re
import struct
from dataclasses import dataclass, field
from functools import reduce
from operator import xor

_DOWNLOADS = "https://micropython.org/resources/firmware"
_RELEASE = "20260824-v1.29.0"

_MAGIC = 0xE9
_ESP8266_CODE_RAM = range(0x40100000, 0x40110000)  # every ESP32 starts somewhere else
_ESP8266_LENGTH_AT = 0x8FFC
# Magic, number of segments, entry address, chip id, and whether a SHA-256 follows the checksum.
_HEADER = struct.Struct("<BB2xI4xH9x?")
_SEGMENT = struct.Struct("<4xI")  # its length
_CHECKSUM_SEED = 0xEF
_PARTITIONS_AT = 0x8000  # in the flash
_PARTITION = struct.Struct("<2sBxI24x")  # magic, type, offset
_PARTITION_MAGIC = b"\xaa\x50"
_PARTITIONS_MD5_MAGIC = b"\xeb\xeb".ljust(16, b"\xff")
_ERASED_ROW = b"\xff" * _PARTITION.size
_APPLICATION = 0


@dataclass(frozen=True)
class Chip:
    name: str  # esptool's
    label: str
    port: str  # MicroPython's, and our folder in firmware/ports/
    build: str  # the name of the official image
    chip_id: int | None  # in an image's header. The ESP8266's has none.
    offset: int = 0  # of the image in the flash
    flash_modes: tuple[str, ...] = ("keep",)  # tried in turn, until one boots
    least_flash_mb: int = 4
    most_flash_mb: int | None = None  # beyond which it must not be told of the flash that it has
    last_channel: int = 11  # of an AP. MicroPython leaves an ESP32 with the rules of no country.
    has_bluetooth: bool = True
    safe_txpower_dbm: float | None = None  # above which some boards are not heard
    flash_size: str = field(default="detect", compare=False)  # what esptool tells this board

    @property
    def image_url(self) -> str:
        return f"{_DOWNLOADS}/{self.build}-{_RELEASE}.bin"


ESP8266 = Chip(
    *("esp8266", "ESP8266", "esp8266", "ESP8266_GENERIC"),
    chip_id=None,
    flash_modes=("dio", "dout"),  # its image's own, qio, does not boot on every NodeMCU
    least_flash_mb=2,
    most_flash_mb=4,  # its ROM cannot write the radio's calibration any farther out
    last_channel=13,
    has_bluetooth=False,
)

CHIPS = {
    chip.name: chip
    for chip in (
        ESP8266,
        Chip("esp32", "ESP32", "esp32", "ESP32_GENERIC", chip_id=0, offset=0x1000),
        Chip("esp32c3", "ESP32-C3", "esp32", "ESP32_GENERIC_C3", chip_id=5, safe_txpower_dbm=8.5),
        Chip("esp32s3", "ESP32-S3", "esp32", "ESP32_GENERIC_S3", chip_id=9),
        Chip("esp32c6", "ESP32-C6", "esp32", "ESP32_GENERIC_C6", chip_id=13),
    )
}


def chip_of(image: bytes) -> Chip | None:
    """The chip that an image is for."""
    magic, _, entry, chip_id, _ = _HEADER.unpack_from(image.ljust(_HEADER.size, b"\0"))
    if magic != _MAGIC:
        return None
    if entry in _ESP8266_CODE_RAM:
        return ESP8266
    return next((chip for chip in CHIPS.values() if chip.chip_id == chip_id), None)


def release_of(image: bytes) -> tuple[int, int] | None:
    """From the banner that MicroPython prints."""
    banner = re.search(rb"MicroPython v(\d{1,3})\.(\d{1,3})", image)
    return (int(banner[1]), int(banner[2])) if banner else None


def is_whole(image: bytes, chip: Chip) -> bool:
    try:
        return _esp8266_is_whole(image) if chip == ESP8266 else _esp32_is_whole(image, chip.offset)
    except (struct.error, IndexError):  # something lies past the end
        return False


def _esp8266_is_whole(image: bytes) -> bool:
    """The MD5 leaves out the first four bytes, which esptool rewrites."""
    (length,) = struct.unpack_from("<I", image, _ESP8266_LENGTH_AT)
    return image[length:].startswith(_md5(image[4:length]))


def _esp32_is_whole(image: bytes, offset: int) -> bool:
    """It holds a bootloader, a partition table and the application, each with its own check."""
    table = image[_PARTITIONS_AT - offset :]
    applications = []
    end = 0
    while table.startswith(_PARTITION_MAGIC, end):
        _, kind, start = _PARTITION.unpack_from(table, end)
        applications += [start] if kind == _APPLICATION else []
        end += _PARTITION.size
    sealed = _PARTITIONS_MD5_MAGIC + _md5(table[:end])
    if not table.startswith((sealed, _ERASED_ROW), end):  # a build may leave the MD5 out
        return False
    return _program_is_whole(image) and _program_is_whole(image[applications[0] - offset :])


def _program_is_whole(program: bytes) -> bool:
    magic, segments, _, _, has_sha256 = _HEADER.unpack_from(program)
    end = _HEADER.size
    checksum = _CHECKSUM_SEED
    for _ in range(segments):
        start = end + _SEGMENT.size
        end = start + _SEGMENT.unpack_from(program, end)[0]
        checksum = reduce(xor, program[start:end], checksum)
    end += 16 - end % 16  # the checksum is the last byte of a block of 16
    digest = hashlib.sha256(program[:end]).digest() if has_sha256 else b""
    return magic == _MAGIC and program[end - 1] == checksum and program.startswith(digest, end)


def _md5(content: bytes) -> bytes:
    return hashlib.md5(content, usedforsecurity=False).digest()
