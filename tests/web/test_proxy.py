"""The page and the API behind the user's own HTTPS proxy."""

import http.client
import http.server
import ssl
import subprocess
import threading
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect

from qaknn.core.errors import QaknnError
from qaknn.web.public_url import PublicUrl
from tests.fakes.terminal import run
from tests.helpers import PUSH_TOKEN, TOKEN, owner, program, running, until, with_known_tokens
from tests.web.browsing import press

PUBLIC = "https://home.example/qaknn/"
KEPT_HOST = {"Host": "home.example"}


class Forwarding(http.server.BaseHTTPRequestHandler):
    """It adds no header of its own, as nginx by default."""

    def do_GET(self):
        proxy = self.server
        if not self.path.startswith(proxy.prefix):
            self.send_error(404)
            return
        path = self.path.removeprefix(proxy.prefix) if proxy.rewrites else self.path
        headers = {k: v for k, v in self.headers.items() if not (proxy.rewrites and k == "Host")}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream = http.client.HTTPConnection(proxy.upstream, timeout=20)
        with closing(upstream), suppress(OSError, http.client.HTTPException):
            upstream.request(self.command, path, body, headers)
            answer = upstream.getresponse()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            while chunk := answer.read1():
                self.wfile.write(chunk)

    def do_POST(self):
        self.do_GET()


@pytest.fixture
def proxy(tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "crt"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forwarding) as server:
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("prefix", "rewrites"), [("/a/b", False), ("/qaknn", True), ("", True)])
def test_the_page_works_through_a_proxy(small, serve, browse, proxy, prefix, rewrites):
    public = f"https://127.0.0.1:{proxy.server_port}{prefix}/"
    direct = serve(small, public_url=PublicUrl.parse(public))
    proxy.upstream = urlsplit(direct).netloc
    proxy.prefix = prefix
    proxy.rewrites = rewrites  # both the path and the Host

    page = browse(public + "page/site", token="wrong")
    page.get_by_label("The token").fill(TOKEN)
    press(page, "Open")
    page.wait_for_url(public)
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, prefix or "/")

    expect(page.locator("#pushing summary")).to_be_visible()
    page.press("#pushing summary", "Enter")  # the cards above it are still arriving
    expect(page.locator("#push-links code").first).to_have_text(f"{public}push/{PUSH_TOKEN}")
    page.get_by_role("link", name="Layout", exact=True).click()
    owner.post(direct + "page/edit/add_rp", json={"x": 1, "y": 1}).raise_for_status()
    expect(page.locator("#undo")).to_contain_text("Undo add")  # which only the stream tells
    rps = len(small.layout.rps)
    page.locator("#undo").click()
    until(lambda: len(small.layout.rps) == rps - 1)

    page.context.clear_cookies()
    page.goto(f"{direct}?token={TOKEN}")
    expect(page).to_have_url(direct)
    expect(page.get_by_role("option", name="radio-map")).to_be_attached()


def test_only_the_named_origin_is_new_and_it_needs_the_token(small, serve):
    url = serve(small, public_url=PublicUrl.parse(PUBLIC))
    forged = {"X-Forwarded-Host": "other.example", "X-Forwarded-Proto": "https"}
    for path in ("api/fixes", "qaknn/api/fixes"):
        for host in ({}, KEPT_HOST):
            ours = host | {"Origin": "https://home.example"}
            assert owner.get(url + path, headers=ours).status_code == 200
            assert requests.get(url + path, headers=ours).status_code == 401
            for other in (
                {"Origin": "http://home.example"},
                {"Origin": "https://home.example:8443"},
                {"Origin": "https://other.example"} | forged,
                {"Host": "other.example", "X-Forwarded-Host": "home.example"},
                {"Sec-Fetch-Site": "same-site"},
            ):
                assert owner.get(url + path, headers=host | other).status_code == 403
    assert owner.get(url + "qaknnapi/fixes").status_code == 404
    scans = {"wsta": "phone", "scans": [{"A": -41, "B": -60}]}
    assert requests.post(f"{url}qaknn/push/{PUSH_TOKEN}/api/scans", json=scans).ok
    assert requests.get(f"{url}qaknn/push/{PUSH_TOKEN}/api/fixes").status_code == 403
    for path in ("api/stream", "page/stream"):
        with owner.get(f"{url}qaknn/{path}", stream=True, timeout=20) as stream:
            assert stream.headers["x-accel-buffering"] == "no"


def test_no_redirect_leaves_the_address_that_was_opened(small, serve):
    url = serve(small, public_url=PublicUrl.parse(PUBLIC))
    for path, target in (
        ("qaknn", "/qaknn/"),
        ("qaknn?token=x", "/qaknn/?token=x"),
        (f"?token={TOKEN}", "/qaknn/"),
        ("qaknn/api/fixes/", None),
    ):
        answer = owner.get(url + path, headers=KEPT_HOST, allow_redirects=False)
        assert answer.headers.get("location") == target
    with requests.Session() as browser:  # which keeps a secure cookie from plain HTTP
        assert browser.get(f"{url}?token={TOKEN}").url == url
        assert browser.get(url + "api/fixes").ok


def test_a_proxy_that_was_not_named_is_told_what_to_do(small, serve):
    url = serve(small)
    for headers in (KEPT_HOST, {"X-Forwarded-Proto": "https"}, {"Origin": "https://home.example"}):
        answer = requests.get(f"{url}?token={TOKEN}", headers=headers)
        assert (answer.status_code, list(answer.cookies)) == (403, [])
        assert "--public-url" in answer.json()["error"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" HTTPS://Home.Example:443/qaknn", PUBLIC),
        ("https://bücher.example:8443", "https://xn--bcher-kva.example:8443/"),
        ("https://[::1]/Q/", "https://[::1]/Q/"),
    ],
)
def test_an_address_is_spelt_as_a_browser_would(typed, meant):
    assert str(PublicUrl.parse(typed)) == meant


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("", "begin with https"),
        ("http://home.example/", "begin with https"),
        ("https://", "empty host"),
        ("https://home.example:99999/", "port"),
        ("https://*.example/", "one host"),
        ("https://me:secret@home.example/", "password"),
        ("https://home.example/?token=secret", "token"),
        ("https://home.example/a b;c/", "its path"),
        ("https://home.example//qaknn/", "its path"),
        ("https://home.example/api/", "uses itself"),
    ],
)
def test_a_mistaken_address_is_refused(typed, words):
    with pytest.raises(QaknnError, match=words) as refusal:
        PublicUrl.parse(typed)
    assert "secret" not in str(refusal.value)


def test_serve_prints_the_public_link_first(small, monkeypatch):
    monkeypatch.delenv("JOURNAL_STREAM", raising=False)
    path = with_known_tokens(small).path
    assert "https://" in run("serve", path, "--public-url", "home.example", ok=False).stderr
    with running("serve", path, "--port", 0, "--public-url", PUBLIC) as server:
        assert server.stdout.readline() == f"{PUBLIC}?token={TOKEN}\n"
        until(lambda: "Or: http://127.0.0.1:" in server.notes())
        assert "█▀▀▀▀▀█" in server.notes()
