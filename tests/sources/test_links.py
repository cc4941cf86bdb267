"""Strangers, and boards that misbehave."""

import contextlib
import socket
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qaknn.core.errors import LinkError
from qaknn.sources.connection import connect
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.usb_link import frame, unframe
from tests.helpers import free_port, until

OK = b"HTTP/1.0 200 OK\r\n\r\n"


@contextlib.contextmanager
def server(respond):
    """A loopback server, and the requests that it has received."""
    requests = []

    def serve():
        with contextlib.suppress(OSError):
            for _ in range(20):
                with listener.accept()[0] as client, contextlib.suppress(OSError):
                    requests.append(client.recv(4096))
                    respond(client, requests[-1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", requests


def repeat(start, piece, pause_s):
    def respond(client, _):
        client.sendall(start)
        for _ in range(2000):
            client.sendall(piece)
            time.sleep(pause_s)

    return respond


@pytest.mark.parametrize(
    ("respond", "message"),
    [
        (lambda *_: time.sleep(2), "did not answer in time"),
        (repeat(b"HTTP/1.0 200 OK\r\nX: ", b"a", 0.05), "did not answer in time"),
        (repeat(OK, b" ", 0.05), "did not answer in time"),
        (repeat(OK, b"x" * 4096, 0), "not a WSTA's reply"),
        (repeat(OK, b"{}\n", 0), "not a WSTA's reply"),
        (lambda client, _: client.sendall(OK + b"[" * 9000 + b"\n"), "not a WSTA's reply"),
        (lambda client, _: client.sendall(OK + b"\xff\xfe\x00\n"), "not a WSTA's reply"),
        (lambda client, _: client.sendall(OK + b'{"name": '), "broke off"),
        (lambda client, _: client.sendall(b"\x00\x01garbage"), "broke off"),
        (
            lambda client, _: client.sendall(OK + b'{"name":"a","address":"","proof":"00"}\n'),
            "not a WSTA of this site",
        ),
    ],
    ids="hangs drips-head drips-body endless lines nested bytes cut garbage stranger".split(),  # noqa: SIM905
)
def test_a_bad_server_is_described_and_never_gets_the_token(respond, message):
    with server(respond) as (url, requests), pytest.raises(LinkError, match=message):
        list(HttpLink(url, "the-token", timeout_s=0.5).ask("/scans"))
    assert requests
    assert b"the-token" not in b"".join(requests)


def test_a_proxy_in_the_environment_is_not_used(board, site, monkeypatch):
    with server(lambda *_: None) as (url, requests):
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "")
        with connect(site) as wsta:
            assert list(wsta.scans(1))
    assert requests == []


def test_a_host_that_passes_the_challenge_on_is_not_the_board(board, site):
    board.sdk.ifconfig = lambda _: ("127.0.0.2", "255.255.255.255")

    def relay(client, request):
        with socket.create_connection(("127.0.0.1", site.layout.network.http_port)) as real:
            real.sendall(request)
            client.sendall(real.makefile("rb").read())

    token = site.secrets().token
    with server(relay) as (url, requests), pytest.raises(LinkError, match="is not wsta itself"):
        list(HttpLink(url, token, "wsta").ask("/scans"))
    assert token.encode() not in b"".join(requests)


def test_a_board_that_has_moved_is_found_and_remembered(board, site):
    site.edit({"wstas": {"wsta": {"address": f"http://127.0.0.1:{free_port()}"}}})
    with connect(site) as wsta:
        assert len(list(wsta.scans(2))) == 2
    assert site.layout.wstas["wsta"].address == board.url


def test_a_cable_pulled_in_the_middle_of_a_scan(board, site):
    with connect(site, board.port) as wsta:
        board.sdk.on_scan = lambda *_: board.pull_cable()
        with pytest.raises(LinkError, match="Plug the USB cable back in"):
            list(wsta.scans(5))
        with pytest.raises(LinkError, match="is not there"):
            list(wsta.scans(5))
        board.sdk.on_scan = lambda *_: None
        board.plug_in()
        assert len(list(wsta.scans(5))) == 5


def test_a_board_at_its_prompt_is_recognised(board, site):
    (board.files / "main.py").unlink()
    board.reset()
    until(lambda: b">>> " in board.output)
    with pytest.raises(LinkError, match="Python prompt"):
        connect(site, board.port)


@given(st.text(st.characters(codec="ascii", min_codepoint=32)), st.binary(max_size=20), st.data())
def test_framing_survives_boot_noise_and_notices_a_changed_byte(text, noise, data):
    line = frame("ab12", text)
    assert unframe("ab12", noise.replace(b"@", b"") + line) == text.encode()
    assert unframe("cd34", line.replace(b"@cd34", b"")) is None
    at = data.draw(st.integers(0, len(line) - 2))
    damaged = line[:at] + bytes([line[at] ^ data.draw(st.integers(1, 255))]) + line[at + 1 :]
    with contextlib.suppress(ValueError):
        assert unframe("ab12", damaged) is None
