"""Taking a table in pieces. The old one stays until the new one is whole and has been checked."""

import os
from binascii import a2b_base64
from hashlib import sha256

from locator import Locator
from refusal import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from scanner import Scanner

PARTIAL = "table.partial"


def add_piece(options: dict) -> int:
    """Returns the size so far. A piece at 0 starts afresh, and one that comes twice counts once."""
    try:
        at = int(options["at"])
        piece = a2b_base64(options["data"].replace("-", "+").replace("_", "/"))
    except (KeyError, ValueError):
        raise Refusal(400, "a piece needs at, and data in base64url")  # noqa: B904
    try:
        size = os.stat(PARTIAL)[6] if at else 0
        if at == size:
            with open(PARTIAL, "ab" if at else "wb") as file:
                file.write(piece)
        elif at + len(piece) != size:
            raise Refusal(409, "a piece is missing")
    except OSError:
        raise Refusal(507, "the table cannot be stored: is the flash full?")  # noqa: B904
    return at + len(piece)


def finish(options: dict, scanner: "Scanner", table: str) -> None:
    digest = sha256()
    try:
        with open(PARTIAL, "rb") as file:
            while block := file.read(256):
                digest.update(block)
        if digest.digest().hex() != options.get("sha256"):
            raise Refusal(409, "the table came damaged")
        Locator(scanner, PARTIAL)
    except (OSError, ValueError):
        raise Refusal(409, "no table that this firmware reads has come")  # noqa: B904
    os.rename(PARTIAL, table)  # littlefs replaces the old file in one step
