import errno
import functools
import http.server
import itertools
import json
import os
import subprocess
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
import serial

from qaknn.boards import flashing, tools
from qaknn.boards.image import obtain
from qaknn.core.errors import BoardError, LinkError
from qaknn.core.rooms import room
from qaknn.sources.wsta import ports
from qaknn.store.edits import Editor
from qaknn.store.layout_file import edited
from qaknn.store.site import Site
from tests.fakes.sdk import AP, Network
from tests.fakes.terminal import run
from tests.helpers import ROOT, free_port, networked, snapshot, write


def make(*arguments):
    environment = os.environ | {"QAKNN_ROUTER_PASSWORD": "router-secret", "MAKEFLAGS": ""}
    # The environment counts as up to date, so that no test waits for pip.
    command = ["make", "-C", ROOT, "--old-file=.venv/ready", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=250)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def blank_site(tmp_path):
    return networked(Site.create(tmp_path / "my room", room((4, 2), (2, 1), 2)))


def test_from_blank_boards_to_a_fix_over_both_links(new_board, blank_site, image):
    site = blank_site
    aps = [new_board(), new_board()]
    wsta = new_board()
    common = [f"SITE={site.path}", f"IMAGE={image}", "YES=1"]
    for number, board in enumerate(aps, 1):
        make("flash-ap", f"N={number}", f"PORT={board.port}", *common)
        assert site.layout.aps[f"AP{number}"].bssid == board.sdk.bssid
        assert board.bootloader.flash[4:].startswith(image.read_bytes()[4:])

    def stand(*levels):
        wsta.sdk.air = lambda: [
            Network(ap.sdk.bssid, level, ap.sdk.settings[AP]["ssid"].encode())
            for ap, level in zip(aps, levels, strict=True)
            if ap.sdk.on[AP]
        ]

    stand(-40, -70)
    output = make("flash-wsta", f"PORT={wsta.port}", "ARGS=--router lab", *common)
    assert "listening for 30 ms" in output
    for secret in ("router-secret", site.secrets().token):
        assert secret not in output + site.layout_text()
    run("survey", site.path, "--redo", "RP1", "--scans", 10, "--yes")
    stand(-70, -40)
    assert "fast scans" in run("survey", site.path, "--wsta", wsta.port, "--yes").stderr
    for link, levels, x in (([], (-40, -70), 1), (["--wsta", wsta.port], (-70, -40), 3)):
        stand(*levels)
        lines = run("live", site.path, "--count", 12, "--json", *link).stdout.splitlines()
        fix = json.loads(lines[-1])
        assert (fix["x"], fix["y"]) == pytest.approx((x, 1), abs=0.1)
    assert wsta.sdk.scans[-1] == ([4], 30)


def test_an_update_does_not_erase_and_a_new_board_keeps_the_survey(new_board, surveyed, image):
    board = new_board()
    before = snapshot(surveyed.captures_path)
    digest = surveyed.survey().digest
    command = ["flash", surveyed.path, "ap", 3, "--port", board.port, "--image", image]
    refused = run(*command, typed="\n", ok=False).stderr
    assert f"ERASE the ESP8266 {board.sdk.mac} on {board.port}" in refused
    assert board.bootloader.erases == 0
    assert "the survey is kept" in run(*command, typed="y\n").stderr
    surveyed.edit({"radio": {"channel": 9}})
    run(*command)
    assert (board.bootloader.erases, board.sdk.settings[AP]["channel"]) == (1, 9)
    assert surveyed.layout.aps["AP3"].bssid == board.sdk.bssid
    assert snapshot(surveyed.captures_path) == before
    assert surveyed.survey().digest == digest


def readings_at_rp1(site):
    """Each AP's first reading in a capture there that has BSSIDs."""
    contents = site.contents()
    capture = next(c for c in contents.captures_by_rp["RP1"] if c.columns[0].bssid)
    scans = contents.scans(capture)
    return dict(zip(scans.aps, map(str, scans.rssi_dbm[0]), strict=True))


@pytest.mark.parametrize("typed_anew", [False, True])
def test_a_board_that_becomes_another_ap_takes_no_survey_along(
    surveyed, image, monkeypatch, typed_anew
):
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
    booted = ["", first.bssid]
    quick = SimpleNamespace(
        write_image=lambda *_: None,
        prepare=lambda *_: True,
        upload=lambda *_: None,
        restart=lambda *_: booted,
    )
    monkeypatch.setattr(flashing, "tools", quick)
    job = flashing.Job(surveyed, "no port", lambda _: True, str(image))
    for name in ("new", "AP2"):
        flashing.flash_ap(job, name, "5c" + first.bssid[2:])
        assert [n for n, ap in surveyed.layout.aps.items() if ap.bssid == first.bssid] == [name]
        assert readings_at_rp1(surveyed).items() >= before.items()
        assert "new" not in readings_at_rp1(surveyed)


def test_the_round_of_missing_boards_will_not_flash_one_board_twice(new_board, blank_site, image):
    board = new_board()
    done = run("flash", blank_site.path, "--port", board.port, "--image", image, typed="\ny\n\nq\n")
    assert "Label the board AP1" in done.stderr
    assert "That board is AP1" in done.stderr
    assert flashing.missing_boards(blank_site.layout) == [("ap", "AP2"), ("wsta", "wsta")]


def job_for(site, board, image, **options):
    return flashing.Job(site, board.port, lambda _: True, str(image), **options)


def test_an_interrupted_flash_is_safe_and_can_be_run_again(
    new_board, blank_site, image, monkeypatch
):
    board = new_board()
    upload = tools.upload

    def interrupted(port, files, config):
        upload(port, files[:1], config)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tools, "upload", interrupted)
        flashing.flash_ap(job_for(blank_site, board, image), "AP1", board.sdk.mac)
    assert (board.sdk.on[AP], blank_site.layout.aps["AP1"].bssid) == (False, None)
    assert flashing.flash_ap(job_for(blank_site, board, image), "AP1", board.sdk.mac)


def test_a_board_that_needs_dout_and_a_slower_line(new_board, blank_site, image, monkeypatch):
    board = new_board()
    board.boots_in = {"dout"}
    board.bootloader.fail_writes = 1
    prepare = tools.prepare

    def without_waiting_for_a_dead_board(port, patience_s):
        return board.bootloader.flash[2] == 3 and prepare(port, patience_s)

    monkeypatch.setattr(tools, "prepare", without_waiting_for_a_dead_board)
    flashing.flash_ap(job_for(blank_site, board, image), "AP1", board.sdk.mac)
    assert board.bootloader.flash[2] == 3


def test_a_missing_or_silent_board_is_given_up_on(new_board, monkeypatch, tmp_path):
    assert not tools.prepare(str(tmp_path / "no port"), patience_s=0)
    run_tool = tools._run
    monkeypatch.setattr(tools, "_run", lambda *words, timeout_s: run_tool(*words, timeout_s=0.5))
    assert not tools.prepare(new_board().port, patience_s=0)


def test_no_secret_is_on_a_command_line_and_a_wrong_password_is_noticed(
    new_board, blank_site, image, monkeypatch
):
    board = new_board()
    commands = []
    real_run = subprocess.run
    secrets = blank_site.secrets().model_copy(
        update={"router_ssid": "lab", "router_password": "pw!"}
    )
    blank_site.save_secrets(secrets)
    monkeypatch.setattr(subprocess, "run", lambda c, **k: commands.append(c) or real_run(c, **k))
    hasty = SimpleNamespace(monotonic=itertools.count(step=10).__next__, sleep=lambda _: None)
    monkeypatch.setattr(flashing, "time", hasty)  # for the wait for the router alone
    job = job_for(blank_site, board, image)
    assert flashing.flash_wsta(job, "wsta", board.sdk.mac) is None
    assert len(commands) >= 3
    assert "pw!" not in str(commands)
    assert secrets.token not in str(commands)


def test_the_wrong_chip_is_named_and_left_alone(new_board):
    board = new_board()
    board.bootloader.registers[0x40001000] = 0x00F01D83
    with pytest.raises(BoardError, match="is an ESP32"):
        tools.read_mac(board.port)


def test_a_busy_port(new_board):
    board = new_board()
    with serial.Serial(board.port, exclusive=True), pytest.raises(LinkError, match="is busy"):
        tools.read_mac(board.port)


def test_a_forbidden_port(monkeypatch):
    def forbidden(self):
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial.Serial, "open", forbidden)
    with pytest.raises(LinkError, match="dialout"):
        ports.open_port("ttyUSB0")


def test_the_port_is_found_by_usb_id(monkeypatch):
    def plug(*ids):
        found = [SimpleNamespace(device=f"COM{n}", vid=v, pid=p) for n, (v, p) in enumerate(ids)]
        monkeypatch.setattr(ports.list_ports, "comports", lambda: found)

    plug((None, None), (0x2341, 0x43))
    with pytest.raises(LinkError, match="No board"):
        ports.the_board_port("--port")
    plug((None, None), (0x1A86, 0x7523))
    assert ports.the_board_port("--port") == "COM1"
    plug((0x10C4, 0xEA60), (0x1A86, 0x55D4))
    with pytest.raises(LinkError, match="COM0 and COM1"):
        ports.the_board_port("--port")


def test_an_image_is_downloaded_once_and_a_bad_one_is_not_kept(image, tmp_path):
    write(tmp_path / "portal.bin", "<html>Log in to use this network</html>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        cached = obtain(f"{url}/image.bin")
        with pytest.raises(BoardError, match="not an ESP8266 image"):
            obtain(f"{url}/portal.bin")
        server.shutdown()
    assert obtain(f"{url}/image.bin").read_bytes() == image.read_bytes()
    assert list(cached.parent.iterdir()) == [cached]
    with pytest.raises(BoardError, match="--image FILE"):
        obtain(f"http://127.0.0.1:{free_port()}/image.bin")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:6] + b"\x08" + data[7:], "not an ESP8266 image"),
        (lambda data: data[:0x9800], "cut short"),
        (lambda data: b"", "not an ESP8266 image"),
    ],
)
def test_a_bad_image_stops_before_the_erase(new_board, blank_site, image, spoil, message):
    board = new_board()
    write(image, spoil(image.read_bytes()))
    with pytest.raises(BoardError, match=message):
        flashing.flash_ap(job_for(blank_site, board, image), "AP1", board.sdk.mac)
    assert board.bootloader.erases == 0
