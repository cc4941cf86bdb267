"""WSTAs that are slow, rest, or are not there yet, and a site with a mistake in it."""

import logging
from types import SimpleNamespace

import pytest

from qaknn.core.errors import LinkError
from qaknn.core.scan import Scan
from qaknn.live import devices, survey
from qaknn.live.hub import Tap
from qaknn.live.site_hub import SiteHub
from qaknn.store.edits import Editor
from tests.helpers import until
from tests.live.test_hub import OwnSource, status


@pytest.fixture
def clock(monkeypatch):
    """It stands still, but for what a test adds to `now`."""
    clock = SimpleNamespace(now=1.8e9)
    clock.time = clock.monotonic = lambda: clock.now
    monkeypatch.setattr(survey, "time", clock)
    return clock


def test_a_slow_device_gets_time_in_a_zone(small, clock):
    def scans(count):
        while True:
            clock.now += 30
            yield Scan(clock.now, {"A": -50})

    phone = SimpleNamespace(name="phone", scans=scans)
    Editor(small).add_zone("hall")
    assert list(survey.capture_zone(small, phone, "hall"))[-1].saved == 6


def test_a_wsta_with_an_interval_rests_unless_it_surveys(small):
    class Counting(OwnSource):
        taken = 0

        def scans(self, count):
            for scan in super().scans(count):
                self.taken += 1
                yield scan

    own = Counting()
    seen = []
    small.edit({"wstas": {"own": {}}})
    Editor(small).set_interval("OWN", 600)
    hub = SiteHub(small, sources=[own])
    with hub.listening(lambda fix, scan: seen.append(fix)), hub:
        until(lambda: seen)
        burst = own.taken
        assert 1 < burst <= 10
        assert (len(seen), hub.sightings()[0].fresh_s) == (1, 1800)
        tapped = []
        tap = Tap(hub, "own")
        tap.start(tapped.append)
        until(lambda: len(tapped) > 20)
        tap.stop()
        until(lambda: not hub.source().is_hurried)
        Editor(small).set_interval("own", None)
        hub.refresh()
        goal = len(seen) + 5
        until(lambda: len(seen) > goal)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"mean-knn"', '"mean-kn"'),
        ("k = 2", "k = 222"),
        ("[locating]", "[locatin]"),
        ("[locating]", "[locating"),
    ],
)
def test_a_typo_is_never_taken_for_a_missing_survey(small, right, wrong):
    small.edit({"locating": {"method": "mean-knn", "k": 2}})
    text = small.layout_text()
    with SiteHub(small, sources=[OwnSource()]) as hub:
        small.layout_path.write_text(text.replace(right, wrong))
        hub.refresh()
        assert hub.problem
        assert hub.locator.name == "mean-knn"
    if right == "k = 2":  # or else the site does not open
        with SiteHub(small, sources=[OwnSource()]) as hub:
            until(lambda: status(hub) != "lost")
            assert (status(hub), hub.sightings()[0].trouble) == ("site-error", hub.problem)


def test_a_server_waits_for_an_absent_wsta_and_says_so_once(small, monkeypatch, caplog):
    tries = []

    def connect(site, address, owner, on_motion):
        tries.append(address)
        if len(tries) < 5:
            raise LinkError("No board is plugged in.")
        board = OwnSource()
        board.address = address
        return board

    monkeypatch.setattr(devices, "shared_wsta", connect)
    monkeypatch.setattr(devices, "_RECONNECT_S", 0.01)
    with pytest.raises(LinkError):
        SiteHub(small, ["usb"])
    with caplog.at_level(logging.WARNING), SiteHub(small, ["usb"], serving=True) as hub:
        until(lambda: hub.wstas and status(hub) != "lost")
    assert sum("plugged in" in message for message in caplog.messages) == 1
