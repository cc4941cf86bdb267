import json
import random
import socket
import threading
import time

import pytest
import requests
import serial

from qaknn.live.client import connect
from qaknn.sources.wsta.usb_link import frame
from tests.fakes.nodemcu import PATIENCE_S
from tests.fakes.sdk import AP, Network
from tests.helpers import bssid, install_wsta, neighbours, our_networks, until


@pytest.fixture
def get(board, site):
    def get(target, token=site.secrets().token):  # noqa: B008
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return session.get(board.url + target, headers=headers, timeout=PATIENCE_S)

    return get


def dial(site):
    return socket.create_connection(
        ("127.0.0.1", site.layout.network.http_port), timeout=PATIENCE_S
    )


def test_it_is_a_station_that_says_who_it_is(board, get):
    assert get("/identity", token=None).json()["name"] == "wsta"
    assert get("/health").json()["joined"]
    assert not board.sdk.on[AP]


@pytest.mark.parametrize("token", [None, "guess"])
def test_readings_need_the_token(board, get, token):
    assert [get(path, token).status_code for path in ("/scans", "/health")] == [401, 401]
    assert board.sdk.scans == []


def test_scans_are_numbered_within_a_boot(board, get):
    first, second = map(json.loads, get("/scans?count=2").text.splitlines())
    board.reset()
    board.wait_for(b"ready")
    third = get("/scans").json()
    assert [scan["seq"] for scan in (first, second, third)] == [1, 2, 1]
    assert first["boot"] == second["boot"] != third["boot"]


def test_only_the_sites_aps_are_reported_and_never_a_name(board, site, get):
    networks = [*our_networks(site)[:2], *neighbours(3)]
    board.sdk.air = lambda: networks
    assert get("/scans").json()["heard"] == [[bssid(1), 4, -41], [bssid(2), 4, -42]]
    assert [len(entry) for entry in get("/scans?all=1").json()["heard"]] == [3] * 5


def test_an_empty_scan_and_rssi_31_are_no_readings(board, site, get):
    wanted = (bssid(1) + bssid(2)).replace(":", "")
    board.sdk.air = list
    assert get(f"/scans?aps={wanted}").json()["rssi"] == [None, None]
    board.sdk.air = lambda: [Network(bssid(1), 31), Network(bssid(2), -50)]
    assert get(f"/scans?aps={wanted}").json()["rssi"] == [None, -50]
    assert get("/scans?all=1").json()["heard"] == [[bssid(2), 4, -50]]


def test_code_that_is_kept_only_while_there_is_room_counts_as_free_memory(new_board, site):
    board = new_board("esp32")  # which always has the room
    install_wsta(board, site)
    with connect(site) as wsta:
        before = wsta.health()["heap_free"]
        wsta.networks(1)
        assert wsta.health()["heap_free"] > before - 700


@pytest.mark.parametrize("link", ["http", "usb"])
def test_a_crowd_of_networks_fits_the_heap_scan_after_scan(board, site, link):
    networks = [*our_networks(site), *neighbours(162)]
    board.sdk.air = lambda: networks
    board.sdk.speed = 10_000
    with connect(site, board.port if link == "usb" else None, PATIENCE_S) as wsta:
        wsta.networks(2)
        before = wsta.health()["heap_free"]
        assert {len(scan) for scan in wsta.networks(40)} == {170}
        assert {len(scan.rssi_dbm) for scan in wsta.scans(60)} == {8}
        assert wsta.health()["heap_free"] > before - 500
    assert b"Error" not in board.output


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"GET /" + b"a" * 20_000, b"431"),
        (b"GET / HTTP/1.1\r\nX: " + b"a" * 3000 + b"\r\n\r\n", b"431"),
        (b"\r\n\r\n", b"400"),
        (b"GET /\xff\xfe HTTP/1.1\r\n\r\n", b"400"),
        (b"GET /nowhere HTTP/1.1\r\n\r\n", b"404"),
    ],
    ids=["long target", "long header", "empty", "not utf-8", "unknown"],
)
def test_a_bad_request_is_told_so(board, site, get, request_bytes, status):
    with dial(site) as client:
        client.sendall(request_bytes)
        assert client.recv(100).split()[1] == status
    assert get("/scans").ok


def test_a_refusal_is_plain_text(board, get):
    assert get("/nowhere").json()["error"] == "try /identity, /health, /scans or /position"
    assert get("/scans", token=None).json()["error"].startswith("sign the request")


def test_bad_options_are_refused(board, get):
    options = ["count=0", "count=x", "count=9999", "aps=zz", "aps=ab", "channels=15", "listen_ms=1"]
    assert {get(f"/scans?{option}").status_code for option in options} == {400}


def test_a_client_that_stalls_or_leaves_does_not_hold_the_board(board, site, get):
    with dial(site) as stalled:
        stalled.sendall(b"GET /sca")
        assert get("/scans").ok
    has_left = threading.Event()
    board.sdk.on_scan = lambda *_: len(board.sdk.scans) > 3 and has_left.wait(PATIENCE_S)
    with dial(site) as leaving:
        token = site.secrets().token.encode()
        leaving.sendall(b"GET /scans?count=100 HTTP/1.1\nauthorization: bearer %s\n\n" % token)
        leaving.recv(10)
    has_left.set()
    assert get("/scans").json()["seq"] < 50


def test_a_batch_that_is_abandoned_leaves_no_channel_masked(board, site):
    with connect(site, None, PATIENCE_S) as wsta:
        replies = wsta.link.ask("/scans?count=100&listen_ms=120&channels=4")
        next(replies)
        replies.close()
        wsta.health()  # so the batch has ended
    assert board.sdk.mask() == (list(range(1, 15)), 120)


def mutations(seed, original, count):
    rng = random.Random(seed)
    for _ in range(count):
        data = bytearray(original)
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(data) + 1)
            junk = rng.choice([rng.randbytes(3), b"", b" ", b"\n", b"&", b"=", b",", b"9" * 40])
            data[at : at + rng.choice([0, 1, 8])] = junk
        yield bytes(data)


def test_mangled_http_always_gets_a_status(board, site, get, fuzz_rounds):
    board.sdk.speed = 10_000
    token = site.secrets().token.encode()
    good = b"GET /scans?count=1&channels=4,6&aps=5ecf7f000101 HTTP/1.1\r\nAuthorization: Bearer "
    for request in mutations(1, good + token + b"\r\n\r\n", fuzz_rounds):
        with dial(site) as client:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            status = client.makefile("rb").read().split()[1]
        assert status in (b"400", b"401", b"404") or token in request or b"/scans" not in request
    assert get("/scans").ok
    assert b"Error" not in board.output


def test_mangled_serial_lines_start_no_scan(board, site, fuzz_rounds):
    good = frame("abcd", "GET /scans?count=1")
    with serial.Serial(board.port) as port:
        for line in mutations(2, good, fuzz_rounds):
            if good.strip() not in line:
                port.write(line.replace(b"\x03", b"").replace(b"\xc0", b""))
                time.sleep(0.001)
    with connect(site, board.port, PATIENCE_S) as wsta:
        assert len(list(wsta.scans(2))) == 2
    assert len(board.sdk.scans) == 2
    assert b"Error" not in board.output


@pytest.mark.parametrize("busy", [False, True])
def test_ctrl_c_reaches_the_repl(board, busy):
    board.sdk.speed = 1
    with serial.Serial(board.port) as port:
        if busy:
            port.write(frame("abcd", "GET /scans?count=100"))
            until(lambda: board.sdk.scans)
        port.write(b"\x03")
        board.wait_for(b"KeyboardInterrupt")
        board.wait_for(b">>> ")
