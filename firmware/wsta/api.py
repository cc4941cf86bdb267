"""What the WSTA answers on either link: lines of JSON, long ones in pieces to spare the heap."""

import json

from micropython import const

from refusal import Refusal
from settings import config
from state import scanner

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from typing import Iterable  # noqa: UP035

_MAX_OPTIONS = const(8)
_MAX_SCANS = const(100)


def answer(method: bytes, target: bytes, is_authorised: bool) -> "Iterable[str]":
    """The reply, in pieces that do not span lines. Refusal may come until the first is read."""
    try:
        path, query = _cut(target.decode(), "?")
        options = dict(_cut(option, "=") for option in query.split("&", _MAX_OPTIONS) if option)
        reply = _route(method.decode(), path, options, is_authorised)
    except ValueError:
        raise Refusal(400, "the request is not text, or a number or hex in it is wrong")
    return [json.dumps(reply) + "\n"] if isinstance(reply, dict) else reply


def _route(method: str, path: str, options: dict, is_authorised: bool) -> "dict | Iterable[str]":
    request = method + " " + path
    if request in ("GET /", "GET /identity"):
        import status

        return status.identity(options)
    is_positioning = path == "/position" or path.startswith("/table")
    if not (is_positioning or request in ("GET /health", "GET /scans", "POST /fast-scans")):
        raise Refusal(404, "try /identity, /health, /scans or /position")
    if not is_authorised:
        raise Refusal(401, "sign the request, or send Authorization: Bearer TOKEN")
    if is_positioning:
        import positioning

        return positioning.answer(request, options)
    listen_ms = _listen_ms(options)
    channels = _channels(options) or scanner.channels
    if request == "GET /scans":
        return _scans(options, listen_ms, channels)
    if request == "POST /fast-scans":
        if listen_ms and channels and not scanner.has_had_trial:
            raise Refusal(400, "run the self-test first")
        _keep(listen_ms if listen_ms and channels else 0, channels)
    import status

    return status.health()


def _scans(options: dict, listen_ms: "int | None", channels: list) -> "Iterable[str]":
    import scan_lines

    count = int(options.get("count", 1))
    bssids = bytes.fromhex(options.get("aps", ""))
    if not 1 <= count <= _MAX_SCANS or len(bssids) % 6:
        raise Refusal(400, "count is 1 to 100, and aps is BSSIDs in hex")
    if listen_ms is None:
        listen_ms = scanner.usual_listen_ms(channels)
    elif listen_ms:
        if not (channels and scanner.radio.can_mask()):
            raise Refusal(400, "this board cannot mask channels")
        _keep(0, [])  # so a reset during the trial leaves plain scans
        scanner.has_had_trial = True
    ssid_start = "" if options.get("all") == "1" else "qaknn-" + config["site"] + "-"
    return scan_lines.lines(scanner, count, listen_ms, channels, bssids, ssid_start.encode())


def _keep(listen_ms: int, channels: list) -> None:
    """Scan like this from now on, also after a restart."""
    import fast_scans

    if listen_ms or scanner.listen_ms:
        fast_scans.save(listen_ms, channels)
    scanner.listen_ms = listen_ms
    scanner.channels = channels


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
