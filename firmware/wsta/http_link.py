"""A one-client HTTP server. A framework would not fit the heap."""

import socket
import time

from micropython import const

from api import MAX_REQUEST_BYTES, Api
from refusal import Refusal
from signing import Guard

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

_BACKLOG = const(4)
_READ_BYTES = const(256)
_REQUEST_MS = const(2000)
_SEND_S = const(3)
_DRAIN_MS = const(200)
_TOO_LONG = const(431)


class HttpLink:
    def __init__(self, config: dict, api: Api) -> None:
        self.api = api
        self.guard = Guard(config["token"], config["name"])
        self.listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
        self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.listener.bind(socket.getaddrinfo("0.0.0.0", config.get("http_port", 80))[0][-1])
        self.listener.listen(_BACKLOG)
        self.listener.settimeout(1)  # a client may leave between poll() and accept()

    def serve(self) -> None:
        client = self.listener.accept()[0]
        try:
            # Or else each scan's line would wait for the ACK of the one before.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            status, headers, pieces = self._respond(client)
            head = f"HTTP/1.0 {status} \r\nContent-Type: application/json\r\n{headers}\r\n"
            _send(client, head, pieces)
            if status == _TOO_LONG:
                _drain(client)
        except OSError:
            pass  # the client stalled or left
        finally:
            client.close()

    def _respond(self, client: socket.socket) -> tuple:
        """The status, the extra headers and the body."""
        headers = ""
        try:
            method, target, credentials = _parse(_read_head(client))
            scheme = credentials[0].lower() if credentials else b""
            is_authorised = False
            if scheme == b"bearer" and len(credentials) == 2:
                is_authorised = self.guard.is_token(credentials[1])
            elif scheme == b"signed" and len(credentials) == 3:
                _, nonce, signature = credentials
                if receipt := self.guard.receipt(nonce, signature, method, target):
                    is_authorised = True
                    headers = "Receipt: " + receipt + "\r\n"
            if headers or target.startswith(b"/identity"):
                headers += "Nonce: " + self.guard.new_nonce() + "\r\n"
            return 200, headers, self.api.answer(method, target, is_authorised)
        except Refusal as refusal:
            return refusal.status, headers, [refusal.line()]


def _read_head(client: socket.socket) -> bytes:
    """One deadline covers it all, however it drips."""
    start = time.ticks_ms()
    head = b""
    while b"\r\n\r\n" not in head and b"\n\n" not in head:
        if len(head) >= MAX_REQUEST_BYTES:
            raise Refusal(_TOO_LONG, "request too long")
        left_ms = _REQUEST_MS - time.ticks_diff(time.ticks_ms(), start)
        client.settimeout(max(left_ms, 1) / 1000)
        received = client.recv(_READ_BYTES)
        if not received or left_ms <= 0:
            raise Refusal(400, "request cut short")
        head += received
    return head


def _parse(head: bytes) -> tuple:
    """The method, the target and the words of the Authorization header."""
    request_line = head[: head.find(b"\n")].split(None, 3)
    if len(request_line) != 3 or not request_line[2].startswith(b"HTTP/1."):
        raise Refusal(400, "this is not HTTP")
    method, target, _ = request_line
    label = b"\nauthorization:"
    label_at = head.lower().find(label)
    if label_at < 0:
        return method, target, []
    value = head[label_at + len(label) : head.find(b"\n", label_at + 1)]
    return method, target, value.split(None, 3)


def _send(client: socket.socket, head: str, pieces: "Iterable[str]") -> None:
    """The head goes with the first piece, which saves a packet."""
    client.settimeout(_SEND_S)
    for piece in pieces:
        unsent = (head + piece).encode()
        head = ""
        while unsent:
            unsent = unsent[client.send(unsent) :]


def _drain(client: socket.socket) -> None:
    """Closing with unread input resets the connection, and the client loses the reason."""
    start = time.ticks_ms()
    client.settimeout(_DRAIN_MS / 1000)
    while time.ticks_diff(time.ticks_ms(), start) < _DRAIN_MS and client.recv(_READ_BYTES):
        pass
