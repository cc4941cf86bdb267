"""What the WSTA answers on either link: lines of JSON, made in small pieces to spare the heap."""

import gc
import json
import os
from hashlib import sha256

import machine

from router import Router
from scanner import Scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

MAX_REQUEST_BYTES = 1024


class Api:
    def __init__(self, config: dict, router: Router) -> None:
        self.config = config
        self.router = router
        self.scanner = Scanner(router)
        self.boot = os.urandom(4).hex()

    def answer(self, method: bytes, target: bytes, token: bytes) -> "Iterable[str]":
        """Raises ValueError with a reason, and then an HTTP status unless it is 400."""
        path, value = (target.decode().split("?", 1) + [""])[:2]
        options = {}
        for item in value.split("&", 8):
            name, value = (item.split("=", 1) + [""])[:2]
            options[name] = value
        path = method.decode() + " " + path
        if path in ("GET /", "GET /identity"):
            return [json.dumps(self.identity(options.get("challenge", "")[:64])) + "\n"]
        if path not in ("GET /health", "GET /scans", "POST /fast-scans"):
            raise ValueError("try /identity, /health or /scans", 404)
        # Comparing digests takes no longer for a guess that is nearly right.
        if sha256(token).digest() != sha256(self.config["token"].encode()).digest():
            raise ValueError("send Authorization: Bearer TOKEN", 401)
        listen_ms = int(options.get("listen_ms", -1))
        if listen_ms not in (-1, 0) and not 30 <= listen_ms <= 120:
            raise ValueError("listen_ms is 0, or 30 to 120")
        channels = self.scanner.channels
        if options.get("channels"):
            channels = [int(item) for item in options["channels"].split(",", 14)]
            if min(channels) < 1 or max(channels) > 14:
                raise ValueError("channels are 1 to 14")
        if path == "GET /scans":
            count, aps = int(options.get("count", 1)), bytes.fromhex(options.get("aps", ""))
            if not 1 <= count <= 100 or len(aps) % 6:
                raise ValueError("count is 1 to 100, and aps is BSSIDs in hex")
            name = "" if options.get("all") == "1" else "qaknn-" + self.config["site"] + "-"
            listen_ms = self.scanner.choose(listen_ms, channels)
            return self.scans(count, listen_ms, channels, aps, name.encode())
        if method == b"POST":
            self.scanner.keep(max(listen_ms, 0) if channels else 0, channels)
        return [json.dumps(self.health()) + "\n"]

    def identity(self, challenge: str) -> dict:
        config, address = self.config, self.router.address()
        # HMAC-SHA256. It covers our address, so another host cannot pass the challenge on to us.
        proof = (challenge + " " + address + " " + config["name"]).encode()
        for pad in (0x36, 0x5C):
            key = bytearray((config["token"].encode() + bytes(64))[:64])
            for index in range(64):
                key[index] ^= pad
            proof = sha256(key + proof).digest()
        return {
            "name": config["name"],
            "site": config["site"],
            "firmware": config.get("firmware"),
            "boot": self.boot,
            "address": address,
            "proof": proof.hex(),
        }

    def health(self) -> dict:
        gc.collect()
        return {
            "heap_free": gc.mem_free(),
            "boot": self.boot,
            "reset_cause": machine.reset_cause(),
            "joined": bool(self.router.address()),
            "drops": self.router.drops,
            "can_mask": self.scanner.can_mask(),
            "listen_ms": self.scanner.listen_ms,
        }

    def scans(
        self, count: int, listen_ms: int, channels: list, aps: bytes, name: bytes
    ) -> "Iterable[str]":
        """The levels of `aps` in order, or else each network whose SSID starts with `name`."""
        heard = self.scanner.heard
        for _ in range(count):
            end = self.scanner.scan(listen_ms, channels, aps, name)
            text = f'{{"boot":"{self.boot}","seq":{self.scanner.count},"listen_ms":{listen_ms},'
            # Bare levels fit the UART's buffer, so they are sent while the next scan runs.
            text += '"rssi":[' if aps else '"heard":['
            for at in range(0, len(aps) or end, 6 if aps else 8):
                if len(text) > 120:
                    yield text[:-1]
                    text = ","
                if aps:
                    index = heard.find(aps[at : at + 6], 0, end)
                    while index > 0 and index % 8:  # a match across two networks
                        index = heard.find(aps[at : at + 6], index + 1, end)
                    text += "null," if index < 0 else f"-{heard[index + 7]},"
                else:
                    address = heard[at : at + 6].hex(":")
                    text += f'["{address}",{heard[at + 6]},-{heard[at + 7]}],'
            yield text.rstrip(",") + "]}\n"
