"""One running `serve` or `live` owns a site: it alone talks to the WSTAs and to the MQTT broker.

The owner holds a lock in the site's .cache, and leaves a note beside it with the address of its
HTTP API and a key. Other commands are its clients. web/owner.py has the requests that they make.
"""

import hmac
import json
import logging
import secrets
import threading
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import requests
from filelock import FileLock, Timeout

from qaknn.core.errors import LinkError, QaknnError
from qaknn.store.files import write_whole
from qaknn.store.site import Site

log = logging.getLogger(__name__)

Duty = Callable[[], AbstractContextManager[object]]  # what is done only while owning the site

_CHECK_S = 0.2
_PROBE_S = 0.05  # others hold the lock for a moment, to see whether it is free
_HANDOVER_S = 5.0
_ANSWER_S = 20.0  # streams have a heartbeat


class Ownership:
    """Owns the site in a `with` block, whenever no other command does.

    One that is `lasting`, as `serve` is, takes the site from one that is not. `tell` is called
    with whether it is the owner, at the start and at each change.
    """

    def __init__(
        self, site: Site, url: str, lasting: bool, duty: Duty, tell: Callable[[bool], object]
    ) -> None:
        key = secrets.token_hex(16)
        self.password = _password(site, key)
        self._note = json.dumps({"url": url, "key": key, "lasting": lasting})
        self._site = site
        self._lasting = lasting
        self._duty = duty
        self._tell = tell
        self._owning: ExitStack | None = None
        self._is_asked_to_leave = False
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._take_turns, name="ownership", daemon=True)

    def __enter__(self) -> Self:
        owner = find_owner(self._site)
        is_asked = self._lasting and owner is not None and owner.step_down()
        try:
            if not self._claim(_HANDOVER_S if is_asked else _PROBE_S):
                self._tell(False)
        except BaseException:
            self._release()
            raise
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.join()
        self._release()

    @property
    def is_held(self) -> bool:
        return self._owning is not None

    def step_down(self) -> None:
        self._is_asked_to_leave = not self._lasting

    def _take_turns(self) -> None:
        while not (self._owning and self._lasting) and not self._ending.wait(_CHECK_S):
            if self._is_asked_to_leave:
                self._is_asked_to_leave = False
                self._release()
                self._tell(False)
                self._ending.wait(_HANDOVER_S / 2)  # in which the other takes the lock
            elif not self._owning:
                try:
                    self._claim(wait_s=0)
                except QaknnError as error:  # the duty has failed, but tracking goes on
                    log.warning("%s", error)

    def _claim(self, wait_s: float) -> bool:
        note = note_path(self._site)
        owning = ExitStack()
        try:
            note.parent.mkdir(exist_ok=True)
            owning.enter_context(_lock_beside(note).acquire(wait_s))
        except Timeout:
            return False
        except OSError:
            pass  # a read-only site, in which each command is on its own
        self._owning = owning
        self._tell(True)
        with suppress(OSError):
            write_whole(note, self._note, mode=0o600)
            owning.callback(note.unlink, missing_ok=True)
        owning.enter_context(self._duty())
        return True

    def _release(self) -> None:
        if owning := self._owning:
            self._owning = None
            owning.close()


class Owner:
    """Another command, which owns the site. If it has just ended, it has nothing to give."""

    def __init__(self, url: str, password: str, is_lasting: bool) -> None:
        self.url = url
        self._password = password
        self.is_lasting = is_lasting

    def wstas(self) -> dict[str, dict[str, Any]]:
        """The `address` of each that it follows, and whether it `is_lost`."""
        answers = [json.loads(line) for line in self._lines("GET", "wstas")]
        return answers[0] if answers else {}

    def stream(self, what: str, wsta: str) -> Generator[dict[str, Any], None, None]:
        for line in self._lines("GET", what, wsta=wsta):
            if line.startswith(b"data:"):
                yield json.loads(line.removeprefix(b"data:"))

    def step_down(self) -> bool:
        """Says whether it will."""
        with suppress(LinkError):
            return not self.is_lasting and bool(list(self._lines("POST", "step-down")))
        return False

    def ask(self, path: str, content: object = None) -> Any:
        """Of the HTTP API, which only a lasting owner has. With `content` it is a POST."""
        method = "GET" if content is None else "POST"
        try:
            with self._session() as session:
                answer = session.request(method, self.url + path, json=content, timeout=_ANSWER_S)
            result = answer.json()
        except requests.RequestException:
            raise LinkError("The site's server does not answer. Start it again.") from None
        if not answer.ok:
            raise QaknnError(result["error"])
        return result

    def _session(self) -> requests.Session:
        session = requests.Session()
        session.trust_env = False  # the key must not go to a proxy
        session.headers["Authorization"] = f"Bearer {self._password}"
        return session

    def _lines(self, method: str, path: str, **query: str) -> Generator[bytes, None, None]:
        with self._session() as session:
            url = f"{self.url}/owner/{path}"
            try:
                with session.request(method, url, query, stream=True, timeout=_ANSWER_S) as answer:
                    if answer.ok:
                        yield from answer.iter_lines(chunk_size=None)
            except requests.Timeout:
                raise LinkError(
                    "Another qaknn command has the site, and does not answer. Resume or end it."
                ) from None
            except requests.RequestException:
                return


def find_owner(site: Site) -> Owner | None:
    """A killed owner leaves its note, and its port may be some other program's by now."""
    note = note_path(site)
    with suppress(OSError, ValueError, LookupError):  # as when it runs under another account
        if note.exists() and _is_held(_lock_beside(note)):
            content = json.loads(note.read_bytes())
            return Owner(content["url"], _password(site, content["key"]), content["lasting"])
    return None


def note_path(site: Site) -> Path:
    return site.cache_path / "owner.json"


def _lock_beside(note: Path) -> FileLock:
    return FileLock(note.with_suffix(".lock"), thread_local=False)


def _is_held(lock: FileLock) -> bool:
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True


def _password(site: Site, key: str) -> str:
    """It needs the site's token too, since Windows ignores the note's owner-only mode."""
    return hmac.new(site.secrets().token.encode(), key.encode(), "sha256").hexdigest()
