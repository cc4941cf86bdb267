import errno
import json
import os
import stat

import pytest
import requests
from typer.testing import CliRunner

from qaknn.cli import app
from qaknn.cli.views.links import show_links
from qaknn.core.errors import QaknnError
from qaknn.store.site import Site
from qaknn.store.tokens import TOKEN_VARIABLE, Keyring, renew_tokens
from qaknn.web.server import Server
from tests.helpers import PUSH_TOKEN, TOKEN, holder, owner, snapshot, until, write

READS = ("", "main.js", "api/fixes", "api/stream", "page/site", "page/now", "page/stream", "report")


def token(site, *options):
    done = CliRunner().invoke(app, ["token", str(site.path), *options], catch_exceptions=False)
    return done.stdout.strip()


@pytest.fixture
def shown(capsys):
    """What a new server prints."""

    def show(site, share=False):
        server = Server(site, "127.0.0.1", 0, share)
        with server._socket:
            show_links(server)
        return capsys.readouterr()

    return show


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("JOURNAL_STREAM", TOKEN_VARIABLE):
        monkeypatch.delenv(name, raising=False)


def test_loopback_asks_for_the_token_and_a_browser_gets_a_page(small, serve):
    url = serve(small)
    for path in (*READS, "?token=wrong", "?token=é", "push//api/fixes", f"api/fixes?token={TOKEN}"):
        assert requests.get(url + path).status_code == 401
    assert holder(small.secrets().token).get(url + "api/fixes").status_code == 401
    assert "qaknn token" in requests.get(url + "api/fixes").json()["error"]
    page = requests.get(url, headers={"Accept": "text/html"})
    assert page.headers["content-type"].startswith("text/html")
    assert "<code>qaknn token SITE</code>" in page.text


def test_the_push_token_pushes_and_does_nothing_else(small, serve):
    url = serve(small)
    before = snapshot(small.path)
    pusher = holder(PUSH_TOKEN)
    for path in (*READS, "page/push-links", f"?token={PUSH_TOKEN}"):
        assert pusher.get(url + path).status_code == 403
        assert requests.get(f"{url}push/{PUSH_TOKEN}/{path}").status_code == 403
    for path in ("api/locate", "page/edit/remove_rp"):
        assert pusher.post(url + path, json={"name": "desk"}).status_code == 403
    assert snapshot(small.path) == before

    body = {"wsta": "phone", "scans": [{"A": -41, "B": -60}]}
    for key in (PUSH_TOKEN, TOKEN):
        assert holder(key).post(url + "api/scans", json=body).ok
        assert requests.post(f"{url}push/{key}/api/scans", json=body).ok
        assert requests.post(f"{url}api/scans?token={key}", json=body).ok
    for path in ("api/scans", "data", "push/wrong/data", "data?token=wrong"):
        assert requests.post(url + path, json=body).status_code == 401
    for headers, status in (
        ({"Host": "localhost"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
    ):
        assert pusher.post(url + "api/scans", json=body, headers=headers).status_code == status


def test_a_find3_family_may_be_the_token(small, serve):
    url = serve(small) + "data"
    record = {"d": "tag", "s": {"wifi": {"02:00:00:00:00:01": -50}}}
    for fields, status in (
        ({"f": PUSH_TOKEN}, 200),
        ({"f": PUSH_TOKEN, "l": "hall"}, 403),
        ({"f": TOKEN, "l": "hall"}, 200),
        ({"f": "home"}, 401),
        ({"f": 5}, 401),
        ({"f": TOKEN, "padding": " " * 1_000_000}, 401),
    ):
        assert requests.post(url, json=record | fields).status_code == status
    elsewhere = {"Origin": "http://elsewhere.example"}
    assert requests.post(url, json=record | {"f": TOKEN}, headers=elsewhere).status_code == 403


def test_each_site_has_a_lasting_cookie_of_its_own(small, serve, tmp_path):
    other = Site.create(tmp_path / "other")
    urls = [serve(small), serve(other)]
    with requests.Session() as browser:
        for url, site in zip(urls, (small, other), strict=True):
            assert browser.get(f"{url}?token={renew_tokens(site, serve=True).serve}").url == url
        assert all(browser.get(url + "api/fixes").ok for url in urls)
        assert [bool(cookie.expires) for cookie in browser.cookies] == [True, True]


def test_rotating_ends_the_old_token_with_its_cookies_and_streams(small, serve):
    url = serve(small)
    with requests.Session() as browser:
        assert browser.get(f"{url}?token={TOKEN}").ok
        streams = [
            browser.get(url + path, stream=True, timeout=20).iter_content(None)
            for path in ("api/stream", "page/stream")
        ]
        assert all(map(next, streams))  # the first event comes after the headers
        new = token(small, "--rotate")
        assert browser.get(url).status_code == owner.get(url).status_code == 401
        until(lambda: not any(next(stream, None) for stream in streams))  # both have ended
    assert holder(new).get(url).ok
    assert (token(small), token(small, "--push")) == (new, PUSH_TOKEN)
    assert token(small, "--push", "--rotate") != PUSH_TOKEN
    assert holder(PUSH_TOKEN).post(url + "data").status_code == 401
    write(small.path / "secrets.toml", "[oops")
    assert (holder(new).get(url).status_code, requests.get(url).status_code) == (200, 401)


def test_an_older_site_gains_tokens_that_last_and_are_private(small, shown):
    old = small.secrets().model_copy(update={"serve_token": None, "push_token": None})
    small.save_secrets(old)
    first = shown(small).out
    path = small.path / "secrets.toml"
    path.chmod(0o644)
    for printed in (first, shown(small).out):
        assert printed.endswith(f"/?token={token(small)}\n")
    assert (small.secrets().token, small.secrets().ap_key) == (old.token, old.ap_key)
    assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_read_only_site_gets_a_token_for_the_run(small, shown, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    (small.path / "secrets.toml").unlink()
    monkeypatch.setattr(Site, "locked", refuse)
    printed = shown(small)
    assert "?token=" in printed.out
    assert "ends with the server" in printed.err


def test_the_environment_sets_the_token_and_it_is_not_stored(small, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "chosen" * 3)
    assert token(small) == Keyring(small).current().serve == "chosen" * 3
    assert "chosen" not in json.dumps(small.secrets().model_dump())
    with pytest.raises(QaknnError, match="unset"):
        token(small, "--rotate")
    monkeypatch.setenv(TOKEN_VARIABLE, "short")
    with pytest.raises(QaknnError, match="16 or more"):
        Keyring(small)


def test_only_a_shared_demo_has_a_token_and_a_journal_gets_none(small, shown, monkeypatch):
    assert "token" not in shown(None).out
    shared = shown(None, share=True)
    assert "?token=" in shared.out
    assert "█▀▀▀▀▀█" in shared.err
    monkeypatch.setenv("JOURNAL_STREAM", "8:1234")
    logged = "".join(shown(small, share=True))
    assert "qaknn token" in logged
    assert token(small) not in logged
    assert "█" not in logged
