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
    surround(board, site, 195)
    with connect(site, None, PATIENCE_S) as wsta:
        for _ in range(5):
            assert len(next(wsta.scans(1)).rssi_dbm) == 8
    assert len(board.sdk.scans) == 6


def test_a_plain_scan_of_a_crowd_does_not_slow_what_follows(board, site):
    def check_that_its_code_stays():
        """Without the file, code that was dropped cannot be loaded again."""
        for _ in range(2):
            list(wsta.scans(1))
        path = board.files / "scan_lines.mpy"
        hidden = path.rename(path.with_suffix(".hidden"))
        assert len(list(wsta.scans(1))) == 1
        hidden.rename(path)

    with connect(site, None) as wsta:
        wsta.networks(1, 30, [4])
        wsta.keep_fast_scans(30, [4])
        surround(board, site, 190)
        assert len(wsta.networks(1)[0]) == 190
        check_that_its_code_stays()
        wsta.keep_fast_scans(0)
        surround(board, site, 30)
        check_that_its_code_stays()


def test_a_board_that_has_done_everything_still_locates_in_a_crowd(board, site):
    """MicroPython never forgets a name, so each module that was loaded leaves something."""
    surround(board, site, 170)
    embed(site, printing=True)
    until(lambda: b'"heard": 8' in board.output)
    embed(site, printing=False)
    for link in (None, board.port):
        with connect(site, link, PATIENCE_S) as wsta:
            assert wsta.health()["table"]
            assert len(wsta.networks(1)[0]) == 170
            assert heard_for_a_fix(wsta) == 8
            wsta.networks(1, 30, [4])
            wsta.keep_fast_scans(0)
            # As long as a request for 32 APs, which needs long runs of free heap.
            assert next(wsta.link.ask("/scans?channels=4&aps=" + "ab" * 6 * 32))["rssi"]
    assert b"rror" not in board.output


@pytest.mark.parametrize(("printing", "count"), [(False, 185), (True, 150)])
def test_a_table_leaves_room_for_the_laptops_scans(board, site, printing, count):
    surround(board, site, count)
    embed(site, printing=printing)
    with connect(site, None, PATIENCE_S) as wsta:
        assert {len(scan.rssi_dbm) for scan in wsta.scans(20)} == {8}
        assert heard_for_a_fix(wsta) == 8
