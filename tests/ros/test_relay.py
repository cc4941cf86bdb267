"""The node's requests, to the real server and to one that misbehaves."""

import json
import math
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from qaknn_ros import relay as relay_module
from qaknn_ros import server as server_module
from qaknn_ros.poses import Odometry, Pose
from qaknn_ros.relay import Relay
from qaknn_ros.server import Server, Trouble
from tests.helpers import PUSH_TOKEN, TOKEN, free_port, owner, until, write
from tests.web.conftest import _serving as serving

SOFA = {"A": -67, "B": -64, "C": -40}
FIX = {"status": "ok", "x": 1, "y": 2, "radius_m": 1, "covariance_m2": [[1, 0], [0, 1]]}
FIX |= {"heading": 0, "heading_sd": 1, "pose_time": 1.0, "age_s": 20}


def odometry(stamp_ns=10**9, x=0.0):
    return Odometry(stamp_ns, "odom", Pose(complex(x), 0.0))


def reply(**changes):
    return 200, {"accepted": 1, "fix": FIX | changes}


def exchange(relay, *batch):
    for each in batch or [odometry()]:
        relay.add(each)
    return relay.exchange()


def warnings(relay):
    return [call.args[0] for call in relay.log.warning.call_args_list]


@pytest.fixture
def token_file(tmp_path):
    return write(tmp_path / "token", TOKEN + "\r\n")


@pytest.fixture
def relay_to(token_file):
    def make(url, deliver=None):
        log = Mock()
        relay = Relay(Server(url, str(token_file), "robot"), deliver, log)
        relay.log = log
        return relay

    return make


@pytest.fixture
def fake():
    """A server that gives `answer` once it `may_answer`."""
    fake = SimpleNamespace(answer=reply(), bodies=[], may_answer=threading.Event())
    fake.may_answer.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            fake.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            fake.may_answer.wait(30)
            status, body = fake.answer
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        fake.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield fake
        fake.may_answer.set()
        server.shutdown()


def test_the_real_server_gives_a_pose_once_all_is_put_right(small, relay_to, token_file):
    with serving(small) as url:
        relay = relay_to(url)
        assert exchange(relay) is None
        owner.post(url + "api/scans", json={"wsta": "robot", "scans": [SOFA]})
        for token in ("wrong", PUSH_TOKEN):
            write(token_file, token)
            assert exchange(relay) is None
        write(token_file, TOKEN)
        last = odometry(1_798_861_411_123_456_789)  # finer than a float
        estimate = exchange(relay, odometry(last.stamp_ns - 10**8), last)
        assert estimate.odometry == last
        assert abs(estimate.pose.position - (1.5 + 2.25j)) < 1
        assert estimate.heading_sd is None
        assert exchange(relay, last) is None
    causes = ["No scan has come", "refuses the token", "push token", "stamps advance"]
    assert all(cause in text for cause, text in zip(causes, warnings(relay), strict=True))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (reply(status="lost", trouble="Check its power."), "lost. Check its power."),
        (reply(status="no-match"), "Drive into"),
        (reply(x=None, y=None, covariance_m2=None), "no position"),
        (reply(heading=None, heading_sd=None), "last scan is old"),
        (reply(pose_time=0.5), "for old"),
        ((429, {"error": "Send fewer."}), "Send fewer."),
        ((404, {"error": "Not Found"}), "update qaknn"),
        ((200, b"<html>"), "HTTP 200"),
        ((307, []), "HTTP 307"),
    ],
)
def test_no_pose_is_given_and_the_cause_is_logged_once(fake, relay_to, answer, message):
    relay = relay_to(fake.url)
    for fake.answer in [answer, answer, reply(), answer]:
        assert bool(exchange(relay)) == (fake.answer != answer)
    (warning,) = warnings(relay)
    assert message in warning


def test_a_trouble_is_logged_again_after_a_recovery(fake, relay_to):
    relay = relay_to(fake.url)
    for fake.answer in [reply(status="lost"), *[reply()] * 21, reply(status="lost")]:
        exchange(relay)
    assert [call[0] for call in relay.log.method_calls] == ["warning", "info", "warning"]


def test_a_server_that_is_down_is_logged_once(relay_to):
    relay = relay_to(f"http://127.0.0.1:{free_port()}")
    assert [exchange(relay), exchange(relay)] == [None, None]
    (warning,) = warnings(relay)
    assert "--share" in warning


def test_a_late_answer_or_none_gives_no_pose(fake, relay_to, monkeypatch):
    relay = relay_to(fake.url)
    monkeypatch.setattr(relay_module, "time", Mock(monotonic=iter([0, 1.5, 2]).__next__))
    assert exchange(relay) is None
    monkeypatch.setattr(server_module, "_TIMEOUT_S", 0.05)
    fake.may_answer.clear()
    assert exchange(relay) is None
    (warning,) = warnings(relay)
    assert "too slowly" in warning


def test_whole_numbers_become_floats_and_no_proxy_is_asked(fake, relay_to, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    estimate = exchange(relay_to(fake.url))
    assert {type(number) for number in [estimate.pose.yaw, *estimate.covariance()]} == {float}
    assert estimate.heading_sd == 1  # a heading of 0 is a heading


def test_a_pose_that_is_no_number_is_left_out(fake, relay_to):
    relay = relay_to(fake.url)
    assert exchange(relay, odometry(x=3), odometry(2, math.nan))
    assert exchange(relay, odometry(x=math.inf)) is None
    assert fake.bodies == [{"wsta": "robot", "poses": [{"time": 1, "x": 3, "y": 0, "heading": 0}]}]


def test_a_request_that_hangs_holds_up_neither_odometry_nor_a_stop(fake, relay_to, monkeypatch):
    monkeypatch.setattr(relay_module, "_RETRY_S", 0)
    monkeypatch.setattr(relay_module, "_STALE_S", 30)
    delivered = queue.SimpleQueue()
    relay = relay_to(fake.url, delivered.put)
    relay.thread.start()
    relay.add(odometry())
    assert delivered.get(timeout=30).pose.position == 1 + 2j
    fake.may_answer.clear()
    relay.add(odometry())
    until(lambda: len(fake.bodies) == 2)
    relay.add(odometry())
    relay.stop()
    fake.may_answer.set()
    relay.thread.join(30)
    assert not relay.thread.is_alive()
    assert delivered.empty()


@pytest.mark.parametrize(
    "wrong",
    [
        {"url": ""},
        {"url": "127.0.0.1:8266"},
        {"url": f"http://127.0.0.1:8266/?token={TOKEN}"},
        {"url": f"http://127.0.0.1:8266/push/{TOKEN}"},
        {"url": f"http://me:{TOKEN}@127.0.0.1:8266"},
        {"token_file": ""},
        {"token_file": TOKEN},
        {"token_file": __file__},
        {"wsta": ""},
    ],
)
def test_a_wrong_setting_is_named_and_not_repeated(token_file, wrong):
    settings = {"url": "http://127.0.0.1:8266", "token_file": str(token_file), "wsta": "robot"}
    with pytest.raises(Trouble, match=next(iter(wrong)).replace("url", "server")) as caught:
        Server(**settings | wrong)
    assert TOKEN not in str(caught.value)
