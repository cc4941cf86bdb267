import threading
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from qaknn.engine.hub import Hub
from qaknn.web.server import Server
from tests.helpers import program

expect.set_options(timeout=30_000)


@contextmanager
def _serving(site, share=False, port=0, **options):
    with Hub(site, **options) as hub:
        server = Server("127.0.0.1", port, share)
        link = server.links()[0]
        thread = threading.Thread(target=server.run, args=[hub], daemon=True)
        thread.start()
        try:
            yield link
        finally:
            server.stop()
            thread.join(10)


@pytest.fixture
def serving():
    """Serves a site from a thread for the length of a `with` block, which gets the page's link."""
    return _serving


@pytest.fixture
def serve():
    """The same, until the test ends."""
    with ExitStack() as stack:
        yield lambda site, **options: stack.enter_context(_serving(site, **options))


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def browse(browser):
    """Opens a page in Chromium. A script error, or a request to anywhere else, fails the test."""
    faults = []

    def open_page(url, phone=False):
        size = {"width": 375, "height": 720} if phone else {"width": 1200, "height": 740}
        page = browser.new_context(viewport=size, has_touch=phone).new_page()
        page.on("pageerror", faults.append)
        ours = ("http://127.0.0.1:", "data:")
        page.on("request", lambda r: r.url.startswith(ours) or faults.append(r.url))
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []
