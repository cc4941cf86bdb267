from types import SimpleNamespace

import ifaddr
import pytest

from qaknn.boards.addresses import usual_server
from qaknn.core.layout import Layout
from qaknn.web.server import Server


@pytest.mark.parametrize(
    ("own", "likeliest"),
    [
        (["127.0.0.1", "10.8.0.2", "172.17.0.1", "192.0.2.7"], "192.0.2.7"),
        (["127.0.0.1", "172.17.0.1", "10.8.0.2"], "10.8.0.2"),
        (["169.254.3.4", "127.0.0.1", "172.17.0.1"], "172.17.0.1"),
    ],
)
def test_a_phone_and_a_receiver_are_given_the_same_address(monkeypatch, own, likeliest):
    adapters = [SimpleNamespace(ips=[SimpleNamespace(ip=ip)]) for ip in own]
    listener = SimpleNamespace(setsockopt=lambda *_: None, getsockname=lambda: ("0.0.0.0", 8266))
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    monkeypatch.setattr("socket.create_server", lambda address: listener)
    assert Server(None, None, 8266, share=True).addresses()[0] == f"http://{likeliest}:8266"
    assert usual_server(Layout(), "02:00:00:00:00:01") == f"{likeliest}:8266"
