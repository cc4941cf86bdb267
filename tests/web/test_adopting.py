"""A site with no APs takes the building's own."""

import itertools
import threading

import pytest
from playwright.sync_api import expect

from qaknn.core import templates
from qaknn.sources.laptop import scanner
from qaknn.sources.laptop.radio import Beacon
from qaknn.store.site import Site
from tests.helpers import owner, until
from tests.web.browsing import next_rp, press, scans_of

BSSIDS = [f"aa:00:00:00:0{number}:00" for number in range(4)]


@pytest.fixture
def bare(tmp_path):
    plain = {key: value for key, value in templates.room().items() if key != "aps"}
    return Site.create(tmp_path / "bare", plain | {"locating": {"scans_per_capture": 3}})


def test_a_phone_adopts_the_aps_surveys_and_is_located(bare, serve, browse):
    link = serve(bare)
    counter = itertools.count()

    def push_until(condition):
        def push():
            levels = dict.fromkeys(BSSIDS, -50 - next(counter) % 3)
            owner.post(link + "api/scans", json={"wsta": "phone", "scans": [levels]})
            page.wait_for_timeout(60)
            return condition()

        until(push)

    page = browse(link + "#survey", phone=True)
    push_until(lambda: "(phone)" in page.text_content("#adoption-note"))
    press(page, "Use the building's APs")
    push_until(lambda: "Added 4 APs" in page.text_content("#adoption-note"))
    assert sorted(ap.bssid for ap in bare.layout.aps.values()) == BSSIDS
    press(page, "Done")
    expect(page.locator("#adoption")).to_be_hidden()

    rp = next_rp(page)
    press(page, "Capture")
    push_until(lambda: "3 scans saved" in page.text_content("#capture-note"))
    assert scans_of(bare, rp) == 3
    push_until(lambda: page.locator(".fix .dot").count())


def test_the_laptop_adopts_unless_it_is_stopped(bare, serve, monkeypatch):
    may_hear = threading.Event()

    def radio():
        may_hear.wait(20)
        return [Beacon(bssid, 2412, -50) for bssid in BSSIDS]

    def adoption():
        return owner.get(link + "page/now").json()["adoption"]

    monkeypatch.setattr(scanner, "system_radio", lambda: radio)
    link = serve(bare)
    refused = owner.post(link + "page/adopt", json={"wsta": link})
    assert "Choose from laptop" in refused.json()["error"]

    owner.post(link + "page/adopt", json={"wsta": "laptop"}).raise_for_status()
    assert adoption()["running"]
    (listener,) = [thread for thread in threading.enumerate() if thread.name == "adoption"]
    owner.post(link + "page/stop-adopting", json={}).raise_for_status()
    may_hear.set()
    listener.join(20)
    assert (adoption(), bare.layout.aps) == (None, {})

    for note in ("Added 4 APs", "No new AP"):
        owner.post(link + "page/adopt", json={"wsta": "laptop"}).raise_for_status()
        until(lambda note=note: note in adoption()["note"])
    assert (len(bare.layout.aps), list(bare.layout.wstas)) == (4, ["laptop"])
