"""The same requests over the serial port, as lines of `@TAG TEXT CHECK`.

CHECK is the first four hex digits of the SHA-256 of what comes before it. A reply repeats its
request's tag, and ends with a line whose text is ".". Whoever holds the cable has the REPL too,
so no token is asked for.
"""

import select
import sys
from hashlib import sha256

from micropython import const

from api import MAX_REQUEST_BYTES, Api
from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

_BYTE_MS = const(500)
_CHECK_BYTES = const(2)
_CHECK_CHARS = const(5)  # with the space before it

_input = select.poll()
_input.register(sys.stdin, select.POLLIN)


def serve(api: Api) -> None:
    words = _checked_words(_read_line())
    if len(words) != 3:
        return
    tag, method, target = words
    try:
        pieces = api.answer(method, target, is_authorised=True)
    except Refusal as refusal:
        pieces = [refusal.line()]
    line_start = tag.decode() + " "
    if _send(line_start, pieces):
        _send(line_start, [".\n"])


def _send(line_start: str, pieces: "Iterable[str]") -> bool:
    """False if the host has given up, and wants something else."""
    check = None
    for piece in pieces:
        if check is None:
            check = sha256()
            piece = line_start + piece
        if piece[-1] != "\n":
            check.update(piece.encode())
            sys.stdout.write(piece)
            continue
        text = piece[:-1]
        check.update(text.encode())
        sys.stdout.write(text + " " + check.digest()[:_CHECK_BYTES].hex() + "\n")
        check = None
        if _input.poll(0):
            return False
    return True


def _read_line() -> bytes:
    line = bytearray()
    # A byte at a time: readline() would block HTTP for ever on a stray byte.
    for _ in range(MAX_REQUEST_BYTES):
        byte = sys.stdin.buffer.read(1) if _input.poll(_BYTE_MS) else b""
        if byte in (b"", b"\n"):
            break
        if byte == b"@":
            line = bytearray()
        line.extend(byte)
    return bytes(line).rstrip()


def _checked_words(line: bytes) -> list:
    """Nothing for a damaged line."""
    body = line[:-_CHECK_CHARS]
    check = b" " + sha256(body).digest()[:_CHECK_BYTES].hex().encode()
    return body.split(b" ", 3) if line.startswith(b"@") and line.endswith(check) else []
