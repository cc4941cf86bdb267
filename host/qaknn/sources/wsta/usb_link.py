"""The link over USB. firmware/wsta/usb_link.py describes the lines."""

import hashlib
import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import suppress

import serial

from qaknn.core.errors import LinkError
from qaknn.sources.wsta.link import (
    MAX_LINE_BYTES,
    TIMEOUT_S,
    Challenge,
    Identity,
    Reply,
    decode_reply,
)
from qaknn.sources.wsta.ports import find_again, is_native, open_port, the_board_port

ANY_PORT = "usb"

# The board drops what its input ring has no room for, and Python there empties it slowly.
_RING_BYTES = 255
_CHUNK_BYTES = 128
_CHUNK_PAUSE_S = 0.1
_LISTENS_FOR_S = 1.0  # after a reply, the board is taken to be reading for this long
_GREETING_S = 15.0  # at the usual timeout
_LONGEST_WAIT_S = 4.0


class _PortGoneError(LinkError):
    pass


def frame(tag: str, text: str) -> bytes:
    body = f"@{tag} {text}".encode()
    return body + b" " + _check(body) + b"\n"


def unframe(tag: str, line: bytes) -> bytes | None:
    """The text of a line with this tag. None for other output, ValueError for a damaged line."""
    start = f"@{tag} ".encode()
    if start not in line:
        return None
    body, _, check = line[line.index(start) :].rstrip().rpartition(b" ")
    if check != _check(body):
        raise ValueError
    return body[len(start) :]


def _check(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest()[:4].encode()


def port_of(device: str) -> str:
    return the_board_port("--wsta") if device.lower() == ANY_PORT else device


class UsbLink:
    """Opens the port when it is needed, and so again after the cable was pulled."""

    def __init__(
        self, device: str, token: str, name: str | None = None, timeout_s: float = TIMEOUT_S
    ) -> None:
        self.address = device
        self._device = device
        self._token = token
        self._name = name
        self._timeout_s = timeout_s
        self._port: serial.Serial | None = None
        self._pending = b""
        self._listens_until = 0.0

    def identify(self) -> Identity:
        try:
            return self._identify()
        except _PortGoneError:
            if not is_native(self.address):
                raise
        return self._identify()  # a chip's own USB leaves the bus at a reset

    def _identify(self) -> Identity:
        if not self._is_open():
            self.address = find_again(port_of(self._device))
            self._port = open_port(self.address)
        try:
            identity = self._greet()
            if self._name not in (None, identity.name):
                raise LinkError(f"{self.address} is {identity.name}. Plug in {self._name}.")
        except LinkError:
            self.close()
            raise
        return identity

    def ask(self, target: str, method: str = "GET") -> Generator[Reply, None, None]:
        request = f"{method} {target}"
        # A board that is starting or scanning would lose the end of a long request.
        is_long = len(frame("0000", request)) > _RING_BYTES
        if not self._is_open() or (is_long and time.monotonic() > self._listens_until):
            self.identify()
        try:
            yield from self._replies(request, self._timeout_s)
        except TimeoutError:
            self.close()
            raise self._silent() from None

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = None
        self._pending = b""

    def _is_open(self) -> bool:
        """A port that has left the bus since it was last used is closed here."""
        try:
            return self._port is not None and self._port.in_waiting >= 0
        except OSError:
            self.close()
            return False

    def _greet(self) -> Identity:
        """Opening the port resets some boards, which then miss what is sent while they start.

        Each greeting has its own tag. Only the reply to the last shows that the ring is empty.
        """
        deadline = time.monotonic() + self._timeout_s * _GREETING_S / TIMEOUT_S
        challenge = Challenge(self._token)
        wait_s = 1.0
        while (left_s := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                replies = self._replies(f"GET {challenge.target}", min(wait_s, left_s))
                return challenge.identity_in(next(replies, {}), self.address)
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)  # so that few pile up
        raise self._silent()

    def _replies(self, request: str, timeout_s: float) -> Iterator[Reply]:
        tag = secrets.token_hex(2)
        self._listens_until = 0.0
        try:
            self._write(frame(tag, request))
            while True:
                text = self._next_text(tag, request, timeout_s)
                if text == b"." or not request.startswith("GET /scans"):
                    self._listens_until = time.monotonic() + _LISTENS_FOR_S
                if text == b".":
                    return
                yield decode_reply(text, self.address)
        except TimeoutError:
            raise
        except OSError:
            self.close()
            raise _PortGoneError(f"{self.address} went away. Plug the USB cable back in.") from None

    def _write(self, data: bytes) -> None:
        assert self._port
        step = _CHUNK_BYTES if len(data) > _RING_BYTES else _RING_BYTES
        for start in range(0, len(data), step):
            time.sleep(_CHUNK_PAUSE_S if start else 0)
            self._port.write(data[start : start + step])

    def _next_text(self, tag: str, request: str, timeout_s: float) -> bytes:
        assert self._port
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            line, newline, rest = self._pending.partition(b"\n")
            if not newline:
                more = self._port.read(self._port.in_waiting or 1)
                self._pending = (self._pending + more)[-MAX_LINE_BYTES:]
                continue
            self._pending = rest
            try:
                text = unframe(tag, line)
            except ValueError:
                raise LinkError(f"{self.address} sent a damaged line. Try another cable.") from None
            if text == request.encode():
                raise LinkError(
                    f"{self.address} is at the Python prompt: it is an AP, or was stopped. "
                    "Plug in the WSTA, or press its RST button."
                )
            if text is not None:
                return text
        raise TimeoutError

    def _silent(self) -> LinkError:
        return LinkError(f"No WSTA answers on {self.address}. Press its RST button, or flash it.")
