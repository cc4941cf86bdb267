"""The page in a site of receivers and tags."""

import re

from playwright.sync_api import expect

from qaknn.store.site import Site
from tests.helpers import until
from tests.web.browsing import done, middle, press
from tests.web.test_tags import CORNERS, IRK, KEYS, STRANGER, beside, push, pushing

MARKUP = "espresense:<img src=x onerror=alert(1)>"
WIFI_WORDS = re.compile(r"\bAPs?\b|WSTA|flash|adopt", re.IGNORECASE)


def house(tmp_path, **more):
    aps = {name: {"receiver": name} for name in CORNERS}
    return Site.create(tmp_path / "house", {"aps": aps, **more})


def listed(page):
    return page.locator("#nearby .identity").all_text_contents()


def test_from_an_empty_site_to_a_named_tag(tmp_path, serve, browse):
    site = Site.create(tmp_path / "new", {})
    url = serve(site)
    page = browse(url, phone=True)
    expect(page.locator("#welcome")).to_be_visible()
    assert not WIFI_WORDS.search(page.inner_text("body"))
    polls = []
    page.route("**/api/nearby", lambda route: (polls.append(route), route.continue_()))
    faint = {"receiver": "desk", "tag": MARKUP, "rssi": -80}
    with pushing(url, [faint, *beside("sofa", KEYS)]):
        expect(page.locator("#next-step")).to_contain_text("4 receivers")
        assert not WIFI_WORDS.search(page.inner_text("body"))
        assert not polls
        page.click("#next-step a")
        until(lambda: listed(page) == [KEYS, MARKUP])
        page.locator("#nearby button", has_text="Loudest at sofa").tap()
        page.keyboard.type("ke")
        push(url, [{"receiver": "door", "tag": STRANGER, "rssi": -20}])
        until(lambda: len(listed(page)) == 3)
        assert listed(page) == [KEYS, MARKUP, STRANGER]
        page.keyboard.type("ys\n")
        expect(page.locator("#tag-list b")).to_have_text("keys")
        until(lambda: listed(page) == [STRANGER, MARKUP])
    assert site.layout.tags == {"keys": KEYS}


def test_an_irk_is_neither_shown_nor_kept_nor_lost_unasked(tmp_path, serve, browse):
    site = house(tmp_path)
    page = browse(serve(site) + "#tags")
    page.click("#typing-tag summary")
    identity = page.get_by_label("The tag's identity")

    def add(text):
        identity.fill(text)
        page.get_by_label("The tag's name").fill("phone")
        page.keyboard.press("Enter")

    identity.fill(IRK)
    expect(identity).to_have_css("-webkit-text-security", "disc")
    add(f"irk:{IRK[:-1]}")
    expect(page.locator("#toast")).to_contain_text("not the identity")
    assert identity.input_value() == ""
    assert IRK[:-1] not in page.content()
    add(f"irk:{IRK}")
    done(page, "naming the tag phone")
    assert IRK not in page.content() + identity.input_value()
    add(KEYS)
    page.click("#cancel")
    assert list(site.secrets().irks.values()) == [IRK]
    press(page, "Remove phone")
    press(page, "Remove the tag")
    done(page, "removing phone")
    assert not site.secrets().irks


def test_a_receiver_gets_a_room_a_place_and_a_name_and_retires(tmp_path, serve, browse):
    site = house(tmp_path, zones={"Hall": {}})
    url = serve(site)
    push(url, beside("door", KEYS)[:2], receivers=[{"receiver": "sink", "online": False}])
    page = browse(url + "#tags")
    expect(page.locator(".receiver .state")).to_have_text(["online", "online", "silent", "offline"])
    page.get_by_label("The room of door").fill("hall")
    page.keyboard.press("Enter")
    expect(page.get_by_label("The room of door")).to_have_value("Hall")
    press(page, "Place desk")
    expect(page.locator("#hint")).to_contain_text("Tap where the receiver is")
    page.mouse.click(*middle(page, "#map"))
    done(page, "placing desk")
    assert not WIFI_WORDS.search(page.inner_text("body"))
    page.click("#tags-link")
    press(page, "Change door")
    expect(page.locator("#item [name=label]")).to_have_value("door")
    page.fill("#item [name=label]", "porch")
    press(page, "Apply")
    done(page, "renaming door")
    assert site.layout.aps["porch"].zone == "Hall"
    press(page, "Retire")
    done(page, "retiring porch")


def test_the_rooms_of_receivers_tell_where_each_of_many_tags_is(tmp_path, serve, browse):
    tags = {f"tag {n}": {"tag": f"mac:c4:00:00:00:00:{n:02}"} for n in range(8)}
    site = house(tmp_path, wstas=tags)
    site.edit({"aps": {name: {"zone": f"{name} room"} for name in CORNERS}})
    url = serve(site)
    page = browse(url)
    with pushing(url, [*beside("door", "tag 0"), *beside("sink", "tag 7")]):
        expect(page.locator(".room", has_text="door room")).to_contain_text("tag 0")
        expect(page.locator(".room", has_text="sink room")).to_contain_text("tag 7")
        assert not WIFI_WORDS.search(page.inner_text("body"))
        page.fill("#find", "7")
        expect(page.locator(".wsta:visible")).to_have_count(1)
        page.click(".wsta:visible")
        press(page, "Tap if tag 7 is here, in sofa room")
        expect(page.locator("#correction")).to_contain_text("sofa room has learnt")
    assert [capture.truth.name for capture in site.captures()] == ["sofa room"]
