import asyncio
import threading
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import pytest
from playwright.sync_api import expect, sync_playwright

from qaknn.live import site_hub
from qaknn.live.site_hub import SiteHub
from qaknn.web.server import Server
from tests.helpers import TOKEN, program, with_known_tokens

expect.set_options(timeout=30_000)

# Tests tap faster than people, so the page is told that their taps are far apart.
_UNHURRIED_TAPS = """{
    const { get } = Object.getOwnPropertyDescriptor(Event.prototype, "timeStamp");
    Object.defineProperty(Event.prototype, "timeStamp", {
        get() { return window.tapTime ?? 1000 * get.call(this) },
    });
}"""


@contextmanager
def _serving(site, share=False, port=0, public_url=None, **options):
    with SiteHub(with_known_tokens(site), serving=True, **options) as hub:
        server = Server(site, "127.0.0.1", port, share, public_url)
        link = server.addresses()[-1] + "/"
        started = threading.Event()
        run = partial(server.run, hub, on_start=started.set)
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        started.wait(30)
        try:
            yield link
        finally:
            server.stop()
            thread.join(10)


@pytest.fixture(autouse=True)
def quick_to_notice(monkeypatch):
    monkeypatch.setattr(site_hub, "_WATCH_S", 0.1)
    monkeypatch.setattr("qaknn.web.surveying._FIT_WAIT_S", 30)  # however busy the computer is


@pytest.fixture(autouse=True)
def free_main_thread(request):
    """Playwright leaves its loop in the main thread, where a later test may run a server."""
    if "tabs" not in request.fixturenames:
        request.addfinalizer(partial(asyncio._set_running_loop, asyncio._get_running_loop()))
        asyncio._set_running_loop(None)


@pytest.fixture(scope="session")
def serving():
    """Serves a site from a thread for the length of a `with` block, which gets its address.

    Ask it with `tests.helpers.owner`, or with `holder(PUSH_TOKEN)`.
    """
    return _serving


@pytest.fixture
def serve():
    """The same, until the test ends."""
    with ExitStack() as stack:
        yield lambda site, **options: stack.enter_context(_serving(site, **options))


@pytest.fixture(scope="package")
def tabs():
    """A desktop's tab and a phone's. Tests share them, since a new one costs more than a test."""
    flags = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--ignore-certificate-errors",  # of the tests' own HTTPS proxy
        "--disable-gpu",  # or Chromium imitates one, at great cost
        "--disable-gpu-rasterization",
        # Chromium draws its own toolbar as web pages, and keeps the pages that a test has left.
        "--disable-features=InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,WebUIOmniboxPopup,"
        "WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,BackForwardCache,RenderDocument,PaintHolding",
    ]
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)

        @cache
        def tab(phone):
            size = {"width": 375, "height": 720} if phone else {"width": 960, "height": 740}
            context = browser.new_context(viewport=size, has_touch=phone)
            context.add_init_script(_UNHURRIED_TAPS)
            return context.new_page()

        yield tab


@pytest.fixture
def browse(tabs):
    """Opens a page in Chromium. A script error, or a request to anywhere else, fails the test."""
    faults = []

    def check(request):
        if not request.url.startswith(("http://127.0.0.1:", "https://127.0.0.1:", "data:")):
            faults.append(request.url)

    with ExitStack() as stack:

        def open_page(url, phone=False, token=TOKEN):
            page = tabs(phone)
            for event, listener in (("pageerror", lambda e: faults.append(e)), ("request", check)):
                page.on(event, listener)
                stack.callback(page.remove_listener, event, listener)
            stack.callback(page.context.clear_cookies)
            stack.callback(page.goto, "about:blank")
            stack.callback(page.unroute_all, behavior="ignoreErrors")
            address, mark, view = url.partition("#")
            page.goto(f"{address}?token={token}{mark}{view}")
            return page

        yield open_page
    assert faults == []
