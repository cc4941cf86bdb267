"""What differs between chips, and scans that go wrong."""

import pytest

from qaknn.boards.self_test import self_test
from qaknn.core.errors import LinkError
from qaknn.live.client import connect
from tests.fakes.nodemcu import PATIENCE_S
from tests.helpers import bssid, install_wsta, neighbours, our_networks

FAMILIES = ["esp8266", "esp32"]


@pytest.fixture
def start(new_board, site):
    def start(chip, strangers=0):
        board = new_board(chip)
        networks = neighbours(strangers) + our_networks(site)  # ours come last
        board.sdk.air = lambda: networks
        board.sdk.speed = 1000
        install_wsta(board, site)
        return board

    return start


def health(site, link=None):
    with connect(site, link, PATIENCE_S) as wsta:
        return wsta.health()


@pytest.mark.parametrize(("chip", "crash", "restart"), [("esp8266", 2, 4), ("esp32", 3, 2)])
def test_health_means_the_same_on_each_chip(start, site, chip, crash, restart):
    board = start(chip)
    assert board.sdk.mode == 2  # 802.11g
    for cause, crashed in ((crash, True), (restart, False)):
        board.reset(cause)
        board.wait_for(b"ready")
        expected = {"chip": chip, "cpu_mhz": 160, "crashed": crashed, "join": "joined"}
        assert health(site).items() >= expected.items()


def test_an_esp32_scans_plainly_on_both_links(start, site):
    board = start("esp32s3")
    for link in (None, board.port):
        with connect(site, link, PATIENCE_S) as wsta:
            assert [len(scan.rssi_dbm) for scan in wsta.scans(2)] == [8, 8]
            assert self_test(wsta, site.layout).listen_ms == 0


@pytest.mark.parametrize("chip", FAMILIES)
def test_it_says_why_it_has_not_joined_even_after_scans_end_the_join(start, site, chip):
    board = start(chip)
    for router, reason in ((("lab", "another"), "wrong-password"), (None, "no-router")):
        board.sdk.router = router
        board.reset()
        board.hurry_until(lambda: board.sdk.failure)
        with connect(site, board.port, PATIENCE_S) as wsta:
            assert len(list(wsta.scans(2))) == 2
            assert wsta.health()["join"] == reason
    install_wsta(board, site, router=False)
    assert health(site)["join"] == "none"


@pytest.mark.parametrize("link", ["http", "usb"])
@pytest.mark.parametrize("aps", [8, 40])
def test_no_crowd_pushes_our_aps_out(start, site, link, aps):
    site.edit({"aps": {f"AP{n}": {"bssid": bssid(n)} for n in range(1, aps + 1)}})
    board = start("esp8266", strangers=130)
    with connect(site, board.port if link == "usb" else None, PATIENCE_S) as wsta:
        assert set(next(wsta.scans(1)).rssi_dbm) == set(site.layout.bssids)
        assert len(wsta.networks(1)[0]) == 130 + aps


@pytest.mark.parametrize("listen_ms", [0, 30])
def test_a_full_heap_is_an_error_and_an_empty_scan_is_not(start, site, listen_ms):
    board = start("esp8266")
    crowd = [network._replace(channel=4) for network in neighbours(250)]
    with connect(site, None, PATIENCE_S) as wsta:
        for _ in range(3):
            board.sdk.air = lambda: crowd
            with pytest.raises(LinkError, match=r"could not scan: more networks .* memory"):
                wsta.networks(1, listen_ms, [4])
            board.sdk.air = list
            assert wsta.networks(1, listen_ms, [4]) == [{}]
        board.sdk.air = lambda: crowd[:150]
        assert len(wsta.networks(1, listen_ms, [4])[0]) == 150


def test_an_esp8266_restarts_itself_from_a_refused_scan(start, site):
    board = start("esp8266")
    boot = health(site)["boot"]
    board.sdk.refusals = 1
    with connect(site, None, PATIENCE_S) as wsta:
        with pytest.raises(LinkError):
            list(wsta.scans(1))
        board.wait_for(b"ready")
        assert len(next(wsta.scans(1)).rssi_dbm) == 8
        assert wsta.health()["boot"] != boot


def test_a_scan_that_fails_now_and_then_ends_no_command(start, site):
    board = start("esp32")
    with connect(site, None, PATIENCE_S) as wsta:
        for _ in range(2):
            board.sdk.refusals = 5  # as many as the firmware tries
            assert [len(scan.rssi_dbm) for scan in wsta.scans(2)] == [8, 8]
            assert board.sdk.refusals == 0


def test_an_esp32_tells_a_refused_scan_from_an_empty_one(start, site):
    board = start("esp32")
    with connect(site, None, PATIENCE_S) as wsta:
        board.sdk.refusals = 1
        assert len(wsta.networks(1)[0]) == 8
        board.sdk.air = list
        assert wsta.networks(1) == [{}]
        board.sdk.refusals = 100
        with pytest.raises(LinkError, match="radio would not scan"):
            wsta.networks(1)
