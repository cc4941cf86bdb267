"""The reply to /scans, which is made while the scans are taken."""

import json

from micropython import const

from refusal import Refusal

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

    from scanner import Scanner

_PIECE_CHARS = const(120)


def lines(
    scanner: "Scanner", count: int, listen_ms: int, channels: list, bssids: bytes, ssid_start: bytes
) -> "Iterable[str]":
    """The levels of `bssids`, or else each network whose SSID starts so."""
    head = f'{{"boot":"{scanner.boot}","seq":%d,"listen_ms":{listen_ms},'
    # Bare levels fit the UART's buffer, so they are sent while the next scan runs.
    levels_line = head + '"rssi":%s}\n'
    try:
        for _ in range(count):
            found = scanner.scan(listen_ms, channels, bssids)
            if bssids:
                yield levels_line % (scanner.count, json.dumps(found, separators=(",", ":")))
            else:
                yield from _heard(found, head % scanner.count, ssid_start)
    except Refusal as refusal:
        yield refusal.line()
    finally:
        scanner.radio.rest()


def _heard(networks: list, head: str, ssid_start: bytes) -> "Iterable[str]":
    """One line. The results may fill the heap, so each is let go as its text is made."""
    piece = head + '"heard":['
    comma = ""
    networks.reverse()
    while networks:
        ssid, bssid, channel, rssi_dbm, _, _ = networks.pop()
        if rssi_dbm < 0 and ssid.startswith(ssid_start):
            if len(piece) > _PIECE_CHARS:
                yield piece
                piece = ""
            piece = '%s%s["%s",%d,%d]' % (piece, comma, bssid.hex(":"), channel, rssi_dbm)  # noqa: UP031
            comma = ","
    yield piece + "]}\n"
