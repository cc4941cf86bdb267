import math
import threading
from contextlib import contextmanager
from functools import partial

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from qaknn.boards import flashing
from qaknn.cli import app
from qaknn.cli.simulate import demo
from qaknn.cli.views import links
from qaknn.live.pending import pending_rps
from qaknn.simulation.room import SimulatedRoom
from qaknn.store.edits import Editor
from qaknn.store.transfers import import_survey
from tests.fakes.bootloader import image_bytes
from tests.fakes.sdk import AP, Network
from tests.helpers import survey_text, until, write
from tests.web.browsing import drag, middle, next_rp, pixels, scans_of


@contextmanager
def empty_demo(monkeypatch):
    """With quick scans. It gives its link and its room."""
    servers = []
    rooms = []
    wsta = SimulatedRoom.wsta

    def quick_wsta(room, *name, **options):
        rooms.append(room)
        return wsta(room, *name, **options | {"scan_s": 0.02})

    monkeypatch.setattr(links, "show_links", servers.append)
    monkeypatch.setattr(SimulatedRoom, "wsta", quick_wsta)
    thread = threading.Thread(target=partial(demo, web=True, port=0, empty=True), daemon=True)
    thread.start()
    server = until(lambda: servers)[0]
    try:
        yield server.links()[0], rooms[0]
    finally:
        server.stop()
        thread.join(10)


def test_survey_the_demo_from_empty_and_watch_the_dot_follow(browse, monkeypatch, tmp_path):
    with empty_demo(monkeypatch) as (link, room):
        page = browse(link + "#survey")
        page.evaluate("window.rings = 0; OscillatorNode.prototype.stop = () => rings++; 0")
        rp = next_rp(page)
        page.focus("#capture")
        for _ in range(3):
            expect(page.locator("#capture")).to_be_focused()
            page.keyboard.press("Enter")
            rp = next_rp(page, after=rp)
        assert page.evaluate("rings") == 3
        the_rest = survey_text(room.site.layout, room.radio, scans=10)
        import_survey(room.site.path, write(tmp_path / "rest.csv", the_rest))
        expect(page.locator("#target")).to_have_text("Every RP is surveyed")
        page.get_by_role("link", name="Live").click()
        expect(page.locator(".truth")).to_be_visible()
        for x, y, zone in ((0.4375, 3.115, "desk"), (3.0625, 0.445, "entrance")):
            goal = pixels(page, x, y)
            drag(page, middle(page, ".truth"), goal)
            until(lambda goal=goal: math.dist(middle(page, ".fix .dot"), goal) < 20)
            expect(page.locator(".wsta .where")).to_have_text(zone)
        page.select_option("#method", "quartile-majority")
        expect(page.locator(".wsta .detail")).to_have_text("x 3.06, y 0.45 m")
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator(".fix")).to_have_count(0)


def test_a_phone_with_the_token_shares_the_survey_with_the_terminal(room, serve, browse):
    site = room.site
    for rp in ("RP3", "RP9"):
        Editor(site).drop_captures(rp)
    with room.wsta(scan_s=0.02):
        page = browse(serve(site, share=True) + "#survey", phone=True)
        assert "token" not in page.url
        first, second = pending_rps(site)
        assert next_rp(page) == first
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.tap("#capture")
        assert next_rp(page, after=first) == second
        terminal = CliRunner().invoke(app, ["survey", str(site.path)], input="\n")
        assert (terminal.exit_code, f"{second} (1 of 1)" in terminal.stderr) == (0, True)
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
            expect(page.locator("#undo")).to_have_text(f"Undo capturing {second}")
            until(lambda: scans_of(site, "RP6") == 30)
            expect(page.locator("#coverage")).to_contain_text("16 of 16")

        page.touchscreen.tap(*pixels(page, 1.75, 1.78))
        page.tap("#capture")
        expect(page.locator("#capture-note")).to_have_text("RP17: 10 scans saved.")
        added = site.layout.rps["RP17"]
        assert (added.x, added.y) == pytest.approx((1.75, 1.78), abs=0.05)


def test_the_card_follows_what_becomes_of_a_capture(room, serve, browse):
    site = room.site
    with room.wsta(scan_s=0.02) as carrier:
        page = browse(serve(site) + "#survey")
        note = page.locator("#capture-note")
        page.select_option("#redo-what", label="The zone west")
        page.click("#mark")
        expect(page.locator("#coverage")).to_contain_text("8 of 16")
        page.select_option("#rp", "RP1")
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

    page.get_by_role("link", name="Survey", exact=True).click()
    page.select_option("#rp", "RP1")
    page.click("#capture")
    expect(page.locator("#capture-note")).to_have_text("RP1: 5 scans saved.")
    contents = site.snapshot()
    (capture,) = contents.captures
    assert contents.scans(capture).columns(["AP9"]).tolist() == [[-33]] * 5
