"""The receiver's and the tag's firmware, with a fake radio and the real server."""

import socket
import threading

import pytest

from qaknn.boards import firmware
from qaknn.core.reading import identity_of
from qaknn.live.tags import Tags
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from tests.fakes.ble import FLAGS, Device, crowd, eddystone, ibeacon
from tests.fakes.sdk import IDLE
from tests.helpers import free_port, owner, until, with_known_tokens
from tests.web import conftest as web

serving = web.serving

UUID = "e2c56db5-dffb-48d2-b060-d0f5a71096e0"
KEYS = f"ibeacon:{UUID}-1-40000"
# A plain ESP32 is said to have 88 kB free, and the unix port's objects are larger than a board's.
SMALL_HEAP = "110k"


@pytest.fixture
def home(tmp_path):
    site = with_known_tokens(Site.create(tmp_path / "home"))
    site.edit({"aps": {"shelf": {"receiver": "qaknn-1", "zone": "hall"}}})
    Editor(site).name_tag("keys", KEYS)
    return site


@pytest.fixture
def posts(monkeypatch):
    """What the server has taken from each post: levels by identity."""
    posts = []
    hear = Tags.hear

    def noting(self, readings):
        posts.append({identity_of(reading.tag): reading.rssi_dbm for reading in readings})
        return hear(self, readings)

    monkeypatch.setattr(Tags, "hear", noting)
    return posts


@pytest.fixture
def receiver(new_board, home):
    board = new_board("esp32c3")
    board.heap = SMALL_HEAP
    board.server_port = free_port()
    secrets = home.secrets().with_router(*board.sdk.router)
    config = firmware.receiver_config("qaknn-1", f"127.0.0.1:{board.server_port}", secrets)
    board.start = lambda **other: board.install(firmware.compiled("receiver"), config | other)
    return board


def after(posts, count):
    """The next posts, without one that may be under way."""
    start = len(posts) + 2
    until(lambda: len(posts) >= start + count)
    return posts[start : start + count]


def test_it_tells_identities_apart_and_listens_passively(receiver, home, serving, posts):
    receiver.sdk.devices = [
        Device("41:00:00:00:00:01", -50, ibeacon(UUID, 1, 40000), 0.5),
        Device("42:00:00:00:00:01", -55, ibeacon(UUID, 1, 40000), 0.5),
        Device("c0:00:00:00:00:02", -60, eddystone("01" * 10, "0a0b0c0d0e0f")),
        Device("c0:00:00:00:00:03", -70, ibeacon(UUID, 2, 2)[:-3]),  # cut short
        Device("c0:00:00:00:00:04", -80, FLAGS + bytes(28)),
        Device("c0:00:00:00:00:05", 127),
    ]
    with serving(home, port=receiver.server_port) as url:
        receiver.start()
        assert after(posts, 3)[-1] == {
            KEYS: -52.5,
            f"eddystone:{'01' * 10}-0a0b0c0d0e0f": -60,
            "mac:c0:00:00:00:00:03": -70,
            "mac:c0:00:00:00:00:04": -80,
        }
        assert owner.get(url + "api/nearby").json()["skipped"] == 0
        assert receiver.sdk.ble_scan == (0, 30_000, 30_000, False)
        receiver.sdk.ends_the_scan = True
        assert KEYS in after(posts, 3)[-1]
    assert list(home.layout.aps) == ["shelf"]


def test_in_a_crowd_named_tags_always_get_through_and_others_in_turn(
    receiver, home, serving, posts
):
    named = {f"tag{n}": {"tag": f"ibeacon:{UUID}-2-{n}"} for n in range(60)}
    home.edit({"wstas": named})
    far = [Device("c1:00:00:00:00:01", -99, ibeacon(UUID, 2, n)) for n in range(60)]
    strangers = crowd(800)
    receiver.sdk.devices = far + strangers
    followed = {entry["tag"] for entry in named.values()}
    everyone = followed | {f"mac:{device.address}" for device in strangers}
    with serving(home, port=receiver.server_port) as url:
        receiver.start()
        until(lambda: everyone <= set().union(*posts) or len(posts) > 60)
        assert everyone <= set().union(*posts)

        held = Device("c2:00:00:00:00:01", -35)
        changed = Device("43:00:00:00:00:01", -100)  # as a phone does, and far away
        receiver.sdk.devices = [*far, *strangers, held, changed]
        count = len(posts)
        assert all(f"mac:{held.address}" in post for post in after(posts, 3))
        assert f"mac:{changed.address}" in set().union(*posts[count : count + 5])
        listed = owner.get(url + "api/nearby").json()["devices"]
        assert listed[0]["identity"] == f"mac:{held.address}"

        receiver.sdk.devices = far + crowd(800, seed=1)
        assert all(followed <= post.keys() for post in after(posts, 45))
        assert len(set().union(*posts)) > 1400  # more than it remembers
    assert max(len(post.keys() - followed) for post in posts) == 20
    assert b"Error" not in receiver.output


def test_a_tag_is_followed_from_when_it_is_named_until_it_is_removed(
    receiver, home, serving, posts
):
    cat = "mac:c1:00:00:00:00:01"
    receiver.sdk.devices = [Device(cat[4:], -99), *crowd(12)]

    def is_in_every_post():
        return all(cat in post for post in after(posts, 2))

    with serving(home, port=receiver.server_port) as url:
        receiver.start()
        assert sum(cat in post for post in after(posts, 11)) == 1
        owner.post(url + "api/tags", json={"name": "cat", "identity": cat}).raise_for_status()
        until(is_in_every_post)
        Editor(home).remove_wsta("cat")
        until(lambda: not is_in_every_post())


def test_it_outlasts_the_server_and_the_router(receiver, home, serving, posts):
    sdk = receiver.sdk
    sdk.devices = [Device("41:00:00:00:00:01", -50, ibeacon(UUID, 1, 40000))]
    receiver.start()
    receiver.wait_for(b"server no-answer")
    with serving(home, port=receiver.server_port):
        assert KEYS in after(posts, 1)[0]
        router = sdk.router
        sdk.router = None
        sdk.state = IDLE
        receiver.wait_for(b"router no-router")
        sdk.router = router
        assert KEYS in after(posts, 1)[0]
    assert sdk.watchdog_s == 30
    assert ("feed_watchdog",) in sdk.calls
    receiver.type(b"\x03")
    receiver.wait_for(b">>> ")
    assert (sdk.watchdog_s, sdk.is_ble_on) == (3600, False)


def test_it_says_that_its_token_is_refused(receiver, home, serving, posts):
    with serving(home, port=receiver.server_port):
        receiver.start(push_token="0" * 32)
        receiver.wait_for(b"server wrong-token")
    assert posts == []


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.0 200 OK\r\n\r\n[]", b"\xff" * 300_000], ids=len)
def test_another_program_on_the_port_does_no_harm(receiver, answer):
    def answer_once():
        with listener.accept()[0] as connection:
            request = b""
            while not request.endswith(b"]}"):
                request += connection.recv(4096)
            connection.send(answer)

    with socket.create_server(("127.0.0.1", receiver.server_port)) as listener:
        threading.Thread(target=answer_once, daemon=True).start()
        receiver.start()
        receiver.wait_for(b"server wrong-answer")
    assert b"Error" not in receiver.output


def test_a_tag_sends_its_ibeacon_and_takes_no_connection(new_board):
    board = new_board("esp32")
    board.install(firmware.compiled("tag"), firmware.tag_config(KEYS))
    board.wait_for(b"tag ready")
    assert board.sdk.advertisement == (100_000, ibeacon(UUID, 1, 40000), False)
    assert not any(board.sdk.on.values())
