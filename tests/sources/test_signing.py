"""Signed requests, against the real firmware through a tap on loopback."""

import hmac
import json
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from qaknn.core.errors import LinkError
from qaknn.live.client import connect
from qaknn.sources.wsta.http_link import HttpLink
from tests.fakes.nodemcu import PATIENCE_S
from tests.helpers import bssid


def send(site, request):
    address = "127.0.0.1", site.layout.network.http_port
    with socket.create_connection(address, PATIENCE_S) as board:
        board.sendall(request)
        return board.makefile("rb").read()


@contextmanager
def tap(respond):
    """A server with its URL, and each request and response that has passed."""
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            request = self.request.recv(4096)
            heard.append((request, respond(request)))
            self.request.sendall(heard[-1][1])

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", heard
        finally:
            server.shutdown()


def status(response):
    return int(response.split()[1])


def link_to(url, site):
    return HttpLink(url, site.secrets().token, timeout_s=PATIENCE_S)


def test_requests_are_short_carry_no_token_and_cost_no_extra_trip(board, site):
    site.edit({"aps": {f"AP{n}": {"bssid": bssid(n)} for n in range(1, 33)}})
    with tap(lambda request: send(site, request)) as (url, heard), connect(site, url) as wsta:
        assert len(list(wsta.scans(20))) == 20
    assert [b"/identity" in request for request, _ in heard].count(True) == 1
    assert max(len(request) for request, _ in heard) < 536
    assert site.secrets().token.encode() not in b"".join(map(b"".join, heard))


def test_a_request_works_once_even_after_a_restart(board, site):
    with tap(lambda request: send(site, request)) as (url, heard):
        link = link_to(url, site)
        list(link.ask("/scans"))
        identity, signed = (request for request, _ in heard)
        assert status(send(site, signed)) == 401
        board.reset()
        board.wait_for(b"ready")
        assert [status(send(site, request)) for request in (identity, signed)] == [200, 401]
        assert len(board.sdk.scans) == 1
        assert len(list(link.ask("/scans"))) == 1  # the host gets a new nonce by itself


@pytest.mark.parametrize(
    ("old", "new"), [(b"count=1", b"count=2"), (b"GET /table", b"POST /table")]
)
def test_a_changed_request_is_refused(board, site, old, new):
    with tap(lambda request: send(site, request.replace(old, new))) as (url, heard):
        target = "/scans?count=1" if b"count" in old else "/table/remove"
        with pytest.raises(LinkError, match="sign the request"):
            list(link_to(url, site).ask(target))
    assert {status(response) for request, response in heard if old in request} == {401}


def test_recorded_replies_do_not_pass_for_the_board(board, site):
    def respond(request):
        return recorded[b"/scans" in request] if recorded else send(site, request)

    recorded = []
    with tap(respond) as (url, heard):
        link = link_to(url, site)
        list(link.ask("/scans"))
        recorded += [response for _, response in heard]
        for asker in (link, link_to(url, site)):  # in the middle of a talk, and anew
            with pytest.raises(LinkError, match="not a WSTA of this site"):
                next(asker.ask("/scans"))


def test_several_hosts_at_once_and_a_host_whose_nonce_was_pushed_out(board, site):
    def ask_often(_):
        link = link_to(board.url, site)
        return sum(len(list(link.ask("/health"))) for _ in range(10))

    slow = link_to(board.url, site)
    slow.identify()
    with ThreadPoolExecutor(3) as hosts:
        assert list(hosts.map(ask_often, range(9))) == [10] * 9
    assert next(slow.ask("/health"))["joined"]


@pytest.mark.parametrize("checks_the_token", [True, False])
def test_a_board_that_knows_no_signatures_never_gets_the_token(site, checks_the_token):
    token = site.secrets().token.encode()

    def respond(request):
        code, reply = (401, {"error": "send the token"}) if checks_the_token else (200, {"seq": 1})
        if b"/identity" in request:
            text = request.split()[1].split(b"=")[1] + b" 127.0.0.1 wsta"
            proof = hmac.new(token, text, "sha256").hexdigest()
            code, reply = 200, {"name": "wsta", "address": "127.0.0.1", "boot": "b", "proof": proof}
        return f"HTTP/1.0 {code} \r\n\r\n{json.dumps(reply)}\n".encode()

    with tap(respond) as (url, heard):
        if checks_the_token:
            with pytest.raises(LinkError, match=r"older firmware.*`qaknn flash SITE`"):
                list(link_to(url, site).ask("/scans"))
        else:
            assert list(link_to(url, site).ask("/scans")) == [{"seq": 1}]
    assert token not in b"".join(request for request, _ in heard)
