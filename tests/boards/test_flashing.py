"""Flashing through the real esptool and mpremote. test_updating.py has the rest, without them."""

import errno
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import serial

from qaknn.boards import esptool, flashing, repl
from qaknn.boards.inventory import Slot, outdated_boards
from qaknn.core.errors import LinkError
from qaknn.core.templates import room
from qaknn.store.site import Site
from tests.fakes.images import image_bytes
from tests.fakes.sdk import AP, Network
from tests.fakes.terminal import run
from tests.helpers import ROOT, networked, snapshot, write


def make(*arguments, typed=""):
    environment = os.environ | {"QAKNN_ROUTER_PASSWORD": "router-secret", "MAKEFLAGS": ""}
    # The environment counts as up to date, so that no test waits for pip.
    command = ["make", "-C", ROOT, "--old-file=.venv/ready", *arguments]
    done = subprocess.run(
        command, input=typed, capture_output=True, text=True, env=environment, timeout=250
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_from_blank_boards_of_every_chip_to_a_fix(new_board, tmp_path, image):
    site = networked(Site.create(tmp_path / "my room", room((4, 2), (2, 1), 4)))
    # Their MACs are neighbours, so an ESP32's BSSID is the next board's MAC.
    aps = [new_board(), new_board("esp32"), new_board("esp32c3", True), new_board("esp32c6")]
    wsta = new_board()
    robot = new_board("esp32s3", native_usb=True)
    common = [f"SITE={site.path}", f"IMAGE={image}", "YES=1"]

    def flash(board, name):
        chip, mac = esptool.detect(port := board.port)
        own_image = write(tmp_path / f"{name}.bin", image_bytes(board.chip))
        job = flashing.Job(Site(site.path), port, lambda _: True, str(own_image), chip=chip)
        if board is robot:
            flashing.flash_wsta(job, name, mac, ("", ""))
        else:
            flashing.flash_ap(job, name, mac)

    with ThreadPoolExecutor(5) as pool:
        first = pool.submit(make, "flash", f"PORT={aps[0].port}", *common, typed="\nq\n")
        list(pool.map(flash, [*aps[1:], robot], ["AP2", "AP3", "AP4", "robot"]))
        assert "Label the board AP1" in first.result()
    assert [ap.bssid for ap in site.layout.aps.values()] == [ap.sdk.bssid for ap in aps]
    for board in (*aps, robot):
        assert board.bootloader.flash[4:].startswith(image_bytes(board.chip)[4:])
        assert site.layout.boards[board.sdk.mac].chip == board.chip
        assert {path.name for path in board.files.glob("*.py")} == {"main.py"}

    def stand(*levels):
        wsta.sdk.air = robot.sdk.air = lambda: [
            Network(ap.sdk.bssid, level, ap.sdk.settings[AP]["ssid"].encode())
            for ap, level in zip(aps, levels, strict=True)
            if ap.sdk.on[AP]
        ]

    west = (-40, -70, -70, -40)
    east = (-70, -40, -40, -70)
    stand(*west)
    robot.power_off()  # the fakes share one HTTP port
    output = make("flash-wsta", "NAME=wsta", f"PORT={wsta.port}", "ARGS=--router lab", *common)
    assert "listening for 30 ms" in output
    for secret in ("router-secret", site.secrets().token, site.secrets().ap_key):
        assert secret not in output + site.layout_text()
    assert outdated_boards(site) == {}  # the robot stays off the router

    def x_of_a_fix(link):
        lines = run("live", site.path, "--count", 12, "--json", "--wsta", link).stdout.splitlines()
        return json.loads(lines[-1])["x"]

    run("survey", site.path, "--wsta", "wsta", "--redo", "RP1", "--scans", 10, "--yes")
    stand(*east)
    assert "fast scans" in run("survey", site.path, "--wsta", wsta.port, "--yes").stderr
    assert x_of_a_fix("wsta") == pytest.approx(3, abs=0.1)
    assert wsta.sdk.scans[-1] == ([4], 30)
    wsta.power_off()
    robot.reset()
    stand(*west)
    assert x_of_a_fix(robot.port) == pytest.approx(1, abs=0.1)


def test_a_new_board_keeps_the_survey_and_a_slow_one_is_updated(new_board, surveyed, image):
    board = new_board()
    board.boots_in = {"dout"}
    board.bootloader.fail_writes = 1
    before = snapshot(surveyed.captures_path)
    digest = surveyed.survey().digest
    questions = []
    job = flashing.Job(
        surveyed, board.port, lambda text: not questions.append(text), str(image), patience_s=5
    )
    interrupt = repl.interrupt
    with pytest.MonkeyPatch.context() as patch:  # so as not to wait for a board that is dead
        patch.setattr(
            repl,
            "interrupt",
            lambda *a: board.bootloader.flash_mode == "dout" and interrupt(*a),
        )
        flashing.flash_ap(job, "AP3", board.sdk.mac)
    assert "the survey is kept" in questions[0]
    erases = board.bootloader.erases

    surveyed.edit({"radio": {"channel": 9}})
    board.uart.speed = 3
    run("flash", surveyed.path, "ap", 3, "--port", board.port, "--image", image, "--yes")
    assert (board.bootloader.erases, board.sdk.settings[AP]["channel"]) == (erases, 9)
    assert surveyed.layout.aps["AP3"].bssid == board.sdk.bssid
    assert "AP3" not in [outdated.name for outdated in outdated_boards(surveyed)]
    assert snapshot(surveyed.captures_path) == before
    assert surveyed.survey().digest == digest


def test_a_mistyped_password_is_asked_for_again_and_nothing_is_erased(board, site, monkeypatch):
    site.save_secrets(site.secrets().with_router(None, ""))
    site.edit({"wstas": {"wsta": {"board": board.sdk.mac}}})
    commands = []
    real_run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **k: commands.append(c) or real_run(c, **k))
    monkeypatch.delenv("QAKNN_ROUTER_PASSWORD", raising=False)
    monkeypatch.setattr(flashing, "_JOIN_S", 5)
    board.sdk.sdk_release = "another"  # which spares the self-test
    said = run(
        "flash", site.path, "wsta", "--port", board.port, typed="lab\ntypo!\nrouter-secret\n"
    )
    assert "lab keeps refusing the password" in said.stderr
    assert "2.4 GHz" not in said.stderr.partition("Updating")[2]
    assert (board.bootloader.erases, site.secrets().router_password) == (0, "router-secret")
    assert Slot("wsta", "wsta") not in outdated_boards(site)
    assert len(commands) >= 3
    for secret in ("typo!", "router-secret", site.secrets().token):
        assert secret not in str(commands) + said.stderr


def test_a_busy_port(new_board):
    board = new_board()
    with serial.Serial(board.port, exclusive=True), pytest.raises(LinkError, match="is busy"):
        esptool.detect(board.port)


def test_a_forbidden_port(monkeypatch):
    def forbidden(self):
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial.Serial, "open", forbidden)
    with pytest.raises(LinkError, match="dialout"):
        esptool.detect("ttyUSB0")
