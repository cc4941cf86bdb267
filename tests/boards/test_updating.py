"""Which board is which, and what is done to it. The tools are stand-ins, so these are quick."""

import json
import signal
from dataclasses import replace
from types import SimpleNamespace

import pytest

from qaknn.boards import doctor, firmware, flashing, inventory
from qaknn.boards.chips import CHIPS
from qaknn.boards.inventory import outdated_boards
from qaknn.cli.views import flashing as view
from qaknn.core.templates import room
from qaknn.store.edits import Editor
from qaknn.store.layout_file import edited
from qaknn.store.secrets import new_secrets
from qaknn.store.site import Site
from tests.fakes.images import image_bytes
from tests.fakes.terminal import run
from tests.helpers import write


def fake(number, chip="esp8266"):
    mac = f"5c:cf:7f:00:00:{number:02x}"
    bssid = "5e" + mac[2:] if chip == "esp8266" else f"{mac[:-2]}{number + 1:02x}"
    return SimpleNamespace(
        chip=CHIPS[chip], mac=mac, bssid=bssid, erases=0, answers=True, loads=6, config=None
    )


class Desk:
    """Stands in for the tools, and for the link to a WSTA. Each `detect` takes the next board."""

    def __init__(self, site, tmp_path):
        self.site = site
        self.folder = tmp_path
        self.queue = []
        self.board = None
        self.address = "usb"

    def flash(self, boards, *arguments, image=None, yes=True, **options):
        self.queue = list(boards)
        chip = image or (boards[0].chip.name if boards else "esp8266")
        path = write(self.folder / "image.bin", image_bytes(chip))
        arguments += ("--port", "here", "--image", path, *["--yes"] * yes)
        return run("flash", self.site.path, *arguments, **options).stderr

    def detect(self, port):
        self.board = self.queue.pop(0)
        return self.board.chip, self.board.mac

    def write_image(self, *_):
        self.board.erases += 1

    def interrupt(self, *_):
        return self.board.answers

    def mpy_version(self, port):
        return self.board.loads

    def upload(self, port, files, config):
        self.board.config = json.loads(config)

    def restart(self, *_):
        return "", self.board.bssid

    def identify(self):
        return SimpleNamespace(ip="127.0.0.1" * (self.health()["join"] == "joined"))

    def health(self):
        if self.board.config["router_ssid"] not in ("lab", "attic"):
            return {"join": "no-router"}
        return {
            "join": "joined" if self.board.config["router_password"] == "pw" else "wrong-password"
        }

    def ask(self, *_):
        yield self.health()

    def close(self):
        pass


@pytest.fixture
def desk(tmp_path, monkeypatch):
    desk = Desk(Site.create(tmp_path / "lab", room((4, 2), (2, 1), 2)), tmp_path)
    for tool in ("esptool", "mpremote", "repl"):
        monkeypatch.setattr(flashing, tool, desk)
    monkeypatch.setattr(flashing, "UsbLink", lambda *_: desk)
    monkeypatch.setattr(flashing, "_JOIN_S", 0)
    monkeypatch.setattr(view, "esptool", desk)
    monkeypatch.setattr(view, "connect_board", lambda *_: desk)
    monkeypatch.setenv("QAKNN_ROUTER_PASSWORD", "pw")
    return desk


@pytest.fixture
def boards(desk):
    """AP1, AP2 and the WSTA, flashed."""
    boards = [fake(1), fake(2), fake(3)]
    said = desk.flash(boards, "--router", "lab", typed="\n\n\n")
    assert said.index("qaknn live") < said.index("qaknn survey")
    assert reasons(desk.site) == {}
    return boards


def reasons(site):
    return {slot.name: "; ".join(why) for slot, why in outdated_boards(site).items()}


@pytest.mark.parametrize(
    ("change", "names", "why"),
    [
        ({"radio": {"channel": 9}}, ["AP1", "AP2"], "it is on channel 4, not 9"),
        ({"radio": {"txpower_dbm": 8}}, ["AP1", "AP2"], "it sends at 17.0 dBm, not 8.0"),
        ({"radio": {"standard": "n"}}, ["AP1", "AP2", "wsta"], "it uses 802.11g, not n"),
        ({"network": {"http_port": 81}}, ["wsta"], "it serves on port 80, not 81"),
        ({"router_password": "new"}, ["wsta"], "it has not joined the site's router"),
        ({"ap_key": "another key"}, ["AP1", "AP2"], "it has another key"),
        ({"token": new_secrets().token}, ["AP1", "AP2", "wsta"], "it has another token"),
    ],
)
def test_a_change_outdates_the_boards_that_it_concerns(desk, boards, change, names, why):
    if change.keys() <= {"radio", "network"}:
        desk.site.edit(change)
    else:
        desk.site.save_secrets(desk.site.secrets().model_copy(update=change))
    assert reasons(desk.site) == dict.fromkeys(names, why)


def test_outdated_boards_are_updated_in_any_order(desk, boards, monkeypatch):
    monkeypatch.setattr(firmware, "version", lambda role: "newer")
    first, second, wsta = boards
    stranger = fake(9)
    said = desk.flash([wsta, stranger, second, second], typed="\n\n\n\nq\n")
    assert "Out of date: AP1, AP2, wsta (its firmware is not this qaknn's)" in said
    assert "That board is not one of this site's" in said
    assert "That board is AP2, and is up to date" in said
    assert "Still to flash: AP1." in said
    assert "Every board" not in said + desk.flash([], typed="s\n")
    assert "Every board is flashed" in desk.flash([first], typed="\n")
    assert [board.erases for board in (*boards, stranger)] == [1, 1, 1, 0]


def test_boards_from_the_first_release_are_known_and_updated(desk, boards):
    desk.site.edit({"boards": dict.fromkeys(desk.site.layout.boards)})
    assert all("0.1.0" in reasons(desk.site)[name] for name in ("AP1", "AP2", "wsta"))
    assert inventory.slot_of(desk.site.layout, CHIPS["esp32"], boards[0].mac) is None
    assert "Every board is flashed" in desk.flash(boards[::-1], typed="\n\n\n")
    assert [board.erases for board in boards] == [1, 1, 1]


def test_an_esp32_is_not_taken_for_its_neighbour(desk):
    board = fake(4, "esp32")
    desk.flash([board], "ap", 1)
    layout = desk.site.layout
    assert inventory.slot_of(layout, board.chip, board.mac) == ("ap", "AP1")
    for chip in CHIPS.values():
        assert inventory.slot_of(layout, chip, board.bssid) is None


def test_a_record_follows_its_ap_and_goes_with_its_board(desk, boards):
    editor = Editor(desk.site)
    editor.rename("ap", "AP1", "door")
    editor.retire_aps(["AP2"])
    desk.flash([fake(7)], "ap", "door")
    desk.flash([boards[2]], "wsta")
    editor.restore_ap("AP2")
    assert reasons(desk.site) == {}
    assert boards[0].mac not in desk.site.layout.boards


@pytest.mark.parametrize("yes", [True, False])
def test_a_known_board_that_is_silent_is_not_erased(desk, boards, yes):
    boards[0].answers = False
    before = desk.site.layout_text()
    said = desk.flash(boards[:1], "ap", 1, yes=yes, typed="y\n", ok=False)
    assert "AP1 does not answer, and was left as it is" in said
    assert (boards[0].erases, desk.site.layout_text()) == (1, before)


def test_another_mpy_format_is_refused_before_a_file_changes(desk, boards):
    boards[0].loads = 5
    boards[0].config = None
    said = desk.flash(boards[:1], "ap", 1, ok=False)
    assert "loads .mpy format 5, and mpy-cross writes format 6" in said
    assert (boards[0].erases, boards[0].config) == (1, None)


def test_nothing_is_erased_without_a_yes_or_with_another_chip_s_image(desk):
    board = fake(1, "esp32c3")
    assert f"ERASE the ESP32-C3 {board.mac}" in desk.flash([board], "ap", 1, yes=False, ok=False)
    said = desk.flash([board], "ap", 1, image="esp32s3", ok=False)
    assert "is for an ESP32-S3, and this board is an ESP32-C3" in said
    assert board.erases == 0


def test_an_interrupted_update_is_remembered(desk, boards, monkeypatch):
    def interrupted(*_):
        # SIGTERM unwinds it too, since the upload has a file with secrets to remove.
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)

    with monkeypatch.context() as patch:
        patch.setattr(desk, "upload", interrupted)
        desk.flash(boards[:1], "ap", 1, ok=False)
    assert reasons(desk.site) == {"AP1": "its last update did not finish"}
    desk.flash(boards[:1], typed="\n")
    assert (reasons(desk.site), boards[0].erases) == ({}, 1)


@pytest.mark.parametrize("yes", [True, False])
def test_a_wrong_password_is_not_kept(desk, monkeypatch, yes):
    board = fake(1)
    monkeypatch.setenv("QAKNN_ROUTER_PASSWORD", "typo")
    said = desk.flash([board], "wsta", "--router", "lab", yes=yes, typed="y\n", ok=False)
    assert "lab keeps refusing the password" in said
    assert desk.site.secrets().router_ssid is None
    assert reasons(desk.site) == {"wsta": "it has not joined the site's router"}
    monkeypatch.delenv("QAKNN_ROUTER_PASSWORD")
    desk.flash([board], "wsta", yes=False, typed="lab\nagain\npw\n")
    assert (board.erases, desk.site.secrets().router_password) == (1, "pw")


def test_a_password_that_has_worked_outlasts_a_refusal(desk, boards, monkeypatch):
    monkeypatch.setattr(desk, "health", lambda: {"join": "wrong-password"})
    assert "keeps refusing" in desk.flash(boards[2:], "wsta", ok=False)
    assert (desk.site.secrets().router_ssid, desk.site.secrets().router_password) == ("lab", "pw")


def test_a_refusal_that_passes_does_not_end_the_flash(desk, boards, monkeypatch):
    states = ["wrong-password"] * 3
    monkeypatch.setattr(flashing, "_JOIN_S", 30)
    monkeypatch.setattr(desk, "health", lambda: {"join": states.pop() if states else "joined"})
    assert "wsta is up at http" in desk.flash(boards[2:], "wsta")


def test_an_esp32_is_refused_a_channel_above_11_and_left_as_it_is(desk):
    known = fake(1, "esp32")
    new = fake(4, "esp32c6")
    desk.flash([known], "ap", 1)
    desk.site.edit({"radio": {"channel": 12}})
    before = desk.site.layout_text()
    for board, number in ((known, 1), (known, 2), (new, 2)):
        assert "on channel 12" in desk.flash([board], "ap", number, ok=False)
    assert (known.erases, new.erases, desk.site.layout_text()) == (1, 0, before)
    desk.flash([fake(7)], "ap", 2)
    desk.flash([new], "wsta", "--no-router")


def test_a_c3_sends_at_low_power_unless_the_site_chooses(desk):
    board = fake(1, "esp32c3")
    for _ in range(2):
        desk.flash([board], "ap", 1)
        assert (board.config["txpower_dbm"], reasons(desk.site)) == (8.5, {})
    desk.site.edit({"radio": {"txpower_dbm": 16.5}})
    assert reasons(desk.site) == {"AP1": "it sends at 8.5 dBm, not 16.5"}
    desk.flash([board], "ap", 1)
    assert board.config["txpower_dbm"] == 16.5
    silent = " ".join(doctor._ap_problems(desk.site, {"AP1": None}, [], is_board=True))
    assert "Set txpower_dbm = 8.5" in silent


def test_an_update_leaves_a_c3_at_the_power_of_its_survey(desk):
    board = fake(1, "esp32c3")
    desk.flash([board], "ap", 1)
    desk.site.edit({"boards": {board.mac: {"txpower_dbm": 17}}})
    desk.flash([board], "ap", 1)
    assert (board.config["txpower_dbm"], reasons(desk.site)) == (17, {})


def test_only_a_router_that_works_replaces_the_site_s(desk, boards):
    said = desk.flash(boards[2:], "wsta", "--router", "labb", ok=False)
    assert "hears no network named labb" in said
    assert desk.site.secrets().router_ssid == "lab"
    assert "Every board is flashed" in desk.flash(boards[2:], "--router", "attic", typed="\n")
    assert (desk.site.secrets().router_ssid, boards[2].erases) == ("attic", 1)


def test_a_robot_with_no_router_leaves_the_other_wsta_on_it(desk, boards, monkeypatch):
    robot = fake(4)
    desk.flash([robot], "wsta", "robot", "--no-router")
    assert (reasons(desk.site), desk.site.secrets().router_password) == ({}, "pw")
    monkeypatch.setattr(firmware, "version", lambda role: "newer")
    assert "Every board is flashed" in desk.flash([robot, *boards], typed="\n" * 4)
    assert [board.config["router_ssid"] for board in (robot, boards[2])] == ["", "lab"]

    desk.flash([robot], "wsta", "robot", "--router", "lab")
    assert (reasons(desk.site), robot.config["router_ssid"]) == ({}, "lab")
    assert "Every board is flashed" in desk.flash([robot, boards[2]], "--no-router", typed="\n\n")
    assert [board.config["router_ssid"] for board in (robot, boards[2])] == ["", ""]
    assert (reasons(desk.site), desk.site.secrets().router_password) == ({}, "pw")
    monkeypatch.delenv("QAKNN_ROUTER_PASSWORD")
    desk.flash([robot], "--router", "lab", typed="\n")
    assert robot.config["router_password"] == "pw"


def readings_at_rp1(site):
    """Each AP's first reading in a capture there that has BSSIDs."""
    contents = site.snapshot()
    capture = next(c for c in contents.captures_by_rp["RP1"] if c.columns[0].bssid)
    scans = contents.scans(capture)
    return dict(zip(scans.aps, map(str, scans.rssi_dbm[0]), strict=True))


@pytest.mark.parametrize("typed_anew", [False, True])
def test_a_board_that_becomes_another_ap_takes_no_survey_along(surveyed, desk, typed_anew):
    first = surveyed.layout.aps["AP1"]
    columns = tuple(surveyed.layout.columns.values())  # with BSSIDs, as a WSTA's captures have
    Editor(surveyed).add_captures(
        "one more", {}, [replace(surveyed.captures()[0], columns=columns)]
    )
    if typed_anew:  # under another name and with no id, so that only its BSSID tells who it is
        entry = first.model_dump(exclude_defaults=True, exclude={"id"})
        text = edited(surveyed.layout_text(), {"aps": {"AP1": None, "door": entry}})
        write(surveyed.layout_path, text)
    surveyed.edit({"aps": {"new": {"x": 1, "y": 1}}})
    before = readings_at_rp1(surveyed)
    desk.site = surveyed
    board = fake(1)
    board.bssid = first.bssid
    board.mac = "5c" + first.bssid[2:]
    for name in ("new", "AP2"):
        desk.flash([board], "ap", name)
        assert [n for n, ap in surveyed.layout.aps.items() if ap.bssid == first.bssid] == [name]
        assert readings_at_rp1(surveyed).items() >= before.items()
        assert "new" not in readings_at_rp1(surveyed)
