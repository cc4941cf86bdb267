import threading
import time

from playwright.sync_api import expect

from qaknn.evaluation import assessment
from qaknn.evaluation.report.page import Report
from qaknn.live.site_hub import SiteHub
from qaknn.store.edits import Editor
from tests.web.browsing import press


def test_the_report_shows_progress_stops_and_is_made_again(small, serve, browse, monkeypatch):
    evaluate = assessment.evaluate
    ended = threading.Event()

    def endless(site, on_progress, **options):
        if ended.is_set():
            return evaluate(site, methods=["mean-knn"], with_sweep=False)
        try:
            for _ in range(3000):
                on_progress("Halfway")
                time.sleep(0.01)
        finally:
            ended.set()

    plan = Report._plan
    monkeypatch.setattr(assessment, "evaluate", endless)
    monkeypatch.setattr(Report, "_plan", lambda report: [next(plan(report))])  # one figure will do
    page = browse(serve(small) + "#report", phone=True)
    expect(page.locator("#report-detail")).to_contain_text("Halfway")
    press(page, "Stop")
    expect(page.locator("#report-title")).to_have_text("The report was stopped")
    assert ended.wait(10)

    press(page, "Make the report")
    report = page.frame_locator("#report")
    expect(report.get_by_role("heading", name="What to do next")).to_be_visible()
    assert report.locator("img").evaluate("img => img.decode().then(() => img.width)") > 300
    assert report.locator("html").evaluate("page => page.scrollWidth") <= 375
    expect(page.get_by_role("link", name="Save")).to_have_attribute("download", "small.html")


def test_a_switch_holds_until_site_toml_is_given_another_method(small):
    hub = SiteHub(small)
    hub.choose("mean-knn")
    Editor(small).change("a setting", {"locating": {"window": 5}})
    hub.refresh()
    assert hub.method == hub.locator.name == "mean-knn"
    small.edit({"locating": {"method": "naive-bayes"}})
    hub.refresh()
    assert hub.method == hub.locator.name == "naive-bayes"


def test_the_zones_are_scored_with_the_method_in_use(room):
    def zones(methods, **served):
        result = assessment.evaluate(room.site, methods, with_sweep=False, **served)
        return result.zones["zones"].answers

    both = ["trilateration", "mean-knn"]
    assert zones(both, served="mean-knn") == zones("mean-knn") != zones(both)
