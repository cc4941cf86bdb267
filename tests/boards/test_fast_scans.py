import struct

import pytest

from qaknn.boards.self_test import self_test
from qaknn.core.errors import LinkError
from qaknn.live.client import connect
from tests.fakes.nodemcu import PATIENCE_S
from tests.fakes.sdk import (
    CHANNELS,
    CONNECTING,
    FIND_S,
    RAM_BYTES,
    RAM_START,
    STATE,
    TABLE,
    Network,
    channel_table,
)
from tests.helpers import our_networks, until

PLAIN = (list(CHANNELS), 120)


def verdict(site, link=None):
    with connect(site, link, timeout_s=PATIENCE_S) as wsta:
        return self_test(wsta, site.layout)


def next_scan(board, site):
    board.wait_for(b"WSTA ready")
    with connect(site, board.port, PATIENCE_S) as wsta:
        list(wsta.scans(1))
    return board.sdk.scans[-1]


def test_a_board_scans_plainly_until_it_has_passed(board, site):
    assert next_scan(board, site) == PLAIN
    with connect(site, None, PATIENCE_S) as wsta, pytest.raises(LinkError, match="self-test first"):
        wsta.keep_fast_scans(30, [4])


@pytest.mark.parametrize(("answers_ms", "listen_ms"), [(0, 30), (45, 60), (100, 120)])
def test_it_keeps_the_shortest_time_that_hears_every_ap(board, site, answers_ms, listen_ms):
    networks = our_networks(site)
    networks[5] = networks[5]._replace(answers_ms=answers_ms)
    board.sdk.air = lambda: networks
    assert verdict(site).listen_ms == listen_ms
    board.reset()
    assert next_scan(board, site) == ([4], listen_ms)
    assert board.sdk.mask() == PLAIN


def test_other_levels_in_fast_scans_undo_an_earlier_pass(board, site):
    assert verdict(site).listen_ms
    board.sdk.air = lambda: our_networks(site, [-50 - 5 * (board.sdk.mask() != PLAIN)] * 8)
    assert "-5 dB" in verdict(site).explanation
    assert next_scan(board, site) == PLAIN


@pytest.mark.parametrize("link", ["http", "usb"])
def test_a_reset_during_the_trial_leaves_plain_scans(board, site, link, clock):
    def reset_in_a_fast_scan(*mask):
        if mask != PLAIN:
            board.reset()
            clock.racing = link == "usb"  # there only silence shows it
            was_reset.append(True)

    was_reset = []
    assert verdict(site).listen_ms
    board.sdk.on_scan = reset_in_a_fast_scan
    assert verdict(site, board.port if link == "usb" else None).listen_ms == 0
    until(lambda: was_reset)
    clock.racing = False
    assert next_scan(board, site) == PLAIN


def test_a_crash_after_a_pass_ends_fast_scans(board, site):
    assert verdict(site).listen_ms
    board.reset(cause=2)
    assert next_scan(board, site) == PLAIN
    board.reset()
    assert next_scan(board, site) == PLAIN


def test_losing_the_router_fails_the_test(board, site):
    board.sdk.on_scan = lambda *mask: mask != PLAIN and setattr(board.sdk, "state", CONNECTING)
    assert "router" in verdict(site, board.port).explanation


def test_it_is_left_for_later_while_an_ap_is_down(board, site):
    board.sdk.air = lambda: our_networks(site)[1:]
    assert "left for later: not hearing AP1" in verdict(site).explanation
    assert all(scan == PLAIN for scan in board.sdk.scans)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda sdk: setattr(sdk, "sdk_release", "3.0.0"),
        lambda sdk: sdk.poke(TABLE + 0x2000 - 4, channel_table()),
        lambda sdk: sdk.poke(TABLE + 12 * 13 + 4, b"\0\0"),
        lambda sdk: sdk.poke(TABLE + 12, b"\x87"),
        lambda sdk: sdk.poke(TABLE - 4, b"\x0d"),
        lambda sdk: sdk.poke(TABLE - 128, struct.pack("<I", STATE + 2)),
        lambda sdk: sdk.poke(TABLE - 128, struct.pack("<I", 0x40200000)),
        lambda sdk: sdk.poke(STATE + 56, b"\0\0"),
    ],
    ids=["sdk", "two tables", "mhz", "flag", "count", "unaligned", "outside", "check value"],
)
def test_memory_in_any_doubt_is_never_written(board, site, spoil):
    spoil(board.sdk)
    before = board.sdk.ram.read_bytes()
    assert verdict(site).listen_ms == 0
    with connect(site, None, PATIENCE_S) as wsta, pytest.raises(LinkError, match="cannot mask"):
        wsta.networks(1, 30, [4])
    assert board.sdk.ram.read_bytes() == before


def test_the_table_is_restored_after_an_empty_scan_a_leftover_edit_and_ctrl_c(board, site, clock):
    def interrupt(*_):
        board.type(b"\x03")
        board.wait_for(b"KeyboardInterrupt")
        clock.racing = True

    board.sdk.poke(TABLE, b"\x81")
    board.sdk.air = list
    with connect(site, board.port, PATIENCE_S) as wsta:
        assert wsta.networks(1, 30, [4]) == [{}]
        assert board.sdk.mask() == PLAIN
        board.sdk.on_scan = interrupt
        with pytest.raises(LinkError):
            wsta.networks(1, 60, [4])
    assert board.sdk.scans[-1] == ([4], 60)
    assert board.sdk.mask() == PLAIN


def test_aps_on_other_channels_are_scanned_there(board, site):
    assert verdict(site).listen_ms == 30
    site.edit({"aps": {"EX1": {"bssid": "aa:bb:cc:00:00:01", "channel": 11, "existing": True}}})
    networks = [*board.sdk.air(), Network("aa:bb:cc:00:00:01", -60, channel=11)]
    board.sdk.air = lambda: networks
    assert next_scan(board, site) == ([4, 11], 120)
    assert verdict(site).listen_ms == 30
    assert next_scan(board, site) == ([4, 11], 30)


def test_the_search_for_the_table_is_short_and_passes_over_near_copies(board, site):
    first_entry = channel_table()[4:16]
    for address in (RAM_START, TABLE + 0x2001, TABLE + 0x3000, RAM_START + RAM_BYTES - 12):
        board.sdk.poke(address, first_entry)
    with connect(site, None, PATIENCE_S) as wsta:
        assert wsta.health()["can_mask"]
    assert FIND_S * 0.99 < board.sdk.search_s < 0.15  # on the board's clock, at 80 MHz


def test_a_scans_line_fits_the_uarts_buffer(board, site):
    verdict(site)
    next_scan(board, site)
    assert 0 < len(next(line for line in board.output.split(b"\n") if b'"rssi"' in line)) < 120
