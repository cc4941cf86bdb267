"""Sending readings to the server, as `POST /api/readings`.

A crowd's packets leave the heap in small pieces. So the request is never whole in memory, and the
answer is read into a buffer that is made at the start, and is searched there.
"""

import socket

from micropython import const

import identity
from settings import config

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterator  # noqa: UP035

_TIMEOUT_S = const(3)
_OFFLINE_AFTER_S = const(10)  # with no post. The server then stops taking its silence for distance.

_answer = bytearray(6144)  # more than one that follows all that a round can hold


def post(levels: dict) -> list:
    """Takes levels by key, and gives the keys that are named tags.

    Raises OSError if no answer comes, and ValueError with the reason if it is of no use.
    """
    length = _exchange(levels)
    if _holds(b"HTTP/1.1 401 ", length):
        raise ValueError("wrong-token")
    if _holds(b"HTTP/1.1 403 ", length):
        raise ValueError("wrong-name")
    if not _holds(b'"followed":', length):
        raise ValueError("wrong-answer")
    # No other part of the answer has an identity in quotes.
    return [key for key in levels if _holds(f'"{identity.spelling(key)}"'.encode(), length)]


def _holds(text: bytes, length: int) -> bool:
    return _answer.find(text, 0, length) >= 0


def _exchange(levels: dict) -> int:
    """Returns the length of the answer."""
    host = config["server_host"]
    port = config["server_port"]
    address = socket.getaddrinfo(host, port)[0][-1]
    connection = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
    try:
        connection.settimeout(_TIMEOUT_S)
        connection.connect(address)
        connection.write(_head(f"{host}:{port}", sum(map(len, _body(levels)))))
        for piece in _body(levels):
            connection.write(piece.encode())
        return connection.readinto(_answer) or 0  # until the server closes, or the buffer is full
    finally:
        connection.close()


def _head(server: str, length: int) -> bytes:
    lines = (
        "POST /api/readings HTTP/1.0",
        "Host: " + server,
        "Authorization: Bearer " + config["push_token"],
        "Content-Type: application/json",
        f"Content-Length: {length}",
        "\r\n",
    )
    return "\r\n".join(lines).encode()


def _body(levels: dict) -> "Iterator[str]":
    """Its texts are ASCII, and need no escape."""
    receiver = config["receiver"]
    yield '{"readings":['
    comma = ""
    for key, rssi_dbm in levels.items():
        tag = identity.spelling(key)
        yield f'{comma}{{"receiver":"{receiver}","tag":"{tag}","rssi":{rssi_dbm:.1f}}}'
        comma = ","
    yield f'],"receivers":[{{"receiver":"{receiver}","timeout_s":{_OFFLINE_AFTER_S}}}]}}'
