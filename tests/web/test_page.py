import math

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.helpers import run, running, until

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


def test_survey_the_demo_from_empty_and_watch_the_dot_follow(browse):
    with running("demo", "--web", "--empty", "--port", 0) as demo:
        page = browse(demo.stdout.readline())
        expect(page.locator("#problem")).to_contain_text("Nothing is surveyed")
        page.get_by_role("link", name="Survey").click()
        page.evaluate("window.rings = 0; OscillatorNode.prototype.stop = () => rings++; 0")
        page.focus("#capture")
        for number in range(1, 17):
            expect(page.locator("#target")).to_have_text(f"Stand at RP{number}")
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
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator(".fix")).to_have_count(0)


def test_a_phone_with_the_token_shares_the_survey_with_the_terminal(room, serve, browse):
    site = room.site
    site.drop(capture.path for capture in site.captures() if capture.rp in ("RP3", "RP9"))

    def scans(rp):
        return sum(len(capture.scans) for capture in site.captures() if capture.rp == rp)

    with room.wsta(scan_s=0.02):
        page = browse(serve(site, share=True) + "#survey", phone=True)
        assert "token" not in page.url
        expect(page.locator("#target")).to_have_text("Stand at RP3")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.tap("#capture")
        expect(page.locator("#target")).to_have_text("Stand at RP9")
        assert "RP9 (1 of 1)" in run("survey", site.path, typed="\n").stderr
        expect(page.locator("#target")).to_have_text("Every RP is surveyed")

        for button, label, left in (
            ("#drop", "dropping the scans of", 0),
            ("#redo", "capturing", 10),
        ):
            page.tap("[data-name=RP6]")
            page.tap(button)
            expect(page.locator("#undo")).to_have_text(f"Undo {label} RP6")
            assert scans("RP6") == left
            expect(page.locator("#stop")).to_be_hidden()
            page.tap("#undo")
            expect(page.locator("#undo")).to_have_text("Undo capturing RP3")
            until(lambda: scans("RP6") == 30)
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
        assert page.locator("img").count() == 0


def test_the_layout_is_edited_with_hand_edits_kept(room, serve, browse, tmp_path):
    site = room.site
    by_hand = site.layout_text().replace("y = 0.445}\n", "y = 0.445}  # by the door\n", 1)
    site.layout_path.write_text(by_hand + "# my last word\n", encoding="utf-8")
    page = browse(serve(site) + "#layout")

    def done(label):
        expect(page.locator("#undo")).to_have_text(f"Undo {label}")

    drag(page, middle(page, "[data-name=RP1] .dot"), pixels(page, 1, 0.8))
    done("moving RP1")
    assert (site.layout.rps["RP1"].x, site.layout.rps["RP1"].y) == pytest.approx((1, 0.8), abs=0.03)
    page.focus("[data-name=AP1]")
    page.keyboard.press("ArrowUp")
    done("moving AP1")
    assert site.layout.aps["AP1"].y == 0.1

    page.select_option("#tool", "zones")
    page.fill("[name=label]", "bench")
    for corner in ((1, 1), (2, 1), (2, 2)):
        page.mouse.click(*pixels(page, *corner))
    page.click("#finish")
    done("placing bench")
    assert site.layout.zones["bench"].polygon[2] == pytest.approx((2, 2), abs=0.03)

    Image.new("RGB", (700, 350), "grey").save(tmp_path / "plan.png")
    page.set_input_files("#picture", tmp_path / "plan.png")
    expect(page.locator("#tool")).to_have_value("scale")
    expect(page.locator("#map image")).to_be_visible()
    for x in (0, 1.75):
        page.mouse.click(*pixels(page, x, 1))
    page.fill("[name=distance]", "5")
    page.click("#finish")
    done("scaling the plan")
    assert [plan.width_m for plan in site.layout.plans.values()] == [pytest.approx(10, abs=0.2)]

    page.fill("[name=floor]", "1")
    page.keyboard.press("Enter")
    expect(page.locator("#floor")).to_have_value("1")
    page.select_option("#tool", "rps")
    page.fill("[name=x]", "2")
    page.fill("[name=y]", "3")
    page.keyboard.press("Enter")
    done("placing RP17")
    assert [site.layout.rps[name].floor for name in ("RP1", "RP17")] == [0, 1]
    expect(page.locator(".rp")).to_have_count(1)
    assert "# by the door" in site.layout_text()
    assert "# my last word" in site.layout_text()


def test_quick_changes_over_a_slow_network_all_count(room, serve, browse):
    page = browse(serve(room.site) + "#layout")
    held, start_m = [], room.site.layout.aps["AP1"].y
    page.focus("[data-name=AP1]")
    page.route("**/page/edit", lambda route: held.append(route), times=1)
    for _ in range(5):
        page.keyboard.press("ArrowUp")
        page.wait_for_event("response", lambda response: response.url.endswith("/now"))
    held[0].continue_()
    page.select_option("#tool", "rps")
    page.fill("[name=x]", "2")
    page.fill("[name=y]", "3")
    page.keyboard.press("Enter")
    expect(page.locator("#undo")).to_have_text("Undo placing RP17")
    assert room.site.layout.aps["AP1"].y == pytest.approx(start_m + 0.5)
