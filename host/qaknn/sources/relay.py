"""Passing a WSTA's scans to the other commands that run on the same site.

The command that holds a WSTA's lock in the site's .cache listens on loopback, and leaves a note
beside the lock with the port and a random key. Each message is a line of JSON:

    guest: {"key": ...}      owner: {"name": ..., "address": ...}
    guest: {"scans": 10}     owner: a line for each scan, or {"error": ...}
    guest: {"borrow": true}  owner: {"lent": true}, and it pauses until the guest speaks or hangs up
    guest: {"done": true}    owner: resumes, and then hangs up
"""

import hashlib
import hmac
import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from qaknn.core.errors import LinkError, QaknnError, SiteError
from qaknn.core.names import name_key
from qaknn.core.scan import Scan
from qaknn.sources.source import Splitter, WifiScanner
from qaknn.store.files import write_whole
from qaknn.store.site import Site

BORROWED = "Another qaknn command is checking it."

_LOOPBACK = "127.0.0.1"
_MAX_LINE_BYTES = 1_000_000
_GREETING_S = 5.0
_REPLY_S = 45.0  # the owner may have to look for the board first, or wait out a slow scan
_ACCEPT_S = 1.0


def note_path(site: Site, wsta: str) -> Path:
    digest = hashlib.sha256(name_key(wsta).encode()).hexdigest()[:16]
    return site.cache_path / f"relay-{digest}.json"


def _lock_beside(note: Path) -> FileLock:
    return FileLock(note.with_suffix(".lock"), timeout=0, thread_local=False)


def _password(site: Site, key: str) -> str:
    """It needs the site's token too, since Windows ignores the note's owner-only mode."""
    return hmac.new(site.secrets().token.encode(), key.encode(), "sha256").hexdigest()


class _Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self._lines = connection.makefile("rb")

    def send(self, **message: Any) -> None:
        self._connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self, timeout_s: float | None) -> dict[str, Any]:
        self._connection.settimeout(timeout_s)
        with suppress(ValueError, RecursionError):
            message = json.loads(self._lines.readline(_MAX_LINE_BYTES))
            if isinstance(message, dict):
                return message
        raise ConnectionResetError

    def close(self) -> None:
        self._lines.close()
        self._connection.close()


class Relay:
    """The owner's side. Raises Timeout if there is an owner, and OSError in a read-only site."""

    def __init__(self, site: Site, scanner: WifiScanner) -> None:
        self.splitter = Splitter(scanner)
        self._scanner = scanner
        self._note = note_path(site, scanner.name)
        self._closed = False
        key = secrets.token_hex(16)
        self._password = _password(site, key)
        site.cache_path.mkdir(exist_ok=True)
        self._lock = _lock_beside(self._note)
        self._lock.acquire()
        try:
            listener = socket.create_server((_LOOPBACK, 0))
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()
            note = json.dumps({"port": listener.getsockname()[1], "key": key})
            write_whole(self._note, note, mode=0o600)
        except BaseException:
            self._closed = True
            self._lock.release()
            raise

    def close(self) -> None:
        """The scanner is let go first, so that the next owner finds its port free."""
        self._closed = True
        try:
            with suppress(OSError):
                self._note.unlink()
            self.splitter.close()
        finally:
            self._lock.release()

    def _accept(self, listener: socket.socket) -> None:
        with listener:
            listener.settimeout(_ACCEPT_S)
            while not self._closed:
                with suppress(OSError):
                    channel = _Channel(listener.accept()[0])
                    threading.Thread(target=self._serve, args=[channel], daemon=True).start()

    def _serve(self, channel: _Channel) -> None:
        with closing(channel), suppress(OSError):
            offered = ascii(channel.receive(_GREETING_S).get("key"))
            if self._closed or not hmac.compare_digest(offered, ascii(self._password)):
                return
            channel.send(name=self.splitter.name, address=self._scanner.address)
            match channel.receive(_GREETING_S):
                case {"scans": int(count)} if count > 0:
                    self._send_scans(channel, count)
                case {"borrow": True}:
                    with self.splitter.paused(BORROWED):
                        self._scanner.close()  # a serial port can be open only once
                        channel.send(lent=True)
                        channel.receive(timeout_s=None)

    def _send_scans(self, channel: _Channel, count: int) -> None:
        try:
            with closing(self.splitter.scans(count)) as scans:
                for scan in scans:
                    channel.send(
                        time=scan.time,
                        rssi_dbm=dict(scan.rssi_dbm),
                        listened=None if scan.listened is None else list(scan.listened),
                        pace=self.splitter.pace(),
                    )
        except QaknnError as error:
            if not self._closed:  # if it is, the guest takes over without a word
                channel.send(error=str(error), of_link=isinstance(error, LinkError))


class Guest:
    """The other side, good for one request. Raises OSError if no owner answers."""

    def __init__(self, site: Site, note: Path) -> None:
        try:
            content = json.loads(note.read_bytes())
            port = int(content["port"])
            password = _password(site, str(content["key"]))
            self._channel = _Channel(socket.create_connection((_LOOPBACK, port), _GREETING_S))
        except (ValueError, LookupError, TypeError, OverflowError):
            raise ConnectionRefusedError from None
        try:
            self._channel.send(key=password)
            greeting = self._channel.receive(_GREETING_S)
        except OSError:
            self.close()
            raise
        self.name = str(greeting.get("name"))
        self.address = str(greeting.get("address"))
        self.pace = ""

    def scans(self, count: int, wait_s: float | None = _REPLY_S) -> Iterator[Scan]:
        """They end early if the owner does. Each may take `wait_s` to come."""
        with suppress(ConnectionError):
            self._channel.send(scans=count)
            for _ in range(count):
                message = self._reply(wait_s)
                if "error" in message:
                    raise (LinkError if message["of_link"] else SiteError)(message["error"])
                self.pace = message["pace"]
                listened = None if message["listened"] is None else frozenset(message["listened"])
                yield Scan(message["time"], message["rssi_dbm"], self.name, listened)

    def borrow(self) -> None:
        """Have the owner leave the board alone, until `hand_back` or `close`."""
        with suppress(ConnectionError):  # the owner has ended, which does as well
            self._channel.send(borrow=True)
            self._reply(_REPLY_S)

    def hand_back(self) -> None:
        """Wait for the owner to resume, or it might refuse the very next request."""
        with suppress(OSError):
            self._channel.send(done=True)
            self._channel.receive(_GREETING_S)

    def close(self) -> None:
        self._channel.close()

    def _reply(self, wait_s: float | None) -> dict[str, Any]:
        try:
            return self._channel.receive(wait_s)
        except TimeoutError:
            raise unanswering(self.name) from None


def unanswering(wsta: str) -> LinkError:
    return LinkError(f"Another qaknn command has {wsta}, and does not answer. Resume or end it.")


def visit(site: Site, wsta: str) -> Guest | None:
    """The way to the command that has this WSTA, if one does and answers."""
    return _visit(site, note_path(site, wsta))


def wsta_held_at(site: Site, address: str) -> str | None:
    """The name of the WSTA that another command has at this address."""
    for note in site.cache_path.glob("relay-*.json"):
        if guest := _visit(site, note):
            guest.close()
            if guest.address == address:
                return guest.name
    return None


def _visit(site: Site, note: Path) -> Guest | None:
    with suppress(OSError):
        if note.exists() and _has_owner(note):
            return Guest(site, note)
    return None


def _has_owner(note: Path) -> bool:
    """A killed owner leaves its note, and its port may be some other program's by now."""
    try:
        with _lock_beside(note):
            return False
    except Timeout:
        return True
