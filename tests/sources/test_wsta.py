import time
from types import SimpleNamespace

import pytest

from qaknn.core.errors import LinkError, SiteError
from qaknn.live.client import connect
from qaknn.sources.wsta.board import Board
from tests.fakes.sdk import Network
from tests.helpers import bssid, neighbours, until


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
    scans = Board("w", link, site).scans(4)
    assert [scan.rssi_dbm.get(bssid(1)) for scan in scans] == [-41, -43, -44, None]


@pytest.mark.parametrize(
    ("channel", "listen_ms", "arrivals", "delays_s"),
    [
        (1, 0, [2.1, 4.2], [2.025, 2.025]),
        (11, 0, [2.1, 5.2], [0.525, 1.525]),
        (1, 60, [0.1, 0.2, 0.8, 0.8], [0.05, 0.05, 0.55, 0.45]),
    ],
)
def test_a_scan_says_how_long_ago_its_channel_was_heard(
    site, monkeypatch, channel, listen_ms, arrivals, delays_s
):
    class Timed(Scripted):
        def ask(self, target):
            for reply in super().ask(target):
                clock.time = lambda now=reply["seq"]: arrivals[now - 1]
                yield reply | {"listen_ms": listen_ms}

    clock = SimpleNamespace(time=lambda: 0.0)
    for module in ("wsta.board", "source"):
        monkeypatch.setattr(f"qaknn.sources.{module}.time", clock)
    site.edit({"radio": {"channel": channel}})
    link = Timed(*(("a", seq + 1, -41) for seq in range(len(arrivals))))
    assert [scan.delay_s for scan in Board("w", link, site).scans(len(arrivals))] == delays_s


def test_a_board_that_only_repeats_itself_is_an_error(site):
    with pytest.raises(LinkError, match="no new scan"):
        list(Board("w", Scripted(*[("a", 1, -41)] * 9), site).scans(2))


@pytest.mark.parametrize("link", ["http", "usb"])
def test_scans_left_over_from_an_earlier_request_are_never_used(board, site, link):
    with connect(site, board.port if link == "usb" else None) as wsta:
        abandoned = wsta.scans(40)
        next(abandoned), next(abandoned)
        time.sleep(0.1)
        abandoned.close()
        board.sdk.air = lambda: [Network(bssid(1), -77)]
        assert [dict(scan.rssi_dbm) for scan in wsta.scans(3)] == [{bssid(1): -77}] * 3


@pytest.mark.parametrize("link", ["http", "usb"])
@pytest.mark.parametrize("aps", [32, 90])
def test_a_site_with_many_aps(board, site, link, aps):
    site.edit({"aps": {f"AP{n}": {"bssid": bssid(n)} for n in range(1, aps + 1)}})
    networks = [Network(bssid(n), -n) for n in range(aps - 29, aps + 1)]
    board.sdk.air = lambda: networks + neighbours(30)
    with connect(site, board.port if link == "usb" else None) as wsta:
        assert next(wsta.scans(1)).rssi_dbm == {bssid(-n.rssi): n.rssi for n in networks}


@pytest.mark.parametrize("choice", [None, "kitchen", "ftp://127.0.0.1", "http://127.0.0.1:x"])
def test_no_address_is_ever_guessed(site, choice):
    with pytest.raises(SiteError):
        connect(site, choice)


def test_a_replaced_ap_is_asked_for_and_a_typo_changes_nothing(board, site):
    board.sdk.air = lambda: [Network(bssid(9), -59)]
    with connect(site) as wsta:
        scans = wsta.scans(500)
        assert next(scans).rssi_dbm == {}
        site.edit({"aps": {"AP1": {"bssid": bssid(9)}}})
        scan = next(scan for scan in scans if scan.rssi_dbm)
        assert (scan.rssi_dbm, scan.wsta) == ({bssid(9): -59}, "wsta")
        assert scan.listened == set(site.layout.bssids)
        site.layout_path.write_text("[oops")
        assert next(wsta.scans(1)).rssi_dbm == {bssid(9): -59}


@pytest.mark.parametrize("link", ["http", "usb"])
def test_scans_that_waited_out_a_sleep_are_dropped(board, site, link, monkeypatch):
    with connect(site, board.port if link == "usb" else None) as wsta:
        list(wsta.scans(2))  # so that it asks for many at a time
        scans = wsta.scans(6)
        taken = len(board.sdk.scans)
        next(scans)
        until(lambda: len(board.sdk.scans) >= taken + 3)
        board.sdk.air = lambda: [Network(bssid(1), -77)]
        awake = time.time
        monkeypatch.setattr(time, "time", lambda: awake() + 600)
        assert [scan.rssi_dbm for scan in scans] == [{bssid(1): -77}] * 5
