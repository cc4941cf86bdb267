"""The same requests over the serial port, as lines of `@TAG TEXT CHECK`.

CHECK is the first four hex digits of the SHA-256 of what comes before it. A reply repeats its
request's tag, and ends with a line whose text is ".". Whoever holds the cable has the REPL too,
so no token is asked for.
"""

import select
import sys
from hashlib import sha256

from micropython import const

from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Callable, Iterable  # noqa: UP035

_CHECK_BYTES = const(2)

serial = select.poll()
serial.register(sys.stdin, select.POLLIN)


def serve(answer: "Callable") -> None:
    words = _read()
    if len(words) != 3:
        return
    tag, method, target = words
    line_start = tag.decode() + " "
    try:
        is_wanted = _send(line_start, answer(method, target, is_authorised=True))
    except Refusal as refusal:
        is_wanted = _send(line_start, [refusal.line()])
    if is_wanted:
        _send(line_start, [".\n"])


def _send(line_start: str, pieces: "Iterable[str]") -> bool:
    """False if the host has given up, and wants something else."""
    check = sha256()
    unsent = line_start
    for piece in pieces:
        if not piece.endswith("\n"):
            piece = unsent + piece
            check.update(piece.encode())
            sys.stdout.write(piece)
            unsent = ""
            continue
        text = unsent + piece[:-1]
        check.update(text.encode())
        # One format, as MicroPython looks each new string up among all its names.
        sys.stdout.write("%s %s\n" % (text, check.digest()[:_CHECK_BYTES].hex()))  # noqa: UP031
        if serial.poll(0):
            return False
        check = sha256()
        unsent = line_start
    return True


def _read() -> list:
    import usb_request

    return usb_request.read(serial)
