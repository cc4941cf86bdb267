"""The four ways in, each from a site with no captures and on a phone."""

import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from qaknn.core.scan import Scan
from qaknn.core.templates import named_zones
from qaknn.core.templates import room as plain_room
from qaknn.live.pending import pending_rps
from qaknn.live.survey import save_correction
from qaknn.simulation.room import SimulatedRoom
from qaknn.web import surveying
from tests.helpers import owner, until
from tests.web.browsing import box_of, done, double_tap, middle, next_rp, pixels, press, scans_of

SCAN_S = 0.02
HOSTILE = "<img src=x>"


@pytest.fixture
def empty(tmp_path):
    return SimulatedRoom(tmp_path / "empty")


@pytest.fixture(autouse=True)
def short_minute(monkeypatch):
    monkeypatch.setattr(surveying, "ZONE_S", 0.7)


def go(page, link):
    page.get_by_role("link", name=link, exact=True).tap()


def carry(carrier, x, y):
    carrier.x = x
    carrier.y = y


def fits_the_phone(page):
    script = "[...document.querySelectorAll('html, aside')].every(n => n.scrollWidth <= 375)"
    return page.evaluate(script)


def tile(page, name):
    return page.locator(".room").filter(has=page.get_by_text(name, exact=True))


def test_a_dot_with_no_survey_sharpens_with_a_short_one(empty, serve, browse):
    site = empty.site
    order = pending_rps(site)
    with empty.wsta(scan_s=SCAN_S) as carrier:
        link = serve(site)
        page = browse(link, phone=True)
        expect(page.locator(".fix .dot")).to_be_visible()
        expect(page.locator("#gain")).to_contain_text("With no survey")
        expect(page.locator("#gain")).to_contain_text("minute")
        expect(page.locator("#problem")).to_be_hidden()
        wide_px = box_of(page, ".fix .radius")["width"]
        unsurveyed_m = owner.get(link + "page/expected-error").json()["error_m"]

        go(page, "Survey to sharpen it")
        assert next_rp(page) == order[0]
        press(page, "Skip")
        assert next_rp(page, after=order[0]) == order[1]
        press(page, "Back")
        assert next_rp(page, after=order[1]) == order[0]
        for rp, following in pairwise(order[:6]):
            carry(carrier, site.layout.rps[rp].x, site.layout.rps[rp].y)
            press(page, "Capture")
            assert next_rp(page, after=rp) == following
        expect(page.locator("#survey-expected-error")).to_contain_text("the 11 remaining RPs takes")
        assert owner.get(link + "page/expected-error").json()["error_m"] < unsurveyed_m
        until(lambda: box_of(page, ".fix .radius")["width"] < 0.8 * wide_px)

        press(page, "Back")
        assert next_rp(page, after=order[5]) == order[4]
        assert fits_the_phone(page)
        page.select_option("#scans", label="220, as in the paper")
        done(page, "choosing 220 scans at each RP")
        carrier.scan_s = 0.002
        press(page, "Redo")
        expect(page.locator("#capture-note")).to_have_text(f"{order[4]}: 220 scans saved.")
        assert [scans_of(site, rp) for rp in order[3:6]] == [10, 220, 0]


def test_a_walk_is_drawn_tapped_corrected_and_dropped(empty, serve, browse):
    site = empty.site
    route = [(0.5, 0.5), (3, 0.5), (3, 3), (0.5, 3)]

    def scan_time():
        (fix,) = owner.get(link + "api/fixes").json()
        return None if fix["status"] == "lost" else fix["time"]

    def reach(corner):
        expect(page.locator("#corner")).to_have_text(f"I am at corner {corner}")
        for _ in range(5):  # scans on the leg
            latest = scan_time()
            until(lambda latest=latest: scan_time() != latest)
        page.tap("#corner")

    with empty.wsta(scan_s=SCAN_S):
        link = serve(site)
        page = browse(link + "#survey", phone=True)
        go(page, "A walk")
        expect(page.locator(".turn")).to_have_count(8)
        press(page, "Walk this route")
        reach(1)
        reach(2)
        press(page, "Stop")
        done(page, "capturing walk 1")

        press(page, "Draw my own")
        expect(page.locator("#begin-walk")).to_be_disabled()
        for corner in [*route, (2, 2)]:
            page.touchscreen.tap(*pixels(page, *corner))
        press(page, "Remove a corner")
        press(page, "Walk this route")
        reach(1)
        reach(2)
        press(page, "Pause")
        press(page, "Resume")
        press(page, "Take back")
        reach(2)
        expect(page.locator("#corner")).to_have_text("I am at corner 3")
        assert page.request.post(link + "page/walk/corner", data={"index": 1}).ok  # a double tap
        assert "walk is under way" in page.request.post(link + "page/edit/undo", data={}).text()
        page.reload()
        reach(3)
        assert fits_the_phone(page)
        assert box_of(page, "#corner")["bottom"] <= page.viewport_size["height"]
        press(page, "Skip this leg")
        expect(page.locator("#walk-title")).to_have_text("Stand at corner 4 of 4")
        reach(4)
        press(page, "Finish")
        expect(page.locator("#map .walk")).to_have_count(2)
        expect(page.locator("#walk-expected-error")).to_contain_text("So far")

        (walk,) = site.snapshot().captures_by_walk["walk 2"]
        on_first_leg = abs(walk.truth.xy[:, 1] - 0.5) < 0.05
        on_second_leg = abs(walk.truth.xy[:, 0] - 3) < 0.05
        assert (on_first_leg | on_second_leg).all()
        assert not (on_first_leg.all() or on_second_leg.all())
        press(page, "Drop walk 1")
        expect(page.locator("#map .walk")).to_have_count(1)
        assert list(site.snapshot().captures_by_walk) == ["walk 2"]


def test_rooms_are_named_captured_shown_and_corrected(tmp_path, serve, browse):
    house = SimulatedRoom(tmp_path / "house", changes={"aps": plain_room((12, 8))["aps"]})
    site = house.site
    site.edit({"aps": {name: dict.fromkeys("xyz") for name in site.layout.aps}})
    with house.wsta("cat", SCAN_S) as carrier:
        link = serve(site)
        page = browse(link, phone=True)
        expect(page.locator("#problem")).to_contain_text("Open Survey")
        go(page, "Survey")
        page.fill("[name=room]", f"kitchen, {HOSTILE}")
        press(page, "Add rooms")
        done(page, f"adding {HOSTILE}")
        for name, spot in (("kitchen", (1, 1)), (HOSTILE, (11, 7))):
            expect(page.locator("#room-title")).to_have_text(f"Walk about {name}")
            carry(carrier, *spot)
            press(page, "Capture")
        expect(page.locator("#room-title")).to_have_text("Every room is captured")

        go(page, "Live")
        expect(page.locator("#map")).to_be_hidden()
        expect(tile(page, HOSTILE).locator(".occupant")).to_have_text(re.compile(r"cat \d\d%"))
        carry(carrier, 1, 1)
        expect(tile(page, "kitchen").locator(".occupant")).to_be_visible()
        assert fits_the_phone(page)
        assert page.locator("img").count() == 0
        (current,) = owner.get(link + "api/fixes").json()
        usual = dict(zip(site.layout.aps, house.radio.mean_dbm(1, 1).tolist(), strict=True))
        posted = owner.post(link + "api/locate", json={"scans": [usual]}).json()
        for fix in (current, posted):
            assert [fix[key] for key in ("zone", "x", "y", "radius_m")] == ["kitchen", *[None] * 3]

        carry(carrier, -15, 25)
        expect(tile(page, "None of these").locator(".occupant")).to_have_text("cat")
        expect(page.locator(".wsta .where")).to_have_text("None of these")
        carrier.scan_s = SCAN_S / 4
        press(page, "Tap if cat is here, in kitchen")
        expect(page.locator("#correction")).to_contain_text("kitchen has learnt")
        expect(tile(page, "kitchen").locator(".occupant")).to_be_visible()
        assert len(site.snapshot().captures_by_zone["kitchen"]) == 2
        page.tap("#undo")
        expect(tile(page, "None of these").locator(".occupant")).to_be_visible()
        assert len(site.snapshot().captures_by_zone["kitchen"]) == 1


def test_a_mixed_site_shows_the_map_and_the_rooms(room, serve, browse):
    site = room.site
    site.edit({"zones": named_zones(["porch"])["zones"]})
    with room.wsta(scan_s=SCAN_S) as carrier:
        carry(carrier, -8, 12)
        page = browse(serve(site) + "#rooms", phone=True)
        expect(page.locator("#room-title")).to_have_text("Walk about porch")
        press(page, "Capture")
        done(page, "capturing porch")
        go(page, "Live")
        expect(tile(page, "porch").locator(".occupant")).to_be_visible()
        expect(page.locator(".fix")).to_have_count(0)
        carry(carrier, 0.4375, 1.335)
        expect(tile(page, "west").locator(".occupant")).to_be_visible()
        expect(page.locator(".fix .dot")).to_be_visible()


@pytest.mark.parametrize("scans_before", [1, 3])
def test_a_correction_stores_only_scans_from_after_the_tap(small, serve, scans_before):
    def push(level):
        body = {"wsta": "phone", "scans": [{"A": level, "B": -60}]}
        owner.post(link + "api/scans", json=body).raise_for_status()

    small.edit(named_zones(["hall"]))
    link = serve(small)
    for number in range(scans_before):
        push(-40 - number)
    owner.post(link + "page/correct", json={"zone": "hall"}).raise_for_status()
    push(-45)  # which was under way at the tap
    for number in range(5):
        push(-70 - number)
    snapshot = small.snapshot()
    (capture,) = snapshot.captures_by_zone["hall"]
    assert snapshot.scans(capture).columns(["A"]).ravel().tolist() == [-70, -71, -72][:scans_before]


def test_a_double_tap_acts_once_whatever_comes_under_the_finger(room, serve, browse):
    site = room.site
    site.edit({"zones": named_zones(["porch"])["zones"]})
    save_correction(site, "porch", "wsta", [Scan(0, {"AP1": -50})])
    page = browse(serve(site) + "#rooms", phone=True)
    page.tap("[value=porch]:visible")
    page.locator("#drop-room").scroll_into_view_if_needed()
    double_tap(page, middle(page, "#drop-room"), page.locator("#remove-room").wait_for)
    go(page, "Layout")
    page.select_option("#tool", "rps")
    for x, name in ((1, "RP17"), (2, "RP18")):
        double_tap(page, pixels(page, x, 1.78))
        done(page, f"adding {name}")
    for left in ("adding RP17", "dropping the scans in porch"):
        double_tap(page, middle(page, "#undo"), lambda left=left: done(page, left))
    double_tap(page, middle(page, "#redo-step"), lambda: done(page, "adding RP17"))
    page.tap("#undo")
    expect(page.locator("#redo-step")).to_have_text("Redo adding RP17")
    assert (len(site.layout.rps), "porch" in site.layout.zones) == (16, True)
