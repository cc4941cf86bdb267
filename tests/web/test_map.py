from playwright.sync_api import expect

from qaknn.core import templates
from qaknn.core.fix import Fix
from qaknn.live.site_hub import SiteHub
from qaknn.store.site import Site
from qaknn.tracking.pipeline import Sighting
from tests.web.browsing import pixels

COLLISIONS = """() => {
    const nodes = [...document.querySelectorAll(".ap text, .rp text, .zone text, .over > *")];
    const boxes = nodes.map((node) => [node.textContent, node.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    return boxes.flatMap(([name, box], index) => boxes.slice(0, index)
        .filter(([, other]) => overlap(box, other)).map(([other]) => [name, other]));
}"""


def test_a_crowded_map_stays_legible_and_any_rp_can_be_tapped(tmp_path, serve, browse):
    aps = {
        "top left": {"x": 0, "y": 3.56},
        "the corner router": {"x": 3.5, "y": 3.56},
        "its neighbour": {"x": 3.3, "y": 3.56},
    }
    zones = {"the study": {"polygon": [[0, 3.56], [2, 3.56], [2, 2], [0, 2]]}}
    site = Site.create(tmp_path / "s", templates.room(grid=(25, 25)) | {"aps": aps, "zones": zones})
    page = browse(serve(site) + "#layout", phone=True)
    expect(page.locator(".ap text")).to_have_text(list(aps))
    expect(page.locator(".zone text")).to_be_visible()
    assert page.evaluate(COLLISIONS) == []
    expect(page.locator(".rp")).to_have_count(0)  # they are drawn as a crowd

    rp = site.layout.rps["RP313"]
    page.touchscreen.tap(*pixels(page, rp.x, rp.y))
    expect(page.locator("[name=label]")).to_have_value("RP313")
    page.fill("[name=x]", "1.23")
    page.click("#zoom-in", click_count=5)
    assert 20 < page.locator(".rp text").count() < 100
    assert [pair for pair in page.evaluate(COLLISIONS) if "RP" in pair[0]] == []
    expect(page.locator("[name=x]")).to_have_value("1.23")


def test_no_label_covers_the_rp_that_one_is_sent_to(tmp_path, serve, browse, monkeypatch):
    layout = {
        "aps": {"the router above it": {"x": 0.5, "y": 3}},
        "rps": {"here": {"x": 0.5, "y": 3.2}},
        "zones": {"the study": {"polygon": [[0, 3.56], [2, 3.56], [2, 2], [0, 2]]}},
    }
    site = Site.create(tmp_path / "s", templates.room() | layout)
    fix = Fix(wsta="a phone", x=0.5, y=2.85, status="ok", method="")
    monkeypatch.setattr(SiteHub, "sightings", lambda hub: [Sighting(fix)])
    page = browse(serve(site) + "#survey", phone=True)
    expect(page.locator(".fix text")).to_be_visible()
    with_the_ring = COLLISIONS.replace(".over > *", ".fix text, .selected .reach")
    assert [pair for pair in page.evaluate(with_the_ring) if {"", "here"} & set(pair)] == []
