"""The same requests over the serial port, as lines of `@TAG TEXT CHECK`.

CHECK is the first four hex digits of the SHA-256 of what comes before it. A reply repeats its
request's tag, and ends with a line whose text is ".". Whoever holds the cable has the REPL too,
so no token is asked for.
"""

import json
import select
import sys
from hashlib import sha256

from api import MAX_REQUEST_BYTES, Api

usb = select.poll()
usb.register(sys.stdin, select.POLLIN)


def serve(api: Api) -> None:
    words = read_request()
    if not words:
        return
    try:
        pieces = api.answer(words[1], words[2], api.config["token"].encode())
    except ValueError as error:
        pieces = [json.dumps({"error": str(error)[:60]}) + "\n"]
    start = head = words[0].decode() + " "
    check = sha256()
    for text in pieces:
        text, head = head + text, ""
        check.update(text.rstrip("\n").encode())
        if text.endswith("\n"):
            text = text[:-1] + " " + check.digest()[:2].hex() + "\n"
            check, head = sha256(), start
        sys.stdout.write(text)
        if head and usb.poll(0):  # the host has given up, and wants something else
            return
    text = start + "."
    sys.stdout.write(text + " " + sha256(text.encode()).digest()[:2].hex() + "\n")


def read_request() -> list:
    """The tag, the method and the target, or nothing for a damaged line."""
    line = bytearray()
    # A byte at a time: readline() would block HTTP for ever on a stray byte.
    for _ in range(MAX_REQUEST_BYTES):
        data = sys.stdin.buffer.read(1) if usb.poll(500) else b""
        if data in (b"", b"\n"):
            break
        if data == b"@":
            line = bytearray()
        line.extend(data)
    data = bytes(line).rstrip()
    words = data[:-5].split(b" ", 3)
    check = b" " + sha256(data[:-5]).digest()[:2].hex().encode()
    return words if data[-5:] == check and len(words) == 3 and data.startswith(b"@") else []
