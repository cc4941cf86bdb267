"""Joining the router, which takes 3 s, and which a scan would cancel."""

import pytest

from qaknn.boards.embedding import embed
from qaknn.live.client import connect
from tests.fakes.nodemcu import PATIENCE_S
from tests.fakes.sdk import CONNECTING, GOT_IP, IDLE, STA
from tests.helpers import install_wsta, until


def has_joined(board):
    return lambda: board.sdk.state == GOT_IP


def prints_a_fix(board):
    printed = board.output.count(b'"status"')
    return lambda: board.output.count(b'"status"') > printed


def test_a_board_that_prints_fixes_joins_after_a_reboot_and_after_the_routers(board, surveyed):
    embed(surveyed, method="best-quartile", printing=True)
    board.reset()
    until(has_joined(board), 10)
    until(prints_a_fix(board))

    router = board.sdk.router
    board.sdk.router = None
    board.sdk.state = IDLE
    board.hurry_until(lambda: board.sdk.failure == "no-router")
    board.hurry_until(prints_a_fix(board))
    board.sdk.router = router
    board.hurry_until(has_joined(board))


def test_it_rejoins_by_itself(board, site):
    with connect(site, None, PATIENCE_S) as wsta:
        assert wsta.health()["joined"]
        board.sdk.state = IDLE
        board.hurry_until(has_joined(board))
        assert wsta.health()["drops"] == 1


def test_a_laptop_on_usb_goes_first_and_the_join_follows(board, site):
    board.reset()
    until(lambda: board.sdk.state == CONNECTING)
    board.sdk.calls.clear()
    with connect(site, board.port, PATIENCE_S) as wsta:
        assert len(list(wsta.scans(10))) == 10
    assert "connect" not in [call[0] for call in board.sdk.calls]
    board.hurry_until(has_joined(board))


@pytest.mark.parametrize(("most_dbm", "passing_failures"), [(8.5, 0), (20, 2)])
def test_an_esp32_joins_at_the_power_that_works(new_board, site, most_dbm, passing_failures):
    board = new_board("esp32c3")
    board.sdk.most_dbm = most_dbm
    board.sdk.passing_failures = passing_failures
    install_wsta(board, site)
    assert (board.sdk.state, board.sdk.settings[STA]["txpower"]) == (GOT_IP, most_dbm)
