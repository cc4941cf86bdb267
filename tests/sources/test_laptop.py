"""The laptop as a WSTA, on Linux, with scans as slow as NetworkManager's on a clock of its own."""

import itertools
import json
import subprocess

import numpy as np
import pytest

from qaknn.boards.inventory import missing_boards
from qaknn.core.errors import LinkError
from qaknn.live import survey
from qaknn.live.client import connect
from qaknn.sources.connection import remember
from qaknn.sources.laptop.radio import channel_at
from qaknn.sources.source import HeardNetwork
from qaknn.store.pushing_devices import PushingDevices
from qaknn.store.site import Site
from tests.fakes.terminal import run
from tests.helpers import bssid, program, until
from tests.live.test_ownership import live
from tests.sources import network_manager as nm

A, B = map(bssid, (1, 2))
FREQUENCIES_MHZ = [2412, 2437, 2462, 5180, 5975]
ROOMS_DBM = {"kitchen": [-45, -72, -80, -55, -85], "hall": [-62, -58, -70, -75, -72]}


@pytest.fixture(scope="module")
def bus():
    with nm.private_bus() as address, nm.mock_manager(address) as connection:
        yield address, connection


@pytest.fixture
def manager(bus, monkeypatch):
    address, connection = bus
    manager = nm.NetworkManager(connection)
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
    monkeypatch.setattr("qaknn.sources.laptop.linux.time", manager)
    monkeypatch.setattr("qaknn.sources.laptop.linux._POLL_S", 1.0)  # fewer calls to the mock
    return manager


@pytest.fixture
def laptop(manager, site):
    with connect(site, "laptop") as scanner:
        yield scanner


def air_in(room, rng):
    rows = list(enumerate(zip(FREQUENCIES_MHZ, ROOMS_DBM[room], strict=True)))
    return lambda: [(bssid(16 * n), mhz, round(rng.normal(dbm, 3))) for n, (mhz, dbm) in rows]


def test_every_level_comes_back_in_dbm_and_nmcli_lists_the_same(manager, laptop):
    air = [(bssid(-dbm), 5180 if dbm % 2 else 2437, dbm) for dbm in range(-100, -39)]
    manager.air = lambda: air
    (heard,) = laptop.networks(1)
    assert heard == {at: HeardNetwork(36 if mhz > 3000 else 6, dbm) for at, mhz, dbm in air}
    command = [program("nmcli"), "-t", "-e", "no", "-f", "CHAN,SIGNAL,BSSID", "device", "wifi"]
    text = subprocess.check_output([*command, "list", "--rescan", "no"], text=True, timeout=20)
    rows = [line.lower().split(":", 2) for line in text.splitlines()]
    assert heard == {
        at: HeardNetwork(int(n), round(0.6 * int(percent) - 100)) for n, percent, at in rows
    }


def test_the_connected_ap_is_on_the_scale_of_the_others(manager, laptop):
    manager.connected = A
    for dbm in (-45, -45, -80, -70, -70):  # at -70 both scales agree, so nothing changes
        manager.air = lambda dbm=dbm: [(A, 2412, dbm), (B, 5180, dbm)]
        assert next(laptop.scans(1)).rssi_dbm == {A: dbm, B: dbm}


def test_channels():
    assert list(map(channel_at, [2412, 2472, 2484, 5180, 5955, 0])) == [1, 13, 14, 36, None, None]


@pytest.mark.parametrize("start_s", [1000.0, 1000.5, 1000.95])
def test_an_entry_left_from_the_scan_before_is_not_heard(manager, laptop, start_s):
    manager.now_s = start_s
    manager.air = lambda: [(A, 2412, -50), (B, 5180, -60)]
    manager.finish_scan(start_s)
    manager.air = lambda: [(A, 2412, -50)]
    assert [scan.rssi_dbm for scan in laptop.scans(2)] == [{A: -50}] * 2


def test_a_scan_that_began_before_we_asked_does_not_count(manager, laptop):
    levels = itertools.count(-70)
    manager.air = lambda: [(A, 2412, next(levels)), (B, 5180, -60)]
    manager.scan_ends_s = manager.now_s + 0.1
    assert next(laptop.scans(1)).rssi_dbm == {A: -69, B: -60}


@pytest.mark.parametrize(("is_stuck", "message"), [(True, "no new scan"), (False, "old scan")])
def test_a_cache_is_never_a_scan(manager, laptop, is_stuck, message):
    manager.air = lambda: [(A, 2412, -50)]
    laptop.networks(1)
    manager.air = list
    manager.is_stuck = is_stuck
    with pytest.raises(LinkError, match=message):
        next(laptop.scans(1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: m.refuse(f"{nm.NAME}.PermissionDenied"), f"polkit action {nm.NAME}.wifi.scan"),
        (lambda m: m.refuse(f"{nm.NAME}.Device.NotAllowed"), "could not scan"),
        (lambda m: m.set(nm.ADAPTER, "Device", "State", ("u", 20)), "nmcli radio wifi on"),
        (lambda m: m.set(nm.ADAPTER, "Device", "State", ("u", 10)), "set wlan0 managed yes"),
        (lambda m: m.unplug(), "no Wi-Fi adapter"),
    ],
)
def test_a_refusal_names_its_cure_and_leaves_the_site_alone(manager, site, spoil, message):
    spoil(manager)
    before = site.layout_text()
    assert message in run("adopt", site.path, "--wsta", "laptop", ok=False).stderr
    assert site.layout_text() == before


def test_with_no_bus_it_says_what_to_start(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/none")
    assert "start NetworkManager" in run("adopt", site.path, "--wsta", "laptop", ok=False).stderr


def test_a_newcomer_with_no_boards_is_told_the_room(manager, tmp_path, monkeypatch):
    home = tmp_path / "home"
    rng = np.random.default_rng(0)
    assert "--wsta laptop" in run("init", home, "--zones", "kitchen,hall").stderr
    assert "--wsta laptop" in run("survey", home, ok=False).stderr
    assert "--redo-zone" in run("survey", home, "--redo", "hall", ok=False).stderr
    monkeypatch.setattr(survey, "time", manager)
    began_s = manager.now_s
    manager.air = air_in("kitchen", rng)
    text = run("survey", home, "--wsta", "laptop", typed="\n\n\nq\n").stderr
    manager.air = air_in("hall", rng)
    text += run("survey", home, "--yes").stderr
    assert manager.now_s - began_s < 180
    assert "Every zone is surveyed" in text
    assert "board" not in text.replace(str(home), "")
    layout = Site(home).layout
    assert [ap.channel for ap in layout.aps.values()] == [1, None, 6, 11, None]
    assert "Smith" not in Site(home).layout_text()
    assert missing_boards(Site(home)) == []
    for room in ROOMS_DBM:
        manager.air = air_in(room, rng)
        fix = json.loads(run("live", home, "--json", "--count", 1).stdout.splitlines()[0])
        assert (fix["wsta"], fix["zone"]) == ("laptop", room)


def test_of_three_scans_the_nearest_ap_is_adopted_first_and_may_miss_one(manager, site):
    near, faint, missed, passing = (bssid(16 * n) for n in range(1, 5))
    levels = [
        {near: -45, faint: -85, missed: -60, passing: -50},
        {near: -51, faint: -85},
        {near: -48, faint: -85, missed: -60},
    ]
    manager.air = lambda: [(at, 2412, dbm) for at, dbm in levels.pop(0).items()]
    run("adopt", site.path, "--wsta", "laptop")
    assert site.layout.bssids[8:] == (near, faint, missed)


def test_a_device_that_pushes_under_its_name_cannot_stand_in_for_the_laptop(site):
    PushingDevices(site).add("laptop")
    assert connect(site, "laptop").address == "laptop"
    remember(site, "laptop")
    assert site.layout.wstas["laptop"].address == "laptop"


def test_a_site_with_a_board_adopts_only_what_a_board_can_hear(manager, site):
    site.edit({"wstas": {"wsta": {"address": "usb"}}})
    manager.air = air_in("hall", np.random.default_rng(0))
    run("adopt", site.path, "--wsta", "Laptop")
    assert site.layout.channels() == [1, 4, 6, 11]
    assert list(site.layout.wstas) == ["wsta", "laptop"]


def test_doctor_checks_the_aps_and_says_what_needs_a_board(manager, site):
    site.edit({"wstas": {"thinkpad": {"address": "laptop"}}})
    manager.air = lambda: [(bssid(n), 2427, -50) for n in range(1, 8)] + [(bssid(99), 5180, -60)]
    text = run("doctor", site.path, "--wsta", "laptop", ok=False).stdout
    assert "thinkpad: Wi-Fi scans" in text
    assert text.endswith("\nAP8 is not heard. Check its power, unless it is out of range here.\n")
    assert "only a board can" in run("doctor", site.path, "--self-test", ok=False).stderr


def test_the_laptop_is_not_taken_for_a_board(surveyed, monkeypatch):
    flashed = []
    monkeypatch.setattr(
        "qaknn.cli.views.flashing.Flasher.flash", lambda _, post: flashed.append(post)
    )
    remember(surveyed, "laptop")
    run("flash", surveyed.path, "wsta")
    run("flash", surveyed.path, "wsta", "laptop", ok=False)
    assert flashed == [("wsta", "wsta")]
    assert "only a board can hold a table" in run("embed", surveyed.path, ok=False).stderr


def test_a_second_command_gets_the_very_scans_of_the_first(manager, site):
    manager.air = lambda: [(A, 2412, -50), (bssid(99), 5180, -60)]
    with live(site, "laptop") as hub:
        until(lambda: hub.seen)
        with connect(Site(site.path), "laptop") as guest:
            scans = list(guest.scans(2))
        assert {scan.time for scan in scans} <= {fix.time for fix, _ in hub.seen}
    hub.source().join(30)  # until its thread has left the bus
    assert [(len(scan.rssi_dbm), scan.listened) for scan in scans] == [(2, None)] * 2
    assert not site.layout.wstas  # following alone does not change the site
