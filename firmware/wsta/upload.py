"""Taking a table in pieces. The old one stays until the new one is whole and has been checked."""

import os
from binascii import a2b_base64
from hashlib import sha256

from micropython import const

from refusal import Refusal

_PARTIAL = const("table.partial")


def add_piece(options: dict) -> int:
    """Returns the size so far. A piece at 0 starts afresh, and one that comes twice counts once."""
    at = int(options.get("at", ""))
    piece = a2b_base64(options.get("data", "").replace("-", "+").replace("_", "/"))
    try:
        size = os.stat(_PARTIAL)[6] if at else 0
        if at == size:
            with open(_PARTIAL, "ab" if at else "wb") as file:
                file.write(piece)
        elif at + len(piece) != size:
            raise Refusal(409, "a piece is missing")
    except OSError:
        raise Refusal(507, "the table cannot be stored: is the flash full?")
    return at + len(piece)


def finish(options: dict, path: str) -> None:
    digest = sha256()
    try:
        with open(_PARTIAL, "rb") as file:
            while piece := file.read(128):
                digest.update(piece)
    except OSError:
        raise Refusal(409, "a piece is missing")
    if digest.digest().hex() != options.get("sha256"):
        raise Refusal(409, "the table came damaged")
    os.rename(_PARTIAL, path)  # littlefs replaces the old file in one step
