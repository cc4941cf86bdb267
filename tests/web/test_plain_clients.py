"""Requests as small boards and other languages' libraries write them."""

import json
import socket
from urllib.parse import urlsplit

import pytest
from uvicorn.config import HTTP_PROTOCOLS

from tests.helpers import TOKEN


@pytest.mark.parametrize(
    ("headers", "line_end"),
    [(["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c"], "\r\n"), ([], "\n")],
    ids=["java", "bare line feeds"],
)
def test_scans_are_taken_whatever_parser_is_installed(small, serve, monkeypatch, headers, line_end):
    monkeypatch.setitem(HTTP_PROTOCOLS, "auto", "asyncio:Protocol")  # which answers nothing
    address = urlsplit(serve(small))
    body = json.dumps({"wsta": "cart", "scans": [{"A": -50}]})
    lines = [
        "POST /api/scans HTTP/1.1",
        f"Host: {address.netloc}",
        f"Authorization: Bearer {TOKEN}",
        f"Content-Length: {len(body)}",
        *headers,
        "",
        body,
    ]
    with socket.create_connection((address.hostname, address.port), 30) as link:
        link.sendall(line_end.join(lines).encode())
        assert link.recv(4096).startswith(b"HTTP/1.1 200")
