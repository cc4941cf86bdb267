"""Finding and opening ports, on each system as it presents them."""

import errno
from types import SimpleNamespace

import pytest
import serial

from qaknn.core.errors import LinkError
from qaknn.sources.wsta import ports
from tests.fakes.usb import BRIDGE, MICROPYTHON_USB, NATIVE
from tests.helpers import write

CH9102 = (0x1A86, 0x55D4)
CP2102 = (0x10C4, 0xEA60)


@pytest.fixture(autouse=True)
def plug(monkeypatch, tmp_path):
    """Sets what is on USB, each a name, an id and a socket."""

    def plug(*devices):
        found = [SimpleNamespace(device=d, vid=v, pid=p, location=at) for d, (v, p), at in devices]
        monkeypatch.setattr(ports.list_ports, "comports", lambda: found)

    monkeypatch.setattr(ports, "_LINUX", tmp_path)
    monkeypatch.setattr(ports, "_native_sockets", {})
    monkeypatch.setattr(ports, "_COMES_BACK_S", 0.1)
    plug()
    return plug


@pytest.mark.parametrize("usb_id", [BRIDGE, CH9102, CP2102, NATIVE, MICROPYTHON_USB])
def test_a_board_is_told_from_other_devices(plug, usb_id):
    plug(("COM1", (None, None), None), ("COM2", (0x2341, 0x43), "1-1"), ("COM3", usb_id, "1-2"))
    assert ports.the_board_port("--port") == "COM3"


@pytest.mark.parametrize("order", [1, -1])
def test_the_two_ports_that_macos_gives_one_board_count_as_one(plug, order):
    names = ["/dev/cu.usbmodem5301", "/dev/cu.wchusbserial5301"]
    plug(*[(name, CH9102, "20-1") for name in names[::order]])
    assert ports.the_board_port("--port") == names[1]


@pytest.mark.parametrize("sockets", [("1-1", "1-2"), (None, None)])
def test_two_boards_are_two(plug, sockets):
    plug(("COM3", BRIDGE, sockets[0]), ("COM4", BRIDGE, sockets[1]))
    with pytest.raises(LinkError, match="COM3 and COM4"):
        ports.the_board_port("--port")


@pytest.mark.parametrize(
    ("product", "program", "message"),
    [
        ("1a86/7523/264", "brltty", "apt remove brltty"),
        ("1a86/7523/264", "bash", "no driver"),
        ("46d/c077/7200", "brltty", "cable"),
    ],
)
def test_brltty_is_named_only_when_it_is_the_cause(tmp_path, product, program, message):
    for name, text in (
        ("sys/bus/usb/devices/1-1/uevent", f"DEVTYPE=usb_device\nPRODUCT={product}\n"),
        ("proc/42/comm", f"{program}\n"),
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        write(tmp_path / name, text)
    with pytest.raises(LinkError, match=message):
        ports.the_board_port("--port")
    with pytest.raises(LinkError, match=message):
        ports.open_port(str(tmp_path / "ttyUSB0"))


def test_a_port_that_cannot_be_set_up(monkeypatch):
    termios = pytest.importorskip("termios")

    def refuse(_):
        raise termios.error(errno.EIO, "Input/output error")

    monkeypatch.setattr(serial.Serial, "open", refuse)
    with pytest.raises(LinkError, match="could not be set up"):
        ports.open_port("ttyUSB0")


@pytest.mark.parametrize(
    ("system", "usb_id", "dtr", "rts"),
    [
        ("linux", NATIVE, True, True),
        ("darwin", MICROPYTHON_USB, True, True),
        ("win32", BRIDGE, False, False),
        ("win32", NATIVE, False, False),
        ("win32", MICROPYTHON_USB, True, False),
    ],
)
def test_rts_is_never_up_without_dtr(plug, monkeypatch, system, usb_id, dtr, rts):
    plug(("COM3", usb_id, "1-1"))
    lines = []

    def note(port):
        port.is_open = True
        lines.append((port.dtr, port.rts))

    monkeypatch.setattr(ports, "sys", SimpleNamespace(platform=system))
    for method in ("open", "_update_dtr_state", "_update_rts_state"):
        monkeypatch.setattr(serial.Serial, method, note)
    monkeypatch.setattr(serial.Serial, "close", lambda port: setattr(port, "is_open", False))
    ports.open_port("COM3").close()
    assert lines == [(dtr, rts), (dtr, False), (False, False)]


def test_an_s3_is_found_again_in_its_own_socket_alone(plug):
    neighbour = ("COM9", NATIVE, "1-2:x.0")
    plug(("COM3", NATIVE, "1-1:x.0"), neighbour)
    assert ports.find_again("COM3") == "COM3"
    plug(("COM4", MICROPYTHON_USB, "1-1"), neighbour)
    assert ports.find_again("COM3") == "COM4"
    plug(("COM5", BRIDGE, "1-1"), neighbour)
    assert ports.find_again("COM3") == "COM3"


def test_a_bridge_is_not_taken_for_the_next_board_in_its_socket(plug):
    plug(("COM3", BRIDGE, "1-1"))
    ports.find_again("COM3")
    plug(("COM4", NATIVE, "1-1"))
    assert ports.find_again("COM3") == "COM3"
