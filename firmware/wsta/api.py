"""What the WSTA answers on either link: lines of JSON, long ones in pieces to spare the heap."""

import gc
import json
import os

import machine
from micropython import const

import port
from refusal import Refusal
from scanner import CROWDED, Scanner, has_crashed, levels_of
from signing import hmac

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

    from positioning import Positioning

MAX_REQUEST_BYTES = 1024

_MAX_OPTIONS = const(8)
_MAX_CHALLENGE_CHARS = const(64)
_MAX_SCANS = const(100)
_PIECE_CHARS = const(120)


class Api:
    def __init__(self, config: dict, scanner: Scanner, positioning: "Positioning") -> None:
        self.config = config
        self.scanner = scanner
        self.positioning = positioning
        self.boot = os.urandom(4).hex()

    def answer(self, method: bytes, target: bytes, is_authorised: bool) -> "Iterable[str]":
        """The reply, in pieces that do not span lines. Raises Refusal."""
        try:
            path, query = _cut(target.decode(), "?")
            options = dict(_cut(option, "=") for option in query.split("&", _MAX_OPTIONS) if option)
            return self._route(method.decode(), path, options, is_authorised)
        except ValueError:
            raise Refusal(400, "the request is not text, or a number or hex in it is wrong")

    def _route(self, method: str, path: str, options: dict, is_authorised: bool) -> "Iterable[str]":
        request = method + " " + path
        if request in ("GET /", "GET /identity"):
            return _line(self._identity(options.get("challenge", "")[:_MAX_CHALLENGE_CHARS]))
        is_positioning = path == "/position" or path.startswith("/table")
        if not (is_positioning or request in ("GET /health", "GET /scans", "POST /fast-scans")):
            raise Refusal(404, "try /identity, /health, /scans or /position")
        if not is_authorised:
            raise Refusal(401, "sign the request, or send Authorization: Bearer TOKEN")
        if is_positioning:
            return _line(self.positioning.answer(method, path, options))
        listen_ms = _listen_ms(options)
        channels = _channels(options) or self.scanner.channels
        if path == "/scans":
            return self._start_scans(options, listen_ms, channels)
        if path == "/fast-scans":
            self.scanner.keep(listen_ms if listen_ms and channels else 0, channels)
        return _line(self._health())

    def _identity(self, challenge: str) -> dict:
        name = self.config["name"]
        address = self.scanner.router.address()
        # The proof covers our address, so another host cannot pass the challenge on to us.
        proof = hmac(self.config["token"].encode(), " ".join((challenge, address, name)).encode())
        return {
            "name": name,
            "site": self.config["site"],
            "firmware": self.config.get("firmware"),
            "boot": self.boot,
            "address": address,
            "proof": proof.hex(),
        }

    def _health(self) -> dict:
        scanner = self.scanner
        join = scanner.router.state()
        can_mask = scanner.radio.can_mask()
        gc.collect()
        health = {
            "heap_free": gc.mem_free(),
            "boot": self.boot,
            "chip": port.NAME,
            "cpu_mhz": machine.freq() // 1_000_000,
            "reset_cause": machine.reset_cause(),
            "crashed": has_crashed(),
            "joined": join == "joined",
            "join": join,
            "drops": scanner.router.drops,
            "can_mask": can_mask,
            "listen_ms": scanner.listen_ms,
        }
        health.update(self.positioning.health())
        return health

    def _start_scans(
        self, options: dict, listen_ms: "int | None", channels: list
    ) -> "Iterable[str]":
        count = int(options.get("count", 1))
        bssids = bytes.fromhex(options.get("aps", ""))
        if not 1 <= count <= _MAX_SCANS or len(bssids) % 6:
            raise Refusal(400, "count is 1 to 100, and aps is BSSIDs in hex")
        if listen_ms is None:
            listen_ms = self.scanner.usual_listen_ms(channels)
        elif listen_ms:
            self.scanner.start_trial(channels)
        ssid_start = "" if options.get("all") == "1" else "qaknn-" + self.config["site"] + "-"
        return self._scans(count, listen_ms, channels, bssids, ssid_start.encode())

    def _scans(
        self, count: int, listen_ms: int, channels: list, bssids: bytes, ssid_start: bytes
    ) -> "Iterable[str]":
        """The levels of `bssids`, or else each network whose SSID starts so."""
        scanner = self.scanner
        head = f'{{"boot":"{self.boot}","seq":%d,"listen_ms":{listen_ms},'
        # Bare levels fit the UART's buffer, so they are sent while the next scan runs.
        levels_line = head + '"rssi":%s}\n'
        try:
            for _ in range(count):
                # The results get no name here, which would keep them on the heap for a scan more.
                if bssids:
                    levels = levels_of(bssids, scanner.scan(listen_ms, channels))
                    yield levels_line % (scanner.count, json.dumps(levels, separators=(",", ":")))
                else:
                    yield from _heard(
                        scanner.scan(listen_ms, channels), head % scanner.count, ssid_start
                    )
        except Refusal as refusal:
            yield refusal.line()
        except MemoryError:  # the results fitted, but left no room to work
            yield Refusal(503, CROWDED).line()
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


def _listen_ms(options: dict) -> "int | None":
    if "listen_ms" not in options:
        return None
    listen_ms = int(options["listen_ms"])
    if listen_ms and not 30 <= listen_ms <= 120:
        raise Refusal(400, "listen_ms is 0, or 30 to 120")
    return listen_ms


def _channels(options: dict) -> list:
    if not options.get("channels"):
        return []
    channels = [int(channel) for channel in options["channels"].split(",", 14)]
    if min(channels) < 1 or max(channels) > 14:
        raise Refusal(400, "channels are 1 to 14")
    return channels


def _cut(text: str, separator: str) -> list:
    """What comes before the first separator, and what comes after it."""
    return (text.split(separator, 1) + [""])[:2]


def _line(reply: dict) -> list:
    return [json.dumps(reply) + "\n"]
