"""As many networks as the ESP8266's heap can hold, with the whole firmware beside them."""

import pytest

from qaknn.boards.embedding import embed
from qaknn.live.client import connect
from qaknn.sources.wsta.link import ask_once
from tests.fakes.nodemcu import PATIENCE_S
from tests.helpers import neighbours, our_networks, until


def surround(board, site, count):
    networks = neighbours(count - len(site.layout.aps)) + our_networks(site)  # ours come last
    board.sdk.air = lambda: networks
    board.sdk.speed = 10_000


def heard_for_a_fix(wsta):
    return ask_once(wsta.link, "GET", "/position?scans=10", {"heard": int})["heard"]


def test_only_the_first_scan_in_a_crowd_is_taken_twice(board, site):
    surround(board, site, 60)
    with connect(site, None, PATIENCE_S) as wsta:
        for _ in range(5):
            assert len(next(wsta.scans(1)).rssi_dbm) == 8
    assert len(board.sdk.scans) == 6


def test_fast_scans_that_do_not_fit_take_one_channel_at_a_time(board, site):
    channels = [1, 4, 11]
    site.edit({"aps": {"AP1": {"channel": 1}, "AP2": {"channel": 11}}})
    ours = [
        n._replace(channel=c) for n, c in zip(our_networks(site), [1, 11, *[4] * 6], strict=True)
    ]
    strangers = [n._replace(channel=channels[at % 3]) for at, n in enumerate(neighbours(140))]
    board.sdk.air = lambda: ours
    with connect(site, None, PATIENCE_S) as wsta:
        wsta.networks(1, 30, channels)
        wsta.keep_fast_scans(30, channels)
        board.sdk.air = lambda: strangers + ours
        levels = {network.bssid: network.rssi for network in ours}
        assert [scan.rssi_dbm for scan in wsta.scans(3)] == [levels] * 3
        wsta.health()  # so the batch has ended
    assert board.sdk.scans[-3:] == [([channel], 30) for channel in channels]
    assert board.sdk.mask() == (list(range(1, 15)), 120)


def test_a_board_that_has_done_everything_still_locates_in_a_crowd(board, site):
    """MicroPython never forgets a name, and takes 3.5 kB more once it has 300 of them."""
    surround(board, site, 50)
    embed(site, printing=True)
    until(lambda: b'"heard": 8' in board.output)
    embed(site, printing=False)
    for link in (None, board.port):
        with connect(site, link, PATIENCE_S) as wsta:
            assert wsta.health()["table"]
            assert len(wsta.networks(1)[0]) == 50
            assert heard_for_a_fix(wsta) == 8
            wsta.networks(1, 30, [4])
            wsta.keep_fast_scans(0)
            # As long as a request for 32 APs, which needs long runs of free heap.
            assert next(wsta.link.ask("/scans?channels=4&aps=" + "ab" * 6 * 32))["rssi"]
    assert b"rror" not in board.output


@pytest.mark.parametrize(("printing", "count"), [(False, 54), (True, 30)])
def test_a_table_leaves_room_for_the_laptops_scans(board, site, printing, count):
    surround(board, site, count)
    embed(site, printing=printing)
    with connect(site, None, PATIENCE_S) as wsta:
        assert {len(scan.rssi_dbm) for scan in wsta.scans(20)} == {8}
        assert heard_for_a_fix(wsta) == 8
