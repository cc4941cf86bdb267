import math
import threading
from contextlib import contextmanager
from functools import partial, partialmethod

import pytest
from PIL import Image
from playwright.sync_api import expect
from typer.testing import CliRunner

from qaknn.boards import flashing
from qaknn.cli import app
from qaknn.cli.demo import demo
from qaknn.cli.views import links
from qaknn.core.fix import Finding, Fix
from qaknn.engine.follower import Sighting
from qaknn.engine.hub import Hub
from qaknn.evaluation import assessment
from qaknn.simulation.room import SimulatedRoom
from qaknn.store.edits import Editor
from tests.fakes.bootloader import image_bytes
from tests.fakes.sdk import AP, Network
from tests.helpers import free_port, until, write

HOSTILE = '<img src=x onerror="throw 1">'


def pixels(page, x, y):
    """Where a spot of the paper's room is on the screen."""
    walls = box_of(page, ".walls")
    return walls["x"] + walls["width"] * x / 3.5, walls["y"] + walls["height"] * (1 - y / 3.56)


def box_of(page, selector):
    script = "selector => document.querySelector(selector)?.getBoundingClientRect().toJSON()"
    return until(lambda: page.evaluate(script, selector))


def middle(page, selector):
    box = box_of(page, selector)
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def done(page, label):
    expect(page.locator("#undo")).to_have_text(f"Undo {label}")


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def rename(page, old, new):
    expect(page.locator("[name=label]")).to_have_value(old)
    page.fill("[name=label]", new)
    page.keyboard.press("Enter")
    done(page, f"renaming {old}")


def scans_of(site, rp):
    return sum(map(len, site.contents().captures_by_rp[rp]))


@contextmanager
def empty_demo(monkeypatch):
    """With quick scans, and a report on two methods."""
    servers = []
    brief = partial(
        assessment.evaluate, methods=["quartile-majority", "mean-knn"], with_sweep=False
    )
    monkeypatch.setattr(assessment, "evaluate", brief)
    monkeypatch.setattr(links, "show_links", servers.append)
    monkeypatch.setattr(SimulatedRoom, "wsta", partialmethod(SimulatedRoom.wsta, scan_s=0.02))
    thread = threading.Thread(target=partial(demo, web=True, port=0, empty=True), daemon=True)
    thread.start()
    server = until(lambda: servers)[0]
    try:
        yield server.links()[0]
    finally:
        server.stop()
        thread.join(10)


def test_survey_the_demo_from_empty_and_watch_the_dot_follow(browse, monkeypatch):
    with empty_demo(monkeypatch) as link:
        page = browse(link)
        expect(page.locator("#problem")).to_contain_text("Nothing is surveyed")
        page.get_by_role("link", name="Survey").click()
        page.evaluate("window.rings = 0; OscillatorNode.prototype.stop = () => rings++; 0")
        page.focus("#capture")
        for number in range(1, 17):
            until(lambda number=number: page.text_content("#target") == f"Stand at RP{number}")
            expect(page.locator("#capture")).to_be_focused()
            page.keyboard.press("Enter")
        expect(page.locator("#target")).to_have_text("Every RP is surveyed")
        assert page.evaluate("rings") == 16
        page.get_by_role("link", name="Live").click()
        expect(page.locator(".truth")).to_be_visible()
        for x, y, zone in ((0.4375, 3.115, "desk"), (3.0625, 0.445, "entrance")):
            goal = pixels(page, x, y)
            drag(page, middle(page, ".truth"), goal)
            until(lambda goal=goal: math.dist(middle(page, ".fix .dot"), goal) < 20)
            expect(page.locator(".wsta .where")).to_have_text(zone)
        page.select_option("#method", "quartile-majority")
        expect(page.locator(".wsta .detail")).to_have_text("x 3.06, y 0.45 m")
        with page.expect_popup() as report:
            page.get_by_role("link", name="Report").click()
        expect(report.value.get_by_role("heading", name="Between the RPs")).to_be_visible(
            timeout=90_000
        )
        report.value.close()
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator(".fix")).to_have_count(0)


def test_a_phone_with_the_token_shares_the_survey_with_the_terminal(room, serve, browse):
    site = room.site
    for rp in ("RP3", "RP9"):
        Editor(site).drop_captures(rp)
    with room.wsta(scan_s=0.02):
        page = browse(serve(site, share=True) + "#survey", phone=True)
        assert "token" not in page.url
        expect(page.locator("#target")).to_have_text("Stand at RP3")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.tap("#capture")
        expect(page.locator("#target")).to_have_text("Stand at RP9")
        terminal = CliRunner().invoke(app, ["survey", str(site.path)], input="\n")
        assert (terminal.exit_code, "RP9 (1 of 1)" in terminal.stderr) == (0, True)
        expect(page.locator("#target")).to_have_text("Every RP is surveyed")

        for button, label, left in (
            ("#drop", "dropping the scans of", 0),
            ("#redo", "capturing", 10),
        ):
            page.tap("[data-name=RP6]")
            page.tap(button)
            expect(page.locator("#undo")).to_have_text(f"Undo {label} RP6")
            assert scans_of(site, "RP6") == left
            expect(page.locator("#stop")).to_be_hidden()
            page.tap("#undo")
            expect(page.locator("#undo")).to_have_text("Undo capturing RP9")
            until(lambda: scans_of(site, "RP6") == 30)
            expect(page.locator("#coverage")).to_contain_text("16 of 16")

        page.touchscreen.tap(*pixels(page, 1.75, 1.78))
        page.tap("#capture")
        expect(page.locator("#capture-note")).to_have_text("RP17: 10 scans saved.")
        added = site.layout.rps["RP17"]
        assert (added.x, added.y) == pytest.approx((1.75, 1.78), abs=0.05)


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


def test_the_layout_is_edited_with_hand_edits_kept(room, serve, browse, tmp_path):
    site = room.site
    by_hand = site.layout_text().replace("y = 0.445}\n", "y = 0.445}  # by the door\n", 1)
    site.layout_path.write_text(by_hand + "# my last word\n", encoding="utf-8")
    page = browse(serve(site) + "#layout")

    drag(page, middle(page, "[data-name=RP1] .dot"), pixels(page, 1, 0.8))
    press(page, "The coordinates were wrong")
    done(page, "moving RP1")
    assert (site.layout.rps["RP1"].x, site.layout.rps["RP1"].y) == pytest.approx((1, 0.8), abs=0.03)
    page.focus("[data-name=AP1]")
    page.keyboard.press("ArrowUp")
    done(page, "placing AP1")
    assert site.layout.aps["AP1"].y == 0.1

    page.select_option("#tool", "zones")
    page.fill("[name=label]", "bench")
    for corner in ((1, 1), (2, 1), (2, 2)):
        page.mouse.click(*pixels(page, *corner))
    page.click("#finish")
    done(page, "adding bench")
    assert site.layout.zones["bench"][0].polygon[2] == pytest.approx((2, 2), abs=0.03)

    Image.new("RGB", (700, 350), "grey").save(tmp_path / "plan.png")
    page.set_input_files("#picture", tmp_path / "plan.png")
    expect(page.locator("#tool")).to_have_value("scale")
    expect(page.locator("#map image")).to_be_visible()
    for x in (0, 1.75):
        page.mouse.click(*pixels(page, x, 1))
    page.fill("[name=distance]", "5")
    page.click("#finish")
    press(page, "Carry them along")
    done(page, "moving the plan")
    assert site.layout.rps["RP1"].x == pytest.approx(10 / 3.5, abs=0.15)
    assert scans_of(site, "RP1") == 30
    assert [plan.width_m for plan in site.layout.plans.values()] == [pytest.approx(10, abs=0.2)]

    page.select_option("#tool", "origin")
    page.fill("[name=x]", "1")
    page.fill("[name=y]", "0")
    page.keyboard.press("Enter")
    carried = site.layout.rps["RP1"]
    press(page, "Leave them where they are")
    until(lambda: [plan.x for plan in site.layout.plans.values()] == [-1])
    assert site.layout.rps["RP1"] == carried
    page.click("#remove-plan")
    done(page, "removing the floor plan")
    page.select_option("#pick", label="bench")
    page.click("#remove")
    done(page, "removing bench")

    page.fill("[name=floor]", "1")
    page.keyboard.press("Enter")
    expect(page.locator("#floor")).to_have_value("1")
    page.select_option("#tool", "rps")
    page.fill("[name=x]", "2")
    page.fill("[name=y]", "3")
    page.keyboard.press("Enter")
    done(page, "adding RP17")
    assert [site.layout.rps[name].floor for name in ("RP1", "RP17")] == [0, 1]
    expect(page.locator(".rp")).to_have_count(1)
    assert "# by the door" in site.layout_text()
    assert "# my last word" in site.layout_text()


def test_quick_changes_over_a_slow_network_all_count(room, serve, browse):
    page = browse(serve(room.site) + "#layout")
    held = []
    start_m = room.site.layout.aps["AP1"].y
    page.focus("[data-name=AP1]")
    page.route("**/page/edit/*", lambda route: held.append(route), times=1)
    for _ in range(5):
        page.keyboard.press("ArrowUp")
        page.wait_for_event("response", lambda response: response.url.endswith("/now"))
    held[0].continue_()
    page.select_option("#tool", "rps")
    page.fill("[name=x]", "2")
    page.fill("[name=y]", "3")
    page.keyboard.press("Enter")
    expect(page.locator("#undo")).to_have_text("Undo adding RP17")
    assert room.site.layout.aps["AP1"].y == pytest.approx(start_m + 0.5)


def test_moving_a_surveyed_rp_asks_and_a_pinch_only_zooms(room, serve, browse):
    site = room.site
    start = site.layout.rps["RP6"]
    page = browse(serve(site) + "#layout", phone=True)
    dot = "[data-name=RP6] .dot"
    drawn_at = middle(page, dot)
    drag(page, drawn_at, pixels(page, 1.75, 1.78))
    press(page, "Cancel")
    until(lambda: middle(page, dot) == drawn_at)

    x, y = drawn_at
    width = box_of(page, ".walls")["width"]
    screen = page.context.new_cdp_session(page)
    for kind, fingers in (
        ("touchStart", [x]),
        ("touchStart", [x, x + 60]),
        ("touchMove", [x - 15, x + 75]),
        ("touchMove", [x - 30, x + 90]),
        ("touchEnd", []),
    ):
        touches = [{"id": number, "x": across, "y": y} for number, across in enumerate(fingers)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    until(lambda: box_of(page, ".walls")["width"] > 1.8 * width)
    expect(page.locator("#question")).to_be_hidden()
    assert site.layout.rps["RP6"] == start

    page.focus("[data-name=RP6]")
    page.keyboard.press("ArrowRight")
    press(page, "Survey it anew")
    done(page, "moving RP6")
    assert scans_of(site, "RP6") == 0
    page.focus("[data-name=RP7]")
    page.keyboard.press("ArrowUp")
    press(page, "The coordinates were wrong")
    done(page, "moving RP7")
    page.keyboard.press("ArrowUp")  # and is not asked again
    until(lambda: site.layout.rps["RP7"].y == pytest.approx(start.y + 0.2))
    assert scans_of(site, "RP7") == 30


def test_four_quick_taps_leave_four_rps(room, serve, browse):
    page = browse(serve(room.site) + "#layout", phone=True)
    page.select_option("#tool", "rps")
    held = []
    page.route("**/page/edit/*", lambda route: held.append(route), times=1)
    for x in (0.8, 1.4, 2, 2.6):
        page.touchscreen.tap(*pixels(page, x, 1.78))
    until(lambda: page.evaluate("true") and held)[0].continue_()
    expect(page.locator(".rp")).to_have_count(20)


def test_things_are_renamed_reshaped_and_retired_with_nothing_lost(room, serve, browse):
    site = room.site
    page = browse(serve(site) + "#layout")
    for old, new in (("RP6", "desk"), ("AP1", "shelf")):
        page.mouse.click(*middle(page, f"[data-name={old}] .reach"))
        rename(page, old, new)
    assert (scans_of(site, "desk"), site.survey().aps[0]) == (30, "shelf")
    press(page, "Retire")
    done(page, "retiring shelf")
    assert "shelf" not in site.survey().aps
    press(page, "Restore")
    expect(page.locator("[data-name=shelf]")).to_be_visible()
    assert "shelf" in site.survey().aps

    def corners():
        return site.layout.zones["study"][0].polygon

    page.mouse.click(*pixels(page, 0.9, 0.9))
    rename(page, "west", "study")
    drag(page, middle(page, "[aria-label='Corner 3']"), pixels(page, 1.2, 3))
    until(lambda: corners()[2] == pytest.approx((1.2, 3), abs=0.03))
    page.mouse.click(*middle(page, "[aria-label='Add a corner after 1']"))
    until(lambda: corners()[1] == (0.875, 0))
    page.keyboard.press("ArrowUp")
    until(lambda: corners()[1] == (0.875, 0.1))
    page.keyboard.press("Delete")
    until(lambda: len(corners()) == 4)

    page.mouse.click(*middle(page, "[data-name=desk] .reach"))
    page.click("#remove")
    done(page, "removing desk")
    page.select_option("#tool", "aps")
    page.mouse.click(*pixels(page, 2, 2))
    done(page, "placing AP1")

    page.fill("[name=width_m]", "6")
    page.click("#zoom-in")  # which keeps what is typed
    press(page, "Resize")
    done(page, "resizing the room")
    assert site.layout.room.width_m == 6


def test_the_floor_on_show_exists_and_is_the_one_that_is_captured(room, serve, browse):
    site = room.site
    Editor(site).drop_captures("RP2")
    page = browse(serve(site) + "#layout")
    expect(page.locator(".rp")).to_have_count(16)
    for undone in (True, False):
        page.fill("[name=floor]", "1")
        press(page, "Add floor")
        expect(page.locator(".rp")).to_have_count(0)
        if undone:
            page.click("#undo")
            expect(page.locator(".rp")).to_have_count(16)
            expect(page.locator("#floor")).to_be_hidden()
    page.fill("[name=renamed]", "attic")
    press(page, "Rename")
    expect(page.locator("#floor")).to_have_value("attic")
    page.select_option("#tool", "zones")
    page.fill("[name=label]", "west")
    for corner in ((1, 1), (2, 1), (2, 2)):
        page.mouse.click(*pixels(page, *corner))
    page.click("#finish")
    done(page, "adding west")
    assert [zone.floor for zone in site.layout.zones["west"]] == [0, "attic"]

    page.get_by_role("link", name="Survey").click()
    expect(page.locator("#target")).to_have_text("Stand at RP2")
    expect(page.locator("#floor")).to_have_value("0")
    page.select_option("#floor", "attic")
    expect(page.locator("#capture")).to_be_disabled()

    page.get_by_role("link", name="Layout").click()
    page.click("#remove-floor")
    press(page, "Remove the floor")
    expect(page.locator(".rp")).to_have_count(16)
    assert site.layout.floors() == [0]


def test_the_card_follows_what_becomes_of_a_capture(room, serve, browse):
    site = room.site
    with room.wsta(scan_s=0.02) as carrier:
        page = browse(serve(site) + "#survey")
        note = page.locator("#capture-note")
        page.select_option("#redo-what", label="The zone west")
        page.click("#mark")
        expect(page.locator("#coverage")).to_contain_text("8 of 16")
        page.click("#capture")
        expect(note).to_have_text("RP1: 10 scans saved.")
        Editor(site).drop_captures("RP1")
        expect(note).to_have_text("")
        page.click("#undo")
        expect(note).to_have_text("RP1: 10 scans saved.")
        page.click("#undo")
        expect(note).to_have_text("")
        page.click("#undo")
        for what in ("Everything", "The last round", "The readings of AP2"):
            expect(page.locator("#coverage")).to_contain_text("16 of 16")
            page.select_option("#redo-what", label=what)
            page.click("#mark")
            expect(page.locator("#coverage")).to_contain_text("0 of 16")
            page.click("#undo")
        expect(page.locator("#coverage")).to_contain_text("16 of 16")

        site.edit({"locating": {"scans_per_capture": 100_000}})
        carrier.scan_s = 0.1
        page.select_option("#rp", "RP6")
        page.click("#redo")
        until(lambda: page.locator("#progress").evaluate("bar => bar.max > 10 && bar.value > 2"))
        expect(page.locator(".fix .dot")).to_be_visible()
        page.click("#stop")
        expect(note).to_contain_text("is not used")
        assert scans_of(site, "RP6") == 30


def test_a_page_that_slept_through_a_restart_shows_the_new_site(room, serving, browse):
    port = free_port()
    with room.wsta("old", 0.05), room.wsta("kept", 0.05):
        with serving(room.site, port=port) as link:
            page = browse(link)
            expect(page.locator(".fix .dot")).to_have_count(2)
            asleep = page.request.get(link + "page/now").json()
            page.route("**/page/now", lambda route: route.fulfill(json=asleep))
        Editor(room.site).remove_wsta("old")
        Editor(room.site).remove_rp("RP1")
        with serving(room.site, port=port):
            page.unroute("**/page/now")
            expect(page.locator(".rp")).to_have_count(15)
            expect(page.locator(".wsta b")).to_have_text(["kept"])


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


def test_an_ap_flashed_under_a_running_server_is_heard_in_the_survey(
    site, board, new_board, serve, browse, tmp_path
):
    site.edit({"aps": {"AP9": {"x": 1, "y": 1}}, "locating": {"scans_per_capture": 5}})
    page = browse(serve(site))
    expect(page.locator("#levels tr").first).to_contain_text("-41 dBm")

    ap = new_board()
    image = write(tmp_path / "image.bin", image_bytes())
    flashing.flash_ap(flashing.Job(site, ap.port, lambda _: True, str(image)), "AP9", ap.sdk.mac)
    air = [*board.sdk.air(), Network(ap.sdk.bssid, -33, ap.sdk.settings[AP]["ssid"].encode())]
    board.sdk.air = lambda: air
    expect(page.locator("#levels tr").last).to_have_text("AP9-33 dBm")

    page.get_by_role("link", name="Survey").click()
    page.click("#capture")
    expect(page.locator("#capture-note")).to_have_text("RP1: 5 scans saved.")
    contents = site.contents()
    (capture,) = contents.captures
    assert contents.scans(capture).columns(["AP9"]).tolist() == [[-33]] * 5


def test_the_heat_map_lies_under_the_dot_and_is_sent_only_while_it_is_on(room, serve, browse):
    def next_answer():
        with page.expect_request("**/page/now*") as asked:
            pass
        return asked.value.response().json()

    with room.wsta(scan_s=0.05) as carrier:
        carrier.x = 0.4375
        carrier.y = 3.115
        page = browse(serve(room.site))
        expect(page.locator(".wsta .where")).to_have_text("west")
        assert next_answer()["heat"] is None
        page.check("#heat")
        until(lambda: math.dist(middle(page, ".heat"), pixels(page, 0.4375, 3.115)) < 150)
        page.uncheck("#heat")
        assert next_answer()["heat"] is None
        expect(page.locator(".heat")).to_have_count(0)
        page.check("#heat")
        page.select_option("#method", "mean-knn")
        expect(page.locator("#no-heat")).to_be_visible()
        expect(page.locator(".heat")).to_have_count(0)


def test_a_doubt_between_zones_is_shown_as_one(room, serve, browse, monkeypatch):
    sightings = []
    monkeypatch.setattr(Hub, "sightings", lambda hub: sightings)
    page = browse(serve(room.site), phone=True)
    for zone, odds, words, outlined in (
        ("west", {"west": 0.55, "east": 0.45}, "west or east?", ["west 55%", "east 45%"]),
        ("west", {"west": 0.97, "east": 0.03}, "west", []),
        (None, {"east": 0.4}, "maybe east", ["east 40%"]),
        (None, {"east": 0.12}, "", []),
    ):
        zones = {"zone": zone, "zone_probability": odds.get(zone), "zone_probabilities": odds}
        sightings[:] = [Sighting(Fix(wsta="w", x=1.7, y=1, status="ok", method="", **zones))]
        expect(page.locator(".wsta .where")).to_have_text(words)
        expect(page.locator(".zone.in-doubt text")).to_have_text(outlined)
        expect(page.locator(".wsta .odds")).to_contain_text(f"{max(odds.values()):.0%}")


def test_a_finding_is_accepted_with_a_tap_and_undone(room, serve, browse, monkeypatch):
    site = room.site
    before = site.layout.aps["AP1"]
    moved = Finding("moved", ("AP1",), x=1.0, y=2.0)
    shifted = Finding("shifted", ("AP2",), shift_db=-9.0)

    def findings(hub):
        return [moved, shifted] if hub.layout.aps["AP1"] == before else [shifted]

    monkeypatch.setattr(Hub, "findings", findings)
    link = serve(site)
    page = browse(link, phone=True)
    expect(page.locator(".finding p")).to_have_text([moved.sentence, shifted.sentence])
    assert math.dist(middle(page, ".suggested path"), pixels(page, 1, 2)) < 5
    for made_up in ({"kind": "moved", "aps": ["AP2"]}, {"kind": "moved", "aps": ["AP1"], "x": 3}):
        assert page.request.post(link + "page/edit/accept", data=made_up).status == 400
    page.locator(".finding button").first.tap()
    expect(page.locator(".finding p")).to_have_text([shifted.sentence])
    expect(page.locator(".suggested")).to_have_count(0)
    assert (site.layout.aps["AP1"].x, site.layout.aps["AP1"].y) == (1, 2)
    page.tap("#undo")
    expect(page.locator(".finding")).to_have_count(2)
    assert site.layout.aps["AP1"] == before
    expect(page.locator("#undo")).to_be_hidden()
