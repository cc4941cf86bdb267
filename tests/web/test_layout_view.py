import pytest
from PIL import Image
from playwright.sync_api import expect

from qaknn.store.edits import Editor
from tests.helpers import until
from tests.web.browsing import answered, box_of, done, drag, middle, pixels, press, scans_of


def rename(page, old, new):
    expect(page.locator("[name=label]")).to_have_value(old)
    page.fill("[name=label]", new)
    page.keyboard.press("Enter")
    done(page, f"renaming {old}")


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
    for corner in ((1, 1), (2, 1), (3, 3), (0.5, 3)):
        page.mouse.click(*pixels(page, *corner))
    press(page, "Take back")
    page.keyboard.press("Escape")
    page.mouse.click(*pixels(page, 2, 2))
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

    (scaled,) = site.layout.plans.items()
    Image.new("RGB", (700, 350), "white").save(tmp_path / "newer.png")
    page.select_option("#tool", "origin")  # so that it shows when the picture has been read
    page.set_input_files("#picture", tmp_path / "newer.png")
    expect(page.locator("#tool")).to_have_value("select")
    done(page, "adding the floor plan")
    assert scaled[0] not in site.layout.plans
    assert list(site.layout.plans.values()) == [scaled[1]]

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
    page.select_option("#tool", "select")
    page.select_option("#floor", "0")
    for name, floor in (("AP1", "1"), ("RP17", "0")):
        page.press(f"[data-name={name}]", "Enter")
        page.select_option("[name=on_floor]", floor)
        press(page, "Apply")
        expect(page.locator("#floor")).to_have_value(floor)
    assert (site.layout.aps["AP1"].floor, site.layout.rps["RP17"].floor) == (1, 0)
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
        page.wait_for_timeout(200)  # the page redraws meanwhile, from news of the old place
    until(lambda: page.evaluate("true") and held)[0].continue_()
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
    moved = [pytest.approx((x + 0.5, y), abs=0.03) for x, y in corners()]
    drag(page, pixels(page, 0.9, 0.9), pixels(page, 1.4, 0.9))
    until(lambda: corners() == moved)
    answered(page)  # which clears any error on show

    page.mouse.click(*middle(page, "[data-name=desk] .reach"))
    page.fill("[name=x]", "")
    press(page, "Apply")
    expect(page.locator("#toast")).to_have_text("Type both x and y.")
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

    page.get_by_role("link", name="Survey", exact=True).click()
    expect(page.locator("#target")).to_have_text("Stand at RP2")
    expect(page.locator("#floor")).to_have_value("0")
    page.select_option("#floor", "attic")
    expect(page.locator("#capture")).to_be_disabled()

    page.get_by_role("link", name="Layout").click()
    page.click("#remove-floor")
    press(page, "Remove the floor")
    expect(page.locator(".rp")).to_have_count(16)
    assert site.layout.floors() == [0]
