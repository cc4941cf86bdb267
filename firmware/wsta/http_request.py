"""Taking HTTP requests, and finding out whether their senders know the token."""

import socket
import time

from micropython import const

import signing
from heap import MAX_REQUEST_BYTES
from refusal import Refusal
from settings import config

_BACKLOG = const(4)
_READ_BYTES = const(256)
_REQUEST_MS = const(2000)
_DRAIN_MS = const(200)


def listen() -> socket.socket:
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(socket.getaddrinfo("0.0.0.0", config.get("http_port", 80))[0][-1])
    listener.listen(_BACKLOG)
    listener.settimeout(1)  # a client may leave between poll() and accept()
    return listener


def read(client: socket.socket) -> tuple:
    """The method, the target, whether it is authorised, and the extra headers of its reply."""
    method, target, credentials = _parse(_read_head(client))
    scheme = credentials[0].lower() if credentials else b""
    is_authorised = False
    headers = ""
    if scheme == b"bearer" and len(credentials) == 2:
        is_authorised = signing.are_equal(credentials[1], config["token"].encode())
    elif scheme == b"signed" and len(credentials) == 3:
        _, nonce, signature = credentials
        if receipt := signing.receipt(nonce, signature, method, target):
            is_authorised = True
            headers = "Receipt: " + receipt + "\r\n"
    if headers or target.startswith(b"/identity"):
        headers += "Nonce: " + signing.new_nonce() + "\r\n"
    return method, target, is_authorised, headers


def _read_head(client: socket.socket) -> bytes:
    """One deadline covers it all, however it drips."""
    start = time.ticks_ms()
    head = b""
    while b"\r\n\r\n" not in head and b"\n\n" not in head:
        if len(head) >= MAX_REQUEST_BYTES:
            _drain(client)
            raise Refusal(431, "request too long")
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


def _drain(client: socket.socket) -> None:
    """Closing with unread input resets the connection, and the client loses the reason."""
    start = time.ticks_ms()
    client.settimeout(_DRAIN_MS / 1000)
    try:
        while time.ticks_diff(time.ticks_ms(), start) < _DRAIN_MS and client.recv(_READ_BYTES):
            pass
    except OSError:
        pass  # it has sent all
