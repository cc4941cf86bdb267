"""Reading a request from the serial port. usb_link.py describes the lines."""

import select
import sys
from hashlib import sha256

from micropython import const

from heap import MAX_REQUEST_BYTES

_BYTE_MS = const(500)
_CHECK_BYTES = const(2)
_CHECK_CHARS = const(5)  # with the space before it


def read(serial: select.poll) -> list:
    """The words of the next line, or nothing if it is damaged."""
    received = bytearray()
    # A byte at a time: readline() would block HTTP for ever on a stray byte.
    for _ in range(MAX_REQUEST_BYTES):
        byte = sys.stdin.buffer.read(1) if serial.poll(_BYTE_MS) else b""
        if byte in (b"", b"\n"):
            break
        if byte == b"@":
            received = bytearray()
        received.extend(byte)
    line = bytes(received).rstrip()
    body = line[:-_CHECK_CHARS]
    check = b" " + sha256(body).digest()[:_CHECK_BYTES].hex().encode()
    return body.split(b" ", 3) if line.startswith(b"@") and line.endswith(check) else []
