import time

import pytest

from qaknn.core.errors import LinkError, SiteError
from qaknn.sources.connection import connect
from qaknn.sources.wsta.board import Wsta
from tests.fakes.sdk import Network
from tests.helpers import bssid, neighbours


class Scripted:
    address = "script"

    def __init__(self, *replies):
        self.replies = list(replies)

    def ask(self, target):
        count = int(target.split("count=")[1].split("&")[0])
        for _ in range(count):
            boot, seq, level = self.replies.pop(0)
            yield {"boot": boot, "seq": seq, "listen_ms": 0, "rssi": [level] + [None] * 7}


def test_no_scan_counts_twice_and_a_reboot_starts_the_numbers_again(site):
    link = Scripted(("a", 7, -41), ("a", 7, -42), ("a", 8, -43), ("b", 1, -44), ("b", 2, 31))
    scans = Wsta("w", link, site.layout).scans(4)
    assert [scan.rssi_dbm.get("AP1") for scan in scans] == [-41, -43, -44, None]


def test_a_board_that_only_repeats_itself_is_an_error(site):
    with pytest.raises(LinkError, match="no new scan"):
        list(Wsta("w", Scripted(*[("a", 1, -41)] * 9), site.layout).scans(2))


@pytest.mark.parametrize("link", ["http", "usb"])
def test_scans_left_over_from_an_earlier_request_are_never_used(board, site, link):
    with connect(site, board.port if link == "usb" else None) as wsta:
        abandoned = wsta.scans(40)
        next(abandoned), next(abandoned)
        time.sleep(0.1)
        abandoned.close()
        board.sdk.air = lambda: [Network(bssid(1), -77)]
        assert [dict(scan.rssi_dbm) for scan in wsta.scans(3)] == [{"AP1": -77}] * 3


@pytest.mark.parametrize("link", ["http", "usb"])
@pytest.mark.parametrize("aps", [32, 90])
def test_a_site_with_many_aps(board, site, link, aps):
    site.edit({"aps": {f"AP{n}": {"bssid": bssid(n)} for n in range(1, aps + 1)}})
    networks = [Network(bssid(n), -n) for n in range(aps - 29, aps + 1)]
    board.sdk.air = lambda: networks + neighbours(30)
    with connect(site, board.port if link == "usb" else None) as wsta:
        assert next(wsta.scans(1)).rssi_dbm == {f"AP{-n.rssi}": n.rssi for n in networks}


@pytest.mark.parametrize("choice", [None, "kitchen", "ftp://127.0.0.1", "http://127.0.0.1:x"])
def test_no_address_is_ever_guessed(site, choice):
    with pytest.raises(SiteError):
        connect(site, choice)
