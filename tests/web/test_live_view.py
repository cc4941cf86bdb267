import math
from contextlib import ExitStack
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from rich.console import Console

from qaknn.cli.views.live import live_view
from qaknn.core.fix import Finding, Fix
from qaknn.live.site_hub import SiteHub
from qaknn.store.edits import Editor
from qaknn.store.observations import Observations
from qaknn.store.tokens import renew_tokens
from qaknn.tracking.pipeline import Sighting
from tests.helpers import PUSH_TOKEN, TOKEN, free_port, owner, until, write
from tests.web.browsing import box_of, middle, pixels, press, scans_of

HOSTILE = '<img src=x onerror="throw 1">'
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_faults_show_at_a_glance_and_names_stay_text(room, serve, browse):
    room.site.edit({"zones": {HOSTILE: {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}})
    with room.wsta(HOSTILE, 0.05) as carrier:
        carrier.x, carrier.y = 0.4375, 0.445
        with room.wsta("other"):
            page = browse(serve(room.site))
            expect(page.locator(".fix .dot")).to_have_count(2)
        expect(page.locator(".wsta.lost")).to_contain_text("other")
        expect(page.locator(".fix .dot")).to_have_count(1)
        expect(page.locator(".wsta .where").first).to_have_text(HOSTILE)
        room.dead_aps.add("AP2")
        expect(page.locator("#levels .dead")).to_have_text("AP2dead")
        carrier.x = 60
        expect(page.locator(".wsta.doubtful")).to_contain_text("Matches nowhere")
        expect(page.locator(".wsta.doubtful .where")).to_have_text("")
        expect(page.locator(".wsta.doubtful .odds")).to_have_text("")
        assert page.locator("img").count() == 0


def test_a_heading_is_a_wedge_as_wide_as_its_doubt_and_is_said(room, serve, browse, monkeypatch):
    fix = Fix(wsta="robot", x=2, y=2, status="ok", method="radio-map")
    monkeypatch.setattr(SiteHub, "sightings", lambda hub: [Sighting(fix)])
    page = browse(serve(room.site))
    x, y = middle(page, ".fix .dot")
    assert page.locator(".fix .heading").count() == 0
    for heading, sd, words, (right, up) in (
        (0, 0.1, "right, 0° ± 11°", (1, 0)),
        (-math.pi / 2, 0.3, "down, -90° ± 34°", (0, -1)),
    ):
        fix = replace(fix, heading=heading, heading_sd=sd)
        expect(page.locator(".wsta .facing")).to_have_text(f"Facing {words}")
        expect(page.get_by_role("img", name=f"robot. Facing {words}")).to_be_visible()
        assert middle(page, ".fix .heading") == pytest.approx((x + 22 * right, y - 22 * up), abs=1)
        width_px = box_of(page, ".fix .heading")["width" if up else "height"]
        assert width_px == pytest.approx(88 * math.sin(2 * sd), abs=2)


def test_a_page_that_slept_through_a_restart_shows_the_new_site(room, serving, browse):
    port = free_port()
    with room.wsta("old", 0.05), room.wsta("kept", 0.05):
        with serving(room.site, port=port) as link:
            page = browse(link)
            expect(page.locator(".fix .dot")).to_have_count(2)
            page.evaluate(SET_HIDDEN, True)
            expect(page.locator(".fix .dot")).to_have_count(0)
        Editor(room.site).remove_wsta("old")
        Editor(room.site).remove_rp("RP1")
        with serving(room.site, port=port):
            page.evaluate(SET_HIDDEN, False)
            expect(page.locator(".rp")).to_have_count(15)
            expect(page.locator(".wsta b")).to_have_text(["kept"])


def test_nothing_can_be_pressed_before_the_site_has_come(small, serve, browse):
    page = browse(serve(small) + "#layout")
    expect(page.locator("#tool")).to_be_visible()  # or the request that is held may be this load's
    held = []
    page.route("**/page/site", lambda route: held.append(route), times=1)
    page.reload()
    until(lambda: page.evaluate("true") and held)
    assert page.locator("main :is(button, input, select):visible").count() == 0
    held[0].continue_()
    expect(page.locator("#tool")).to_be_visible()


def test_warnings_and_mistakes_show_in_the_page(room, serve, browse):
    site = room.site
    link = serve(site)
    site.edit({"rps": {"RP1": {"x": 0.6}, "RP2": None}})
    page = browse(link)
    expect(page.locator("#warning-list p")).to_have_text(site.warnings())
    press(page, "Keep the scans")
    expect(page.locator("#warning-list p")).to_have_count(1)
    assert scans_of(site, "RP1") == 30
    press(page, "Drop the scans")
    expect(page.locator("#warnings")).to_be_hidden()

    good = site.layout_text()
    write(site.layout_path, good + "\n[oops")
    expect(page.locator("#mistake")).to_contain_text("site.toml")
    page.reload()
    expect(page.locator("#mistake")).to_be_visible()
    expect(page.locator(".rp")).to_have_count(15)
    write(site.layout_path, good)
    expect(page.locator("#mistake")).to_be_hidden()


def test_a_dead_ap_is_named_whichever_wsta_noticed_it(room, serve, browse):
    room.site.edit({"wstas": {"off": {"address": f"http://127.0.0.1:{free_port()}"}}})
    with room.wsta("on", 0.02) as carrier:
        carrier.x = 0.4375
        carrier.y = 0.445
        room.dead_aps.add("AP2")
        page = browse(serve(room.site))
        expect(page.locator("#levels-title")).to_contain_text("off")
        expect(page.locator("#levels .dead")).to_have_text("AP2dead")


def test_the_heat_map_lies_under_the_dot_and_is_sent_only_while_it_is_on(room, serve, browse):
    def is_sent():
        return page.evaluate("import('./state.js').then(({ now }) => now.heats.length)")

    with room.wsta(scan_s=0.05) as carrier:
        carrier.x = 0.4375
        carrier.y = 3.115
        page = browse(serve(room.site))
        expect(page.locator(".wsta .where")).to_have_text("west")
        assert not is_sent()
        page.check("#heat")
        until(lambda: math.dist(middle(page, ".heat"), pixels(page, 0.4375, 3.115)) < 150)
        expect(page.locator("#heat-owner")).to_have_text(
            f"Heat map of {page.text_content('.wsta b')}"
        )
        page.uncheck("#heat")
        until(lambda: not is_sent())
        expect(page.locator(".heat")).to_have_count(0)
        page.check("#heat")
        page.select_option("#method", "mean-knn")
        expect(page.locator("#no-heat")).to_be_visible()
        expect(page.locator(".heat")).to_have_count(0)


def test_the_neighbours_are_those_of_the_fix_and_follow_k_and_new_names(small, serve, browse):
    link = serve(small, method="quartile-centroid")
    page = browse(link, phone=True)
    page.check("#show-neighbours")
    page.fill("#k", "4")
    page.press("#k", "Enter")
    expect(page.locator("#toast")).to_contain_text("Choose k from 1 to 3")
    page.fill("#k", "2")
    page.press("#k", "Enter")
    expect(page.locator("#toast")).to_be_hidden()
    for kind, old, new in (("rp", "desk", HOSTILE), ("ap", "A", "shelf")):
        renaming = {"kind": kind, "old": old, "new": new}
        owner.post(link + "page/edit/rename", json=renaming).raise_for_status()
    scans = [{"shelf": level, "B": -60} for level in 2 * [-40, -41, -42, -43, -44]]
    owner.post(link + "api/scans", json={"wsta": "phone", "scans": scans}).raise_for_status()
    expect(page.locator("#neighbours")).to_be_visible()
    page.check("#hold")
    expect(page.locator("#votes")).to_have_text(
        f"With k = 2, {HOSTILE} has 1 vote, sofa has 1 vote. The fix is at x 1.00, y 1.38 m."
    )
    # The window's quartiles differ from the desk's by 1.5, 1, 0.5, and by 0.75, 0.5, 0.25.
    expect(page.locator("#voters td").nth(1)).to_have_text("2.1 dB")
    figures = page.locator("#quartiles tr").filter(has_text="shelf").locator("div")
    expect(figures).to_have_text(["window: -43, -42, -41", "nearest: -41.5, -41, -40.5"])
    expect(page.locator(".vote .count")).to_have_text(["1", "1"])
    assert page.locator("aside").evaluate("panel => panel.scrollWidth") == 375
    assert owner.get(link + "page/now").json()["neighbours"] == []
    assert "neighbours" not in owner.get(link + "api/fixes").json()[0]
    page.uncheck("#show-neighbours")
    expect(page.locator(".vote")).to_have_count(0)


def fix_in(zone, probabilities):
    """Its position is inside the outline of west, whatever its zone."""
    zones = {"zone_probability": probabilities.get(zone), "zone_probabilities": probabilities}
    return Fix(wsta="w", x=0.5, y=1, zone=zone, status="ok", method="", **zones)


def test_a_doubt_between_zones_is_shown_as_one(room, serve, browse, monkeypatch):
    sightings = []
    monkeypatch.setattr(SiteHub, "sightings", lambda hub: sightings)
    page = browse(serve(room.site), phone=True)
    for zone, odds, words, outlined in (
        ("west", {"west": 0.55, "east": 0.45}, "west or east?", ["west 55%", "east 45%"]),
        ("west", {"west": 0.97, "east": 0.03}, "west", []),
        ("west", {"west": 0.6}, "west?", ["west 60%"]),
        (None, {"east": 0.4}, "no zone or east?", ["east 40%"]),
        (None, {"east": 0.12}, "", []),
    ):
        sightings[:] = [Sighting(fix_in(zone, odds))]
        expect(page.locator(".wsta .where")).to_have_text(words)
        expect(page.locator(".zone.in-doubt text")).to_have_text(outlined)
        expect(page.locator(".wsta .odds")).to_contain_text(f"{max(odds.values()):.0%}")


def test_every_view_leads_with_the_zone_of_the_fix(room, serve, browse, monkeypatch):
    room.site.edit({"zones": {"hall": {}}})  # a room by name brings the tiles
    sightings = []
    monkeypatch.setattr(SiteHub, "sightings", lambda hub: sightings)
    page = browse(serve(room.site))
    for share in (0.17, 0.04):  # the second is too small for a rival to be named
        sightings[:] = [Sighting(fix_in("east", {"west": 0.7, "east": share}))]
        expect(page.locator(".wsta .where")).to_have_text("east or west?")
        expect(page.locator(".wsta .odds")).to_have_text(f"east {share:.0%}, west 70%")
        expect(page.locator(".fix text")).to_have_text("w in east")
        expect(page.locator(".room.occupied b")).to_have_text(["east"])
        with (terminal := Console(width=100)).capture() as shown:
            terminal.print(live_view(room.site.layout, sightings))
        assert f"east ({share:.0%}) or west (70%)" in shown.get()


def test_a_finding_is_accepted_with_a_tap_and_undone(room, serve, browse):
    site = room.site
    before = site.layout.aps["AP1"]
    moved = Finding("moved", ("AP1",), x=1.0, y=2.0)
    shifted = Finding("shifted", ("AP2",), shift_db=-9.0)
    Observations(site).keep(site.snapshot(), [moved, shifted])
    link = serve(site)
    page = browse(link, phone=True)
    expect(page.locator(".finding p")).to_have_text([shifted.sentence, moved.sentence])
    assert math.dist(middle(page, ".suggested path"), pixels(page, 1, 2)) < 5
    for made_up in ({"kind": "moved", "aps": ["AP2"]}, {"kind": "moved", "aps": ["AP1"], "x": 3}):
        assert page.request.post(link + "page/edit/accept", data=made_up).status == 400
    page.locator(".finding button").last.tap()
    expect(page.locator(".finding p")).to_have_text([shifted.sentence])
    expect(page.locator(".suggested")).to_have_count(0)
    assert (site.layout.aps["AP1"].x, site.layout.aps["AP1"].y) == (1, 2)
    page.tap("#undo")
    expect(page.locator(".finding")).to_have_count(2)
    assert site.layout.aps["AP1"] == before
    expect(page.locator("#undo")).to_be_hidden()


def test_seven_tabs_listen_without_asking_and_all_get_a_change(small, serve, browse):
    link = serve(small)
    page = browse(link)
    with ExitStack() as stack:
        # One tab more than a browser has connections to a server.
        others = [stack.enter_context(page.context.new_page()) for _ in range(6)]
        for tab in others:
            tab.goto(link)
        for tab in (page, *others):
            expect(tab.locator(".rp")).to_have_count(3)
        Editor(small).remove_rp("desk")
        for tab in (page, *others):
            expect(tab.locator(".rp")).to_have_count(2)
    asked = []
    page.on("request", note := lambda request: asked.append(request.url))
    page.wait_for_timeout(1200)  # longer than from one heartbeat to the next
    page.remove_listener("request", note)
    assert [url for url in asked if "/now" in url] == []


def test_an_open_page_says_that_its_token_has_ended_and_comes_back(small, serving, browse):
    port = free_port()
    with serving(small, port=port) as link:
        page = browse(link, phone=True, token="wrong")
        expect(page.locator("code").last).to_have_text("Authorization: Bearer TOKEN")
        page.route("**/stream.js", without_shared_workers)
        page.get_by_label("The token").fill(f" {link}?token={TOKEN} ")
        press(page, "Open")
        expect(page.locator(".rp")).to_have_count(3)
        page.press("#pushing summary", "Enter")  # the cards above it are still arriving
        expect(page.locator("#push-links")).to_have_text(f"{link}push/{PUSH_TOKEN}")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        renewed = renew_tokens(small, serve=True)
        expect(page.locator("#offline")).to_contain_text("has been replaced")
        page.get_by_label("The token").fill(renewed.serve)
        press(page, "Open")
        expect(page.locator("#offline, #sign-in").filter(visible=True)).to_have_count(0)
    expect(page.locator("#offline")).to_contain_text("does not answer")
    with serving(small, port=port):  # which brings the first token back
        page.get_by_label("The token").fill(TOKEN)
        press(page, "Open")
        expect(page.locator("#offline")).to_be_hidden()
        Editor(small).remove_rp("desk")
        expect(page.locator(".rp")).to_have_count(2)


def without_shared_workers(route):
    """As some phones are."""
    script = route.fetch()
    route.fulfill(response=script, body="delete self.SharedWorker;" + script.text())


def test_stale_places_are_ringed_and_marked_with_a_tap(room, serve, browse):
    site = room.site
    rp = site.layout.rps["RP2"]
    stale = Finding("stale", (), spots=((rp.x, rp.y, None),), radius_m=0.1)
    Observations(site).keep(site.snapshot(), [stale])
    page = browse(serve(site))
    expect(page.locator(".finding p")).to_contain_text("near RP2.")
    assert math.dist(middle(page, ".stale-place circle"), pixels(page, rp.x, rp.y)) < 5
    page.click(".finding button")
    until(lambda: site.snapshot().pending_rps() == ["RP2"])
    page.click(".finding button")
    expect(page.get_by_text("No RP is left to mark")).to_be_visible()
