"""Several commands on one site. The lock and the API work the same within one process."""

import json
import os
import time
from contextlib import contextmanager, nullcontext
from itertools import islice
from unittest.mock import Mock

import pytest
import requests

from qaknn.core.motion import Pose
from qaknn.live.client import connect
from qaknn.live.hub import among
from qaknn.live.ownership import find_owner, note_path
from qaknn.live.site_hub import SiteHub
from qaknn.sources import poller
from qaknn.store.site import Site
from qaknn.tracking.events import Burst
from qaknn.web.server import Server
from tests.fakes.sdk import Network
from tests.helpers import address_of, bssid, free_port, running, until


@pytest.fixture(params=["http", "usb"])
def address(request, board):
    return board.port if request.param == "usb" else board.url


@contextmanager
def live(site, *wstas, duty=nullcontext):
    """As `qaknn live` runs. The hub keeps its fixes and scans in `seen`."""
    hub = SiteHub(Site(site.path), wstas)
    hub.seen = []
    hub.listeners.append(lambda fix, scan: hub.seen.append((fix, scan)))
    with Server(hub.site, None, 0, share=False).in_the_background(hub, duty), hub:
        yield hub


def goes_on(hub, scans=10):
    goal = len(hub.seen) + scans
    until(lambda: len(hub.seen) > goal and hub.seen[-1][1])


def was_never_lost(hub):
    return all(fix.status != "lost" for fix, _ in hub.seen)


def test_a_client_gets_the_very_scans_of_the_owner_and_carries_on_after_it(board, site, address):
    with live(site, address) as owner:
        goes_on(owner, 1)
        client = connect(Site(site.path), address)
        board.sdk.air = lambda: [Network(bssid(1), -77)]
        scans = client.scans(100_000)
        shared = list(islice(scans, 20))
        assert [scan.rssi_dbm for scan in shared] == [{bssid(1): -77}] * 20
        assert shared[0].listened == frozenset(site.layout.bssids)
        assert {scan.time for scan in shared} <= {fix.time for fix, _ in owner.seen}
    with client:
        assert len(list(islice(scans, 60))) == 60


def test_another_command_gets_the_owners_odometry_and_delays(board, site):
    with live(site, board.url) as owner, live(site, board.url) as client:
        goes_on(client, 1)
        with among(client.motion_listeners, (motions := []).append):
            owner.call(lambda: owner.take_poses(owner.source(), [Pose(0, 1, 2, 3)]))
            until(lambda: motions)
        assert [pose[1:] for pose in motions[0].poses] == [(1, 2, 3)]
        scan = [scan for _, scan in client.seen if scan][-1]  # a fix from odometry has none
        assert scan.delay_s > 0
        assert scan in [theirs for _, theirs in owner.seen]


@pytest.mark.parametrize("is_scanning", [False, True])
def test_a_survey_that_began_first_gives_way_to_an_owner(site, address, is_scanning):
    site.edit({"wstas": {"wsta": {"address": address}}})
    with connect(Site(site.path)) as survey:
        scans = survey.scans(100_000 if is_scanning else 1)
        list(islice(scans, 2))
        with live(site) as owner:
            until(lambda: next(scans, True) and len(owner.seen) > 5)
            scans.close()
            times = {scan.time for scan in survey.scans(5)}
            assert times <= {fix.time for fix, _ in owner.seen}
    assert was_never_lost(owner)


def test_the_owner_lends_the_board_and_the_client_can_scan_straight_after(
    site, address, monkeypatch
):
    monkeypatch.setattr(poller, "_CHECK_S", 0.5)  # so that it is slow to resume
    with live(site, address) as owner:
        goes_on(owner, 1)
        with connect(Site(site.path), address) as client:
            assert client.link.identify().name == "wsta"
            assert len(client.networks(1)[0]) == 8
            assert "checking it" in owner.sightings()[0].trouble
            assert len(list(client.scans(2))) == 2
            assert client.health()["joined"]
        goes_on(owner)


def test_serve_takes_the_site_from_live_which_has_it_again_after_a_kill(board, site, address):
    site.edit({"wstas": {"wsta": {"address": address}}})
    duties = []

    @contextmanager
    def duty():
        duties.append("begun")
        yield
        duties.append("ended")

    with live(site, duty=duty) as hub:
        goes_on(hub, 1)
        with running("serve", site.path, "--port", 0) as server:
            assert address_of(server) == find_owner(site).url + "/"
            assert duties == ["begun", "ended"]
            until(lambda: not find_owner(site).wstas()["wsta"]["is_lost"])
            goes_on(hub)
            assert "lost" not in server.notes()
            server.kill()
            server.wait()
            until(lambda: duties == ["begun", "ended", "begun"])
            goes_on(hub)


def test_a_second_owner_waits_its_turn(board, site):
    with live(site) as first, live(site) as second:
        goes_on(second)
        assert (first.devices.is_owner, second.devices.is_owner) == (True, False)
        assert second.seen[-1][0].time in {fix.time for fix, _ in first.seen}


def test_a_wsta_that_rests_is_hurried_for_a_client(board, site):
    site.edit({"wstas": {"wsta": {"interval_s": 600}}})
    with live(site) as owner, connect(Site(site.path)) as client:
        until(lambda: owner.seen)
        feed = owner.pipeline.feed = Mock(wraps=owner.pipeline.feed)
        assert len(list(client.scans(30))) == 30
        until(lambda: isinstance(feed.call_args.args[0], Burst))  # the last before it rests
        resting = len(board.sdk.scans)
        time.sleep(0.3)
        assert len(board.sdk.scans) == resting


def test_a_cable_works_where_the_owner_cannot_reach_the_board(board, site):
    site.edit({"wstas": {"wsta": {"address": f"localhost:{free_port()}"}}})
    with live(site), connect(Site(site.path), board.port) as client:
        assert len(list(client.scans(3))) == 3


def test_the_owner_tells_nothing_without_its_key(board, site):
    with live(site):
        note = note_path(site)
        assert os.name == "nt" or note.stat().st_mode & 0o077 == 0
        content = json.loads(note.read_text())
        for token in ("", "guess", content["key"], site.secrets().push_token):
            headers = {"Authorization": f"Bearer {token}".strip()}
            answer = requests.get(content["url"] + "/owner/wstas", headers=headers, timeout=10)
            assert answer.status_code in (401, 403)


def test_a_site_that_cannot_hold_a_lock_is_still_followed(board, site):
    site.cache_path = site.layout_path / "unwritable"  # even for root
    hub = SiteHub(site, [board.port])
    with Server(site, None, 0, share=False).in_the_background(hub, nullcontext), hub:
        until(lambda: hub.sightings()[0].rssi_dbm)
