"""The stream, the connections, and how they end."""

import http.client
import json
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from urllib.parse import urlsplit

import pytest

from qaknn.live.site_hub import SiteHub
from qaknn.web import routing
from qaknn.web.reporting import Reporter
from qaknn.web.server import Server
from tests.helpers import TOKEN, free_port, owner, until, with_known_tokens, write


def first_lines(url, count):
    with owner.get(url, stream=True, timeout=20) as stream:
        return list(islice(filter(None, stream.iter_lines(1)), count))


def test_a_quiet_stream_starts_at_once_and_has_a_heartbeat(small, serve, monkeypatch):
    assert first_lines(serve(small) + "api/stream", 1) == [b": alive"]
    monkeypatch.setattr(routing, "_HEARTBEAT_S", 0.1)
    small.edit({"wstas": {"off": {"address": f"http://127.0.0.1:{free_port()}"}}})
    first, *later = first_lines(serve(small) + "api/stream", 3)
    assert json.loads(first.removeprefix(b"data: "))["status"] == "lost"
    assert b": alive" in later


def test_head_ends_and_leaves_the_connection_usable(small, serve):
    connection = http.client.HTTPConnection(urlsplit(serve(small)).netloc, timeout=20)
    for path in ("/api/stream", "/page/stream", "/main.js"):
        connection.request("HEAD", path, headers={"Authorization": f"Bearer {TOKEN}"})
        answer = connection.getresponse()
        assert (answer.status, answer.read()) == (200, b"")
    assert answer.headers["content-type"].startswith("text/javascript")
    connection.close()


def test_connections_send_without_delay():
    with (
        Server(None, None, 0, share=False)._socket as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_the_api_names_a_typo_in_the_layout(small, serve):
    small.edit({"wstas": {"off": {"address": f"http://127.0.0.1:{free_port()}"}}})
    url = serve(small)
    good = small.layout_text()
    write(small.layout_path, good + "\n[oops")
    assert "site.toml" in until(lambda: owner.get(url + "api/fixes").json()[0].get("problem"))
    located = owner.post(url + "api/locate", json={"scans": [{"A": -41, "B": -60, "C": -70}]})
    assert located.json()["x"] < 1.5
    assert "site.toml" in located.json()["problem"]
    write(small.layout_path, good)
    until(lambda: "problem" not in owner.get(url + "api/fixes").json()[0])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_sigterm_returns_during_a_report_and_a_stream(small, monkeypatch, capfd):
    reporting = threading.Event()
    interrupted = threading.Event()

    def endless_report(reporter, method, on_progress):
        try:
            reporting.set()
            until(lambda: on_progress("Working"))
        finally:
            interrupted.set()

    monkeypatch.setattr(Reporter, "_html", endless_report)
    server = Server(with_known_tokens(small), None, 0, share=False)
    url = server.addresses()[0]

    def terminate():
        with owner.get(url + "/api/stream", stream=True, timeout=20) as stream:
            reporting.wait(20)
            signal.raise_signal(signal.SIGTERM)
            return stream.content

    with ThreadPoolExecutor() as pool, SiteHub(small) as hub:
        report = pool.submit(owner.get, url + "/report", timeout=20)
        stream = pool.submit(terminate)
        server.run(hub)
        assert interrupted.is_set()
    assert (report.result().status_code, stream.result()) == (503, b": alive\n\n")
    assert capfd.readouterr().err == ""
