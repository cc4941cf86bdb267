"""A one-client HTTP server. A framework would not fit the heap."""

import socket

from micropython import const

from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Callable, Iterable  # noqa: UP035

_SEND_S = const(3)


def serve(listener: socket.socket, answer: "Callable") -> None:
    client = listener.accept()[0]
    headers = ""
    try:
        # Or else each scan's line would wait for the ACK of the one before.
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            method, target, is_authorised, headers = _read(client)
            _send(client, 200, headers, answer(method, target, is_authorised))
        except Refusal as refusal:
            _send(client, refusal.status, headers, [refusal.line()])
    except OSError:
        pass  # the client stalled or left
    finally:
        client.close()


def _read(client: socket.socket) -> tuple:
    import http_request

    return http_request.read(client)


def _send(client: socket.socket, status: int, headers: str, pieces: "Iterable[str]") -> None:
    """The head goes with the first piece, which saves a packet."""
    head = f"HTTP/1.0 {status} \r\nContent-Type: application/json\r\n{headers}\r\n"
    client.settimeout(_SEND_S)
    for piece in pieces:
        unsent = (head + piece).encode()
        head = ""
        while unsent:
            unsent = unsent[client.send(unsent) :]
