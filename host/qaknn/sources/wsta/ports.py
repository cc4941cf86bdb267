"""Finding and opening a board's serial port."""

import errno
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from qaknn.core.errors import LinkError

if sys.platform == "win32":
    _OPEN_ERRORS = (OSError, ValueError)
else:
    import termios

    _OPEN_ERRORS = (OSError, ValueError, termios.error)

BAUD = 115200
_ESPRESSIF = 0x303A
_MICROPYTHON_USB = (_ESPRESSIF, 0x4001)  # an S3, while MicroPython runs
_USB_CHIPS = {
    (0x10C4, 0xEA60),  # CP2102
    (0x1A86, 0x7523),  # CH340
    (0x1A86, 0x55D3),  # CH343
    (0x1A86, 0x55D4),  # CH9102
    (_ESPRESSIF, 0x1001),  # a chip's own USB
    _MICROPYTHON_USB,
}
_COMES_BACK_S = 5.0
_LINUX = Path("/")

# For each port of a chip's own USB that has been used, the socket that its cable was in.
_native_sockets: dict[str, str] = {}


class PortBusyError(LinkError):
    """Another program has the port, and may be about to let it go."""


class _Port(serial.Serial):
    def close(self) -> None:
        """RTS without DTR resets a board, and Windows would drop DTR first."""
        with suppress(OSError):  # the port has gone, or has no such lines
            self.rts = False
            self.dtr = False
        super().close()


def the_board_port(option: str) -> str:
    ports = [port.device for port in _boards()]
    if not ports:
        raise LinkError(
            _why_no_port()
            or "No board found on USB. Plug one in with a data cable (many only charge); "
            "Windows may need the CH340 or CP210x driver."
        )
    if len(ports) > 1:
        raise LinkError(
            f"Found boards on {' and '.join(ports)}. Unplug all but one, or name it with {option}."
        )
    return ports[0]


def find_again(device: str) -> str:
    """The port of the board that was at `device` when this was last called.

    A chip's own USB leaves the bus at a reset, and an S3 may come back under another name.
    """
    deadline = time.monotonic() + _COMES_BACK_S
    while not (port := _listed(device)):
        if device not in _native_sockets or time.monotonic() > deadline:
            return device
        for other in _boards():
            if other.vid == _ESPRESSIF and _socket(other) == _native_sockets[device]:
                _native_sockets[other.device] = _socket(other)
                return other.device
        time.sleep(0.05)
    if port.vid == _ESPRESSIF:
        _native_sockets[device] = _socket(port)
    else:
        _native_sockets.pop(device, None)
    return device


def is_native(device: str) -> bool:
    """Whether `find_again` saw the chip's own USB at this port, rather than a bridge."""
    return device in _native_sockets


def open_port(device: str) -> serial.Serial:
    port = _Port(None, BAUD, timeout=0.05, write_timeout=2, exclusive=True)
    port.port = device
    if sys.platform == "win32":  # it raises these one at a time on opening, which resets the board
        listed = _listed(device)
        port.rts = False
        # MicroPython's own USB is silent until DTR says that a host is there.
        port.dtr = listed is not None and _usb_id(listed) == _MICROPYTHON_USB
    try:
        port.open()
    except _OPEN_ERRORS as error:
        raise _why_not_open(device, error) from None
    return port


def _boards() -> list[ListPortInfo]:
    """With a vendor's driver macOS lists a board twice, and the vendor's port works better."""
    found = [port for port in list_ports.comports() if _usb_id(port) in _USB_CHIPS]
    found.sort(key=lambda port: ("wchusbserial" in port.device, port.device))
    best = {_socket(port): port for port in found}
    return sorted(best.values(), key=lambda port: port.device)


def _listed(device: str) -> ListPortInfo | None:
    ports = {_real_name(port.device): port for port in list_ports.comports()}
    return ports.get(_real_name(device))


def _real_name(device: str) -> str:
    return os.path.realpath(device) if device.startswith("/") else device.upper()


def _usb_id(port: ListPortInfo) -> tuple[int, int]:
    return port.vid or 0, port.pid or 0


def _socket(port: ListPortInfo) -> str:
    return (port.location or "").partition(":")[0] or port.device  # an interface follows the colon


def _why_not_open(device: str, error: Exception) -> LinkError:
    code = error.args[0] if error.args else None
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):  # as Windows says it
        return PortBusyError(
            f"{device} is busy. Close the serial monitor or other qaknn command that has it."
        )
    if code in (errno.EACCES, errno.EPERM):
        return LinkError(
            f"No permission for {device}. Join its group (`sudo usermod -aG dialout $USER`, "
            "or uucp on Arch), then log in again."
        )
    if code in (errno.EIO, errno.EINVAL):
        return LinkError(f"{device} could not be set up. Unplug the board, and plug it in again.")
    return LinkError(
        _why_no_port() or f"{device} is not there, or is no serial port. Check the cable and name."
    )


def _why_no_port() -> str | None:
    """Linux shows a board that is plugged in and has no port, which clears the cable."""
    devices = [text for text in _texts("sys/bus/usb/devices/*/uevent") if "=usb_device" in text]
    plugged = sum(f"PRODUCT={v:x}/{p:x}/" in text for v, p in _USB_CHIPS for text in devices)
    if plugged <= len(_boards()):
        return None
    if "brltty\n" in _texts("proc/[0-9]*/comm"):
        return (
            "brltty, a service for braille displays, has taken the board's port. Unless you need "
            "it, remove it (`sudo apt remove brltty`), then plug the board in again."
        )
    return "A board is on USB, but no driver gave it a port. Plug it in again, or restart Linux."


def _texts(pattern: str) -> list[str]:
    texts = []
    for path in _LINUX.glob(pattern):
        with suppress(OSError):  # devices and processes come and go
            texts.append(path.read_text(encoding="utf-8", errors="replace"))
    return texts
