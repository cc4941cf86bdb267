"""WSTAs that are slow, rest, or are not there yet, and a site with a mistake in it."""

import logging
from types import SimpleNamespace

import pytest

from qaknn.core.errors import LinkError
from qaknn.core.scan import Scan
from qaknn.live import follower, roster, surveyor, takes
from qaknn.live.hub import Hub
from qaknn.sources import pushed, source
from qaknn.sources.pushed import Mailbox
from qaknn.store.edits import Editor
from tests.helpers import until
from tests.live.test_hub import OwnSource, status


@pytest.fixture
def clock(monkeypatch):
    """It stands still, but for what a test adds to `now`."""
    clock = SimpleNamespace(now=1.8e9)
    clock.time = clock.monotonic = lambda: clock.now
    for module in (pushed, source, follower, takes, surveyor):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(roster, "_LOOK_S", 0.01)
    return clock


@pytest.mark.parametrize("gaps_s", [[30] * 10, [10, 50] * 6, [0.1, 0.1, 30] * 5])
def test_a_slow_device_is_lost_only_when_it_stops(small, clock, caplog, gaps_s):
    seen = []
    hub = Hub(small, wait=True)
    with hub.listening(lambda fix, scan: seen.append(fix.status)), hub:
        mailbox = hub.roster.mailbox("phone")

        def report(level):
            mailbox.put([{"A": level, "B": -60, "C": -70}])
            mailbox.wait_until_read(10)

        for number, gap_s in enumerate(gaps_s):
            report(-40 - number % 2)
            clock.now += gap_s
            assert status(hub) != "lost"
        clock.now += 150
        until(lambda: "lost" in seen)
        report(-42)
        assert status(hub) != "lost"
    assert seen.count("lost") == 1
    assert [message.split(":")[0] for message in caplog.messages[-2:]] == [
        "phone is lost",
        "phone is back.",
    ]


def test_repeats_never_count_and_keep_a_fix_for_a_while_only(clock):
    mailbox = Mailbox("phone")
    here = {"A": -40}
    there = {"A": -70}
    assert len(mailbox.put([here, here, there])) == 2
    assert mailbox.put([here, here, there]) == []
    assert mailbox.put([here], stamp=1)
    assert mailbox.put([there], stamp=2)
    assert mailbox.put([here], stamp=1) == []
    for repeat in range(1, 20):
        clock.now += 30
        assert mailbox.put([there], stamp=2 + repeat) == []
        assert (mailbox.fresh_s() >= 30 * repeat) == (repeat <= 13)


def test_a_slow_device_gets_time_in_a_zone_and_saves_nothing_after_stop(small, clock):
    def scans(count):
        while True:
            clock.now += 30
            yield Scan(clock.now, {"A": -50})

    phone = SimpleNamespace(name="phone", scans=scans)
    Editor(small).add_zone("hall")
    assert list(surveyor.capture_zone(small, phone, "hall"))[-1].saved == 6
    before = len(small.captures())
    steps = surveyor.capture(small, phone, "desk")
    next(steps)
    steps.close()
    assert len(small.captures()) == before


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
    hub = Hub(small, sources=[own])
    with hub.listening(lambda fix, scan: seen.append(fix)), hub:
        until(lambda: seen)
        burst = own.taken
        assert 1 < burst <= 10
        assert list(surveyor.capture(small, hub.source(), "desk", scans=20))[-1].saved == 20
        assert (own.taken, len(seen)) == (burst + 20, 1)
        assert hub.sightings()[0].fresh_s > 600
        Editor(small).set_interval("own", None)
        hub.refresh()
        until(lambda: len(seen) > 5)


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
    with Hub(small, sources=[OwnSource()]) as hub:
        small.layout_path.write_text(text.replace(right, wrong))
        hub.refresh()
        assert hub.problem
        assert hub.locator.name == "mean-knn"
    if right == "k = 2":  # or else the site does not open
        with Hub(small, sources=[OwnSource()]) as hub:
            until(lambda: status(hub) != "lost")
            assert (status(hub), hub.sightings()[0].trouble) == ("site-error", hub.problem)


def test_a_server_waits_for_an_absent_wsta_and_says_so_once(small, monkeypatch, caplog):
    tries = []

    def connect(site, address):
        tries.append(address)
        if len(tries) < 5:
            raise LinkError("No board is plugged in.")
        board = OwnSource()
        board.address = address
        return board

    monkeypatch.setattr(roster, "connect", connect)
    monkeypatch.setattr(roster, "_RECONNECT_S", 0.01)
    with pytest.raises(LinkError):
        Hub(small, ["usb"])
    with caplog.at_level(logging.WARNING), Hub(small, ["usb"], wait=True) as hub:
        until(lambda: hub.wstas and status(hub) != "lost")
    assert sum("plugged in" in message for message in caplog.messages) == 1
