"""The page on a site that takes long to fit, and whose steps are long to read."""

import threading

import pytest

from qaknn.core.fix import Finding
from qaknn.live.site_hub import SiteHub
from qaknn.store import undo
from qaknn.store.edits import Editor
from qaknn.store.observations import Observations
from tests.helpers import owner, until


@pytest.fixture
def slow(room, serve, monkeypatch):
    """The address of a site with an open finding, and an event for which each new fit waits."""
    Observations(room.site).keep(room.site.snapshot(), [Finding("swapped", ("AP1", "AP3"))])
    url = serve(room.site)
    may_fit = threading.Event()
    fit = SiteHub._new_locator

    def held_fit(hub, method):
        may_fit.wait(60)
        return fit(hub, method)

    monkeypatch.setattr(SiteHub, "_new_locator", held_fit)
    monkeypatch.setattr("qaknn.web.surveying._FIT_WAIT_S", 0)
    yield url, may_fit
    may_fit.set()


def test_edits_do_not_wait_for_the_fit_and_the_last_is_fitted(slow):
    url, may_fit = slow
    for x in (1.1, 1.2):
        name = owner.post(url + "page/edit/add_rp", json={"x": x, "y": 1}, timeout=20).json()
        assert name in [rp["name"] for rp in owner.get(url + "page/site").json()["rps"]]
    owner.post(url + "page/edit/retire_aps", json={"names": ["AP1"]}, timeout=20)
    may_fit.set()
    until(lambda: not owner.get(url + "page/now").json()["findings"])


def test_a_swap_that_is_accepted_twice_during_the_fit_is_not_swapped_back(room, slow):
    url, _ = slow
    before = room.site.layout.aps
    order = {"kind": "swapped", "aps": ["AP1", "AP3"]}
    replies = [owner.post(url + "page/edit/accept", json=order, timeout=20) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [200, 400]
    assert room.site.layout.aps["AP1"].y == before["AP3"].y != before["AP1"].y


def test_a_step_is_read_once_for_its_label(small, monkeypatch):
    editor = Editor(small)
    editor.add_zone("hall")
    reads = []
    read = undo._read
    monkeypatch.setattr(undo, "_read", lambda path: reads.append(path) or read(path))
    assert [editor.last_step() for _ in range(3)] == ["adding hall"] * 3
    assert len(reads) == 1
    editor.undo()
    editor.add_zone("loft")  # which has the same number, and the same size
    assert editor.last_step() == "adding loft"
