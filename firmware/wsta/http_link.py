"""A one-client HTTP server. A framework would not fit the heap."""

import json
import socket
import time

from api import MAX_REQUEST_BYTES, Api


def listen(port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(socket.getaddrinfo("0.0.0.0", port)[0][-1])
    listener.listen(4)
    listener.settimeout(1)  # a client may leave between poll() and accept()
    return listener


def serve(client: socket.socket, api: Api) -> None:
    status = 200
    try:
        try:
            pieces = api.answer(*read_request(client))
        except ValueError as error:
            status = (error.args + (400, 400))[1]
            pieces = [json.dumps({"error": str(error)[:60]}) + "\n"]
        client.settimeout(3)
        # Sent with the first piece: a lone header would make that piece wait for an ACK.
        head = f"HTTP/1.0 {status} \r\nContent-Type: application/json\r\n\r\n"
        for text in pieces:
            data, head = (head + text).encode(), ""
            while data:
                data = data[client.send(data) :]
        # Closing with unread input resets the connection, and the client loses the reason.
        start = time.ticks_ms()
        client.settimeout(0.2)
        while status == 431 and time.ticks_diff(time.ticks_ms(), start) < 200 and client.recv(256):
            pass
    except OSError:
        pass  # the client stalled or left
    finally:
        client.close()


def read_request(client: socket.socket) -> tuple:
    """The method, the target and the token. One deadline covers it all, however it drips."""
    start, head, data = time.ticks_ms(), b"", b""
    while b"\r\n\r\n" not in head and b"\n\n" not in head:
        if len(head) >= MAX_REQUEST_BYTES:
            raise ValueError("request too long", 431)
        left_ms = 2000 - time.ticks_diff(time.ticks_ms(), start)
        client.settimeout(max(left_ms, 1) / 1000)
        data = client.recv(256)
        if not data or left_ms <= 0:
            raise ValueError("request cut short")
        head += data
    words = head[: head.find(b"\n")].split(None, 3)
    if len(words) != 3 or not words[2].startswith(b"HTTP/1."):
        raise ValueError("this is not HTTP")
    data = b"\nauthorization: bearer "
    at = head.lower().find(data)
    token = head[at + len(data) : head.find(b"\n", at + 1)].strip() if at >= 0 else b""
    return words[0], words[1], token
