"""Finding and opening a board's serial port."""

import errno
import os

import serial
from serial.tools import list_ports

from qaknn.core.errors import LinkError

BAUD = 115200
_USB_CHIPS = {(0x10C4, 0xEA60): "CP2102", (0x1A86, 0x7523): "CH340", (0x1A86, 0x55D4): "CH9102"}


def board_ports() -> dict[str, str]:
    """The ports that could be a NodeMCU, with their chips. Other devices use these chips too."""
    ports = [(p.device, _USB_CHIPS.get((p.vid or 0, p.pid or 0))) for p in list_ports.comports()]
    return {device: chip for device, chip in sorted(ports) if chip}


def the_board_port(option: str) -> str:
    ports = list(board_ports())
    if not ports:
        raise LinkError(
            "No board found on USB. Plug one in with a data cable (many only charge); "
            "Windows may need the CH340 or CP210x driver."
        )
    if len(ports) > 1:
        raise LinkError(
            f"Found boards on {' and '.join(ports)}. Unplug all but one, or name it with {option}."
        )
    return ports[0]


def open_port(device: str) -> serial.Serial:
    port = serial.Serial(None, BAUD, timeout=0.1, write_timeout=2, exclusive=True)
    port.port = device
    if os.name == "nt":  # Windows raises these one at a time on opening, which resets the board
        port.dtr = port.rts = False
    try:
        port.open()
    except (OSError, ValueError) as error:
        raise LinkError(_why_not_open(device, error)) from None
    return port


def _why_not_open(device: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):  # as Windows says it
        return f"{device} is busy. Close the serial monitor or other qaknn command that has it."
    if code in (errno.EACCES, errno.EPERM):
        return (
            f"No permission for {device}. Join its group (`sudo usermod -aG dialout $USER`, "
            "or uucp on Arch), then log in again."
        )
    return f"{device} is not there, or is no serial port. Check the cable and the name."
