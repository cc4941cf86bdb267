"""Two users of one WSTA. The lock and the relay work the same within one process."""

import json
import os
import socket
import time
from contextlib import ExitStack, contextmanager
from itertools import islice

import pytest

from qaknn.live.hub import Hub
from qaknn.sources.connection import connect
from qaknn.sources.relay import note_path
from qaknn.sources.source import Splitter
from qaknn.store.site import Site
from tests.fakes.sdk import Network
from tests.helpers import bssid, free_port, running, until


@pytest.fixture(params=["http", "usb"])
def address(request, board):
    return board.port if request.param == "usb" else board.url


def is_followed(hub):
    return hub.sightings()[0].trouble is None


def test_a_guest_gets_the_very_scans_of_the_hub_and_carries_on_after_it(board, site, address):
    followed = set()
    hub = Hub(site, [address])
    with hub.listening(lambda fix, scan: followed.add(fix.time)), hub:
        until(lambda: is_followed(hub))
        guest = connect(Site(site.path), address)
        board.sdk.air = lambda: [Network(bssid(1), -77)]
        scans = guest.scans(100_000)
        shared = list(islice(scans, 20))
        assert [scan.rssi_dbm for scan in shared] == [{bssid(1): -77}] * 20
        until(lambda: {scan.time for scan in shared} <= followed)
    with guest:
        assert len(list(islice(scans, 60))) == 60


def test_a_hub_that_starts_second_is_served_by_an_idle_survey_and_outlives_it(site, address):
    with connect(Site(site.path), address) as first:
        list(first.scans(1))
        seen = []
        hub = Hub(site, [address])
        with hub.listening(lambda fix, scan: seen.append(scan)), hub:
            until(lambda: len(seen) > 5)
            first.close()
            goal = len(seen) + 20
            until(lambda: len(seen) > goal)
    assert None not in seen


def test_the_owner_pauses_for_a_checkup(site, address):
    with Hub(site, [address]) as hub:
        until(lambda: is_followed(hub))
        with connect(Site(site.path), address) as guest:
            assert guest.link.identify().name == "wsta"
            assert len(guest.networks(1)[0]) == 8
            until(lambda: "checking it" in (hub.sightings()[0].trouble or ""))
            assert len(list(guest.scans(2))) == 2
            assert guest.health()["joined"]
        until(lambda: is_followed(hub))


def test_a_guest_can_scan_straight_after_its_checkup_however_slowly_the_owner_resumes(
    board, site, monkeypatch
):
    paused = Splitter.paused

    @contextmanager
    def slow_to_resume(splitter, reason):
        with paused(splitter, reason), ExitStack() as ending:
            ending.callback(time.sleep, 0.3)
            yield

    monkeypatch.setattr(Splitter, "paused", slow_to_resume)
    with connect(site) as owner, connect(Site(site.path)) as guest:
        list(owner.scans(1))
        guest.networks(1)
        assert len(list(guest.scans(2))) == 2


def test_a_killed_owner_is_taken_over_from(board, site):
    with running("serve", site.path, "--port", 0, "--wsta", board.port) as server:
        until(note_path(site, "wsta").exists)
        with connect(site, board.port) as guest:
            scans = guest.scans(100_000)
            next(scans)
            server.kill()
            server.wait()
            assert len(list(islice(scans, 60))) == 60


def test_a_cable_works_where_the_owner_cannot_reach_the_board(board, site):
    site.edit({"wstas": {"wsta": {"address": f"localhost:{free_port()}"}}})
    with Hub(site):
        until(note_path(site, "wsta").exists)
        with connect(Site(site.path), board.port) as guest:
            assert len(list(guest.scans(3))) == 3


def test_the_relay_tells_nothing_without_its_key(board, site):
    with connect(site) as owner:
        list(owner.scans(1))
        note = note_path(site, "wsta")
        assert os.name == "nt" or note.stat().st_mode & 0o077 == 0
        port = json.loads(note.read_text())["port"]
        for line in (b'{"key": "guess"}\n', b"{}\n", b"\xff\n"):
            with socket.create_connection(("127.0.0.1", port), 10) as stranger:
                stranger.sendall(line)
                assert stranger.recv(100) == b""


def test_a_site_that_cannot_hold_a_lock_is_still_followed(board, site):
    site.cache_path = site.layout_path / "unwritable"  # even for root
    with connect(site, board.port) as wsta:
        assert len(list(wsta.scans(60))) == 60
