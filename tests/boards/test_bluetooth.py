"""Flashing receivers and tags. The first test has the real tools, and the others stand-ins."""

import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import ifaddr
import pytest

from qaknn.boards import bluetooth, esptool, firmware, inventory
from qaknn.cli.views.flashing import Flasher
from qaknn.core.errors import BoardError
from qaknn.core.templates import room
from qaknn.store.edits import Editor
from qaknn.store.site import Site
from qaknn.store.tokens import renew_tokens
from tests.boards import test_updating
from tests.boards.test_updating import fake, reasons
from tests.fakes.ble import Device
from tests.fakes.images import image_bytes
from tests.helpers import TOKEN, owner, until, with_known_tokens, write
from tests.web import conftest as web

serving = web.serving
any_desk = test_updating.desk


def test_from_two_blank_boards_to_readings(new_board, tmp_path, serving, monkeypatch, capsys):
    site = with_known_tokens(Site.create(tmp_path / "home"))
    receiver = new_board("esp32")
    tag = new_board("esp32c3", native_usb=True)
    images = [str(write(tmp_path / each.chip, image_bytes(each.chip))) for each in (receiver, tag)]
    monkeypatch.setenv("QAKNN_ROUTER_PASSWORD", "router-secret")
    receiver.sdk.speed = 10
    with serving(site) as url, ThreadPoolExecutor() as pool:
        server = url.split("/")[2]
        flashers = [
            Flasher(Site(site.path), receiver.port, images[0], False, "lab", True, server, "hall"),
            Flasher(Site(site.path), tag.port, images[1], False, None, True),
        ]
        list(pool.map(Flasher.flash_bluetooth, flashers, ["receiver", "tag"], [None, "keys"]))
        assert "The server takes its readings" in capsys.readouterr().err
        receiver.sdk.devices = [Device("c0:00:00:00:00:01", -55, tag.sdk.advertisement[1])]
        fixes = until(lambda: [f for f in owner.get(url + "api/fixes").json() if f["rssi_dbm"]])
        assert [(fix["wsta"], fix["rssi_dbm"]) for fix in fixes] == [("keys", {"hall": -55})]
    assert list(site.layout.aps) == ["hall"]
    assert reasons(site) == {}
    for board in (receiver, tag):
        config = (board.files / "config.json").read_text()
        assert TOKEN not in config
        assert site.secrets().token not in config


@pytest.fixture
def desk(any_desk, tmp_path, monkeypatch):
    """With an empty site. Nothing is sent to any address."""
    desk = any_desk
    desk.site = Site.create(tmp_path / "home")
    desk.addresses = ["127.0.0.1", "172.17.0.1", "192.0.2.7"]

    def adapters():
        return [SimpleNamespace(ips=[SimpleNamespace(ip=ip) for ip in desk.addresses])]

    def restart(port, banner, patience_s):
        if "receiver" not in banner:
            return "", desk.board.bssid
        join = desk.health()["join"]
        state = "server no-answer" if join == "joined" else f"router {join}"
        return re.search(banner, f"qaknn receiver: {state}\r\n")

    monkeypatch.setattr(ifaddr, "get_adapters", adapters)
    monkeypatch.setattr(bluetooth, "repl", desk)
    desk.restart = restart
    return desk


def receiver(desk, number, *arguments, **options):
    board = fake(number, "esp32")
    board.said = desk.flash([board], "receiver", *arguments, "--router", "lab", **options)
    return board


@pytest.mark.parametrize("role", ["receiver", "tag"])
def test_an_esp8266_is_refused_before_any_question(desk, role):
    board = fake(1)
    said = desk.flash([board], role, yes=False, ok=False)
    assert said.startswith(f"qaknn: An ESP8266 has no Bluetooth, so it cannot be a {role}")
    assert board.erases == 0


def test_an_s2_is_refused_too(new_board, monkeypatch):
    monkeypatch.setattr(esptool, "_esptool", lambda *_, **__: (True, "Connected to ESP32-S2 on"))
    with pytest.raises(BoardError, match=r"is an ESP32-S2\..*Nothing was erased.*needs Bluetooth"):
        esptool.detect(new_board().port)


def test_a_receiver_asks_for_its_room_and_shows_its_server_before_the_erase(desk):
    board = fake(1, "esp32")
    said = desk.flash([board], "receiver", yes=False, typed="Küche\nlab\ny\n")
    assert said.index("report to 192.0.2.7:8266") < said.index("ERASE")
    assert f"qaknn serve {desk.site.path} --share\n" in said
    assert desk.site.layout.aps["Küche"].zone == "Küche"
    assert board.config["push_token"] == desk.site.secrets().push_token
    assert board.config["push_token"] not in said + desk.site.layout_text()
    assert "Every board is up to date" in desk.flash([])


def test_receivers_keep_their_server_until_another_is_given(desk):
    first = receiver(desk, 1, "--server", "http://Pi.local:9000/")
    second = receiver(desk, 2)
    assert "--share --port 9000" in second.said
    assert (second.config["server_host"], second.config["server_port"]) == ("pi.local", 9000)
    desk.flash([second, first], "--server", "192.0.2.9", typed="\n\n")
    assert [(each.config["server_host"], each.erases) for each in (first, second)] == [
        ("192.0.2.9", 1)
    ] * 2
    assert list(desk.site.layout.aps) == ["receiver1", "receiver2"]


def test_a_new_push_token_outdates_receivers_and_no_tag(desk):
    board = receiver(desk, 1, "shelf")
    desk.flash([fake(2, "esp32")], "tag", "keys")
    token = renew_tokens(desk.site, push=True).push
    assert reasons(desk.site) == {"shelf": "it has another push token"}
    desk.flash([board], typed="\n")
    assert (board.config["push_token"], board.erases, reasons(desk.site)) == (token, 1, {})


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (("receiver", "--server", "localhost"), "the receiver itself"),
        (("receiver", "--server", "https://example.org"), "plain HTTP"),
        (("receiver", "--server", "pi:99999"), "HOST:PORT"),
        (("receiver", "--no-router"), "needs a router"),
        (("receiver",), "needs a router"),
        (("receiver", "AP1", "--router", "lab"), "is in use"),
        (("receiver", "time", "--router", "lab"), "another name"),
        (("receiver", "--zone", "attic", "--router", "lab"), "no zone named attic"),
        (("tag", "robot"), "is in use"),
        (("tag", "x" * 500), "characters"),
        (("tag", "--zone", "hall"), "for a receiver"),
    ],
)
def test_a_mistake_is_refused_before_the_erase(desk, arguments, why):
    desk.site.edit(room((4, 2), (2, 1), 2))
    desk.site.edit({"aps": {"AP1": {"bssid": "5e:00:00:00:00:01"}}, "wstas": {"robot": {}}})
    before = desk.site.layout_text()
    board = fake(7, "esp32")
    assert why in desk.flash([board], *arguments, ok=False)
    assert (board.erases, desk.site.layout_text()) == (0, before)


def test_with_no_network_it_asks_for_the_server(desk):
    desk.addresses = ["127.0.0.1"]
    assert "give --server" in receiver(desk, 1, ok=False).said


def test_a_wrong_password_is_not_kept_and_costs_no_second_erase(desk, monkeypatch):
    monkeypatch.setenv("QAKNN_ROUTER_PASSWORD", "typo")
    board = receiver(desk, 1, "shelf", ok=False)
    assert "keeps refusing the password" in board.said
    assert desk.site.secrets().router_ssid is None
    monkeypatch.setenv("QAKNN_ROUTER_PASSWORD", "pw")
    desk.flash([board], "receiver", "--router", "lab")
    assert (board.erases, list(desk.site.layout.aps), reasons(desk.site)) == (1, ["shelf"], {})


def test_a_receiver_keeps_its_place_through_an_erase_a_new_name_and_a_new_board(desk):
    desk.site.edit(room((4, 2), (2, 1), 2))
    x = desk.site.layout.aps["AP1"].x
    board = receiver(desk, 1, "ap1")
    desk.flash([board], "receiver", "--erase")
    Editor(desk.site).rename("ap", "AP1", "shelf")
    desk.flash([board], "receiver")
    assert board.erases == 2
    spare = receiver(desk, 2, "shelf")
    layout = desk.site.layout
    assert (layout.aps["shelf"].x, layout.receivers) == (x, {"shelf": spare.config["receiver"]})
    assert list(layout.boards) == [spare.mac]
    assert [slot.name for slot in inventory.missing_boards(desk.site)] == ["AP2", "wsta"]


def test_a_board_in_another_role_leaves_no_ghost(desk):
    def names():
        layout = desk.site.layout
        assert (list(layout.boards), reasons(desk.site)) == ([board.mac], {})
        return [*layout.aps, *layout.wstas]

    board = receiver(desk, 1, "shelf")
    for role, name in [("receiver", "desk"), ("tag", "keys"), ("tag", "cat"), ("receiver", "bed")]:
        assert "leaves the site" in desk.flash([board], role, name)
        assert names() == [name]
    assert desk.site.layout.retired_aps == {}
    desk.site.edit({"aps": {"bed": {"id": "abc"}, "AP1": {}}})  # as its first capture does
    desk.flash([board], "ap", 1)
    assert (names(), list(desk.site.layout.retired_aps)) == (["AP1"], ["bed"])


def test_a_receiver_that_reports_until_its_erase_does_not_come_back(desk):
    board = receiver(desk, 1, "shelf")
    its_id = board.config["receiver"]
    desk.write_image = lambda *_: desk.site.edit({"aps": {its_id: {"receiver": its_id}}})
    desk.flash([board], "receiver", "desk")
    assert desk.site.layout.receivers == {"desk": its_id}


def test_tags_share_the_sites_uuid_and_keep_their_numbers(desk, tmp_path, monkeypatch):
    first, second = fake(1, "esp32"), fake(2, "esp32")
    desk.flash([first], "tag")
    identity = desk.site.layout.tags["tag1"]
    Editor(desk.site).name_tag("bought", identity.removesuffix("1") + "2")
    desk.flash([second], "tag")
    assert second.config == first.config | {"minor": 3}

    monkeypatch.setattr(firmware, "version", lambda role: "newer")
    desk.flash([first, second], typed="\n\n")
    assert (desk.site.layout.tags["tag1"], first.erases, reasons(desk.site)) == (identity, 1, {})

    desk.site = Site.create(tmp_path / "other")
    desk.flash([first], "tag")
    assert first.config["uuid"] != second.config["uuid"]
