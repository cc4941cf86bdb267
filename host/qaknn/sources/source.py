"""What surveying and following need from a source of scans, and how several can share one."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol, Self

from qaknn.core.errors import LinkError
from qaknn.core.scan import Scan

LAPTOP = "laptop"  # the address of the computer's own Wi-Fi, and its usual name

MAX_WAIT_S = 1.5  # a scan that has waited longer for its reader is no longer current
_MAX_WAITING_SCANS = 100


class Scanner(Protocol):
    name: str

    def scans(self, count: int) -> Generator[Scan, None, None]:
        """`count` scans, each taken after this call and none twice. May raise LinkError."""

    def pace(self) -> str:
        """The kind of scan and its measured rate, in a few words."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class HeardNetwork:
    channel: int | None  # a phone does not say
    rssi_dbm: int


class WifiScanner(Scanner, Protocol):
    """A WSTA of any kind, as `connect` gives it. It can be used again after `close`."""

    @property
    def address(self) -> str: ...

    def networks(self, count: int) -> list[dict[str, HeardNetwork]]:
        """So many new scans of everything in range, by BSSID."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...


def seconds_since(wall_time: float) -> float:
    """By the wall clock, since the monotonic one stands still while a laptop sleeps."""
    return abs(time.time() - wall_time)


@dataclass(eq=False)
class _Reader:
    wanted: int
    admitted: bool = False  # the request under way was made after this reader came
    failure: Exception | None = None
    waiting: deque[tuple[Scan, float]] = field(
        default_factory=lambda: deque(maxlen=_MAX_WAITING_SCANS)
    )


class Splitter:
    """A source that many threads can read at once, each at the source's full speed.

    It has no thread of its own. A reader with no scan waiting fetches the next for everyone, so
    the radio works only while somebody reads, and a reader that pauses holds up no other.
    """

    def __init__(self, source: Scanner) -> None:
        self.name = source.name
        self._source = source
        self._readers: list[_Reader] = []
        self._changed = threading.Condition()
        self._in_use = False  # by one thread, which alone may touch the source and the request
        self._refusal: str | None = None
        self._closed = False
        self._lending = threading.Lock()
        self._request: Generator[Scan, None, None] | None = None
        self._scans_to_come = 0

    def pace(self) -> str:
        return self._source.pace()

    def scans(self, count: int) -> Generator[Scan, None, None]:
        reader = _Reader(count)
        with self._changed:
            self._readers.append(reader)
        try:
            while reader.wanted:
                yield self._next_for(reader)
        finally:
            with self._changed:
                self._readers.remove(reader)
                is_last = not self._readers and not self._in_use
                self._in_use |= is_last
            if is_last:
                with self._using_source():
                    self._end_request()

    @contextmanager
    def paused(self, reason: str) -> Iterator[None]:
        """Leave the source alone for a while. Its readers get a LinkError with this reason."""
        with self._lending:
            self._let_go(reason)
            try:
                yield
            finally:
                with self._changed:
                    self._refusal = self._refusal if self._closed else None

    def close(self) -> None:
        self._closed = True
        self._let_go(f"{self.name} is no longer followed.")
        self._source.close()

    def _let_go(self, reason: str) -> None:
        with self._changed:
            self._refusal = reason
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._in_use)
            self._in_use = True
        with self._using_source():
            self._end_request()

    def _next_for(self, reader: _Reader) -> Scan:
        while True:
            with self._changed:
                while reader.waiting:
                    scan, arrived = reader.waiting.popleft()
                    if seconds_since(arrived) <= MAX_WAIT_S:
                        reader.wanted -= 1
                        return scan
                if reader.failure:
                    raise reader.failure
                if self._refusal:
                    raise LinkError(self._refusal)
                if self._in_use:
                    self._changed.wait()
                    continue
                self._in_use = True
            with self._using_source():
                self._fetch()

    @contextmanager
    def _using_source(self) -> Iterator[None]:
        """For the thread that has just set `_in_use`."""
        try:
            yield
        except BaseException:
            self._request = None
            raise
        finally:
            with self._changed:
                self._in_use = False
                self._changed.notify_all()

    def _fetch(self) -> None:
        with self._changed:
            # Only a new request can promise a newcomer scans that began after it came.
            has_newcomer = not all(reader.admitted for reader in self._readers)
            for reader in self._readers:
                reader.admitted = True
            readers = list(self._readers)
            count = max(reader.wanted - len(reader.waiting) for reader in readers)
        try:
            scan = None
            if self._request and self._scans_to_come and not has_newcomer:
                scan = next(self._request, None)
            if scan is None:
                self._end_request()
                self._request = self._source.scans(count)
                self._scans_to_come = count
                scan = next(self._request, None)
            if scan is None:
                raise LinkError(f"{self.name} has no more scans.")
        except Exception as error:
            self._request = None
            for reader in readers:
                reader.failure = error
            return
        self._scans_to_come -= 1
        with self._changed:
            for reader in readers:
                reader.waiting.append((scan, time.time()))

    def _end_request(self) -> None:
        request = self._request
        self._request = None
        if request:
            if not self._scans_to_come:  # a link that reads its reply to the end stays ready
                with suppress(LinkError):
                    next(request, None)
            request.close()
