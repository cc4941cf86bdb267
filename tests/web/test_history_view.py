"""The History view, and what Live takes from the history."""

from datetime import date, datetime, time, timedelta

from playwright.sync_api import expect

from qaknn.core.history import Span
from qaknn.store.history import History
from qaknn.store.site import Site
from tests.helpers import until
from tests.web.browsing import box_of, press

CAT = "<b>cat"
DAY = date.today() - timedelta(days=3)


def at(hour, minute=0):
    return datetime.combine(DAY, time(hour, minute)).timestamp()


def stay(start, end, zone, x=None, y=None, floor=None):
    return Span(CAT, start, end, x, y, None, floor, zone, "ok")


def choose_the_day(page):
    page.select_option("#period", "day")
    page.fill("#day", DAY.isoformat())


def slide_to(page, moment):
    page.fill("#moment", str(round(moment)))


def test_a_day_is_replayed_by_floor_and_nothing_crosses_a_gap(tmp_path, serve, browse):
    corners = [(0, 0), (9, 0), (0, 9)]
    aps = {
        f"AP{floor}{x}{y}": {"x": x, "y": y, "floor": floor} for floor in (1, 2) for x, y in corners
    }
    site = Site.create(tmp_path / "house", {"aps": aps})
    spans = [
        stay(at(6), at(12, 1), "hall", 1, 1, floor=1),
        stay(at(12, 1), at(12, 2), "hall", 2, 1, floor=1),
        stay(at(12, 4), at(12, 6), "hall", 7, 7, floor=1),
        stay(at(12, 6), at(13), None, 8, 7, floor=1),
        stay(at(13), at(18), "attic", 4, 4, floor=2),
    ]
    History(site).write(spans, [])
    page = browse(serve(site) + "#history", phone=True)
    expect(page.locator("#history-note")).to_contain_text("Nothing is kept of this period")
    choose_the_day(page)
    expect(page.locator("#map .fix text")).to_have_text(f"{CAT} in attic")
    expect(page.locator("#floor")).to_have_value("2")
    rows = page.locator("#totals tr")
    expect(rows).to_contain_text(["hall6 h 4 min", "attic5 h 0 min", "No zone54 min", "Not loc"])

    slide_to(page, at(12, 8))
    expect(page.locator("#floor")).to_have_value("1")
    expect(page.locator("#map .trail")).to_have_count(2)
    slide_to(page, at(12, 3))
    expect(page.locator("#map .fix .dot")).to_have_count(0)
    expect(page.locator(".timeline")).to_contain_text("Not located")

    page.locator(".track").tap(position={"x": box_of(page, ".track")["width"] * 9 / 24, "y": 10})
    expect(page.locator("#map .fix text")).to_have_text(f"{CAT} in hall")
    page.check("#time-spent")
    downstairs = box_of(page, "#map .heat")
    page.select_option("#floor", "2")
    until(lambda: box_of(page, "#map .heat")["width"] < downstairs["width"] / 3)
    press(page, "Play")
    until(lambda: int(page.input_value("#moment")) > at(9, 15))


def test_rooms_by_name_with_a_late_answer_and_a_lost_wsta(tmp_path, serve, browse):
    layout = {"zones": {"hall": {}, "den": {}}, "wstas": {CAT: {"address": "pushed"}}}
    site = Site.create(tmp_path / "flat", layout)
    page = browse(serve(site) + "#history")
    expect(page.locator("#history-note")).to_contain_text("no history yet")
    History(site).write([stay(at(6), at(7), "hall"), stay(at(7), at(9), "den")], [])

    held = []
    page.route("**/page/timeline?*", lambda route: held.append(route), times=1)
    page.select_option("#period", "week")
    until(lambda: page.is_visible("#replay") and held)
    choose_the_day(page)
    expect(page.locator("#totals th")).to_have_text(["den", "hall", "Not located"])
    held[0].fulfill(json=[{"zone": "overtaken", "start": at(1), "end": at(2)}])
    slide_to(page, at(6, 30))
    expect(page.locator("#past-rooms")).to_have_text(f"hall{CAT}")
    expect(page.locator("#totals th")).to_have_text(["den", "hall", "Not located"])
    expect(page.locator("#map")).to_be_hidden()
    slide_to(page, at(1))
    press(page, "Play")
    assert int(page.input_value("#moment")) >= at(6)  # where the history begins

    page.get_by_role("link", name="Live").click()
    expect(page.locator("#wstas .seen")).to_contain_text("Last seen in den")
