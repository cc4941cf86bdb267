import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from qaknn.engine.hub import Hub
from qaknn.sources.connection import connect
from qaknn.web.server import Server
from tests.helpers import program

expect.set_options(timeout=30_000)


@pytest.fixture
def serve():
    """Serves a site from a thread, and returns the page's link."""
    with ExitStack() as stack:

        def start(site, share=False):
            hub = stack.enter_context(
                Hub(site, [connect(site, name) for name in site.layout.wstas])
            )
            server = Server("127.0.0.1", 0, share)
            thread = threading.Thread(target=server.run, args=[hub], daemon=True)
            link = server.links()[0]
            thread.start()
            stack.callback(thread.join, 10)
            stack.callback(server.stop)
            return link

        yield start


@pytest.fixture
def browse():
    """Opens a page in Chromium. A script error, or a request to anywhere else, fails the test."""
    chromium, faults = program("chromium"), []
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)

        def open_page(url, phone=False):
            size = {"width": 375, "height": 720} if phone else {"width": 1200, "height": 740}
            page = browser.new_context(viewport=size, has_touch=phone).new_page()
            page.on("pageerror", faults.append)
            ours = ("http://127.0.0.1:", "data:")
            page.on("request", lambda r: r.url.startswith(ours) or faults.append(r.url))
            page.goto(url)
            return page

        yield open_page
        browser.close()
    assert faults == []
