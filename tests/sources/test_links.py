"""Strangers, and boards that misbehave."""

import contextlib
import select
import socket
import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qaknn.core.errors import LinkError
from qaknn.live.client import connect
from qaknn.sources.wsta import usb_link
from qaknn.sources.wsta.http_link import HttpLink
from qaknn.sources.wsta.usb_link import UsbLink, frame, unframe
from tests.fakes import uart
from tests.helpers import bssid, free_port, install_wsta, until

OK = b"HTTP/1.0 200 OK\r\n\r\n"


@contextlib.contextmanager
def server(respond):
    """A loopback server, and the requests that it has received."""
    requests = []
    listener = socket.create_server(("127.0.0.1", 0))
    done = threading.Event()

    def serve():
        with listener:  # closed under a waiting accept(), it could take a later test's connection
            while not done.is_set():
                if select.select([listener], [], [], 0.05)[0]:
                    with listener.accept()[0] as client, contextlib.suppress(OSError):
                        requests.append(client.recv(4096))
                        respond(client, requests[-1])

    threading.Thread(target=serve, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", requests
    finally:
        done.set()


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


@pytest.fixture
def slow_board(board, monkeypatch):
    """The board at its real pace, on a clock that runs fast for it and for the link."""
    speed = board.uart.speed = 4
    clock = SimpleNamespace(
        monotonic=lambda: time.monotonic() * speed, sleep=lambda s: time.sleep(s / speed)
    )
    monkeypatch.setattr(usb_link, "time", clock)
    return board


def long_target():
    return "/health?padding=" + "0" * 480


@pytest.mark.parametrize("start_s", [3.3, 9])
def test_the_first_request_after_a_slow_start_is_answered(slow_board, site, monkeypatch, start_s):
    monkeypatch.setitem(uart.START_S, ".mpy", start_s)
    slow_board.reset()
    with connect(site, slow_board.port) as wsta:
        assert len(list(wsta.scans(1))) == 1


def test_a_long_request_leaves_the_ring_a_margin(slow_board, site):
    with contextlib.closing(UsbLink(slow_board.port, site.secrets().token)) as link:
        assert list(link.ask(long_target()))
    assert slow_board.uart.dropped == 0


def test_a_long_request_waits_for_a_scan_that_was_given_up(board, site):
    board.sdk.speed = 5
    with contextlib.closing(UsbLink(board.port, site.secrets().token)) as link:
        next(link.ask(f"/scans?count=5&aps={bssid(1).replace(':', '')}"))
        until(lambda: board.uart.scanning)
        assert list(link.ask(long_target()))
    assert board.uart.dropped == 0


def test_an_s3_is_found_again_after_a_reset(new_board, site):
    board = new_board("esp32s3", native_usb=True)
    install_wsta(board, site, router=False)
    port = board.port
    with contextlib.closing(UsbLink(port, site.secrets().token)) as link:
        assert list(link.ask("/health"))
        board.reset()
        board.wait_for(b"WSTA ready")
        assert list(link.ask("/health"))
        board.power_off()  # so that it resets in the middle of the greeting
        assert link.identify().name == "wsta"
        assert link.address == board.port != port
