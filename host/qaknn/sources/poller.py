"""A scanner as a source. It is asked from a thread of its own, so that it holds up no other."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from qaknn.core.errors import QaknnError
from qaknn.core.scan import Scan
from qaknn.sources.source import Emit, Scanner
from qaknn.tracking.events import Burst, Pace, Trouble
from qaknn.tracking.pipeline import WAITING

RETRY_S = 0.5
SCANS_PER_CALL = 1000
LENT = "Another qaknn command is checking it."

_CHECK_S = 0.1
# After a rest it takes a burst of scans, since one may miss APs, and most methods want a window.
_BURST_SCANS = 10
_LONGEST_BURST_S = 2.0
_BURST_SHARE = 0.25  # of the interval
_ASSUMED_SCAN_S = 0.2  # until a burst has been timed


class Poller:
    """Whatever goes wrong, it says so and tries again. At the end it `closes` the scanner."""

    def __init__(self, scanner: Scanner, pace: Pace | None = None, closes: bool = True) -> None:
        self.name = scanner.name
        self.pace = pace or Pace()
        self.is_hurried = False  # by a capture, for which it does not rest
        self.is_lent = False
        self.has_let_go = False  # of the scanner, which is lent
        self._is_outdated = False  # the request under way
        self._scanner = scanner
        self._closes = closes
        self._scan_s = _ASSUMED_SCAN_S
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def address(self) -> str:
        return getattr(self._scanner, "address", "")  # a user's own scanner has none

    def describe(self) -> str:
        pace = self._scanner.pace()
        interval_s = self.pace.interval_s
        return f"{pace}, a fix every {interval_s:g} s" if interval_s else pace

    def start(self, emit: Emit) -> None:
        self._thread = threading.Thread(target=self._run, args=[emit], name=self.name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def ask_anew(self) -> None:
        """After the scan under way. Those that have waited in the link's buffer are left out."""
        self._is_outdated = True

    def join(self, timeout_s: float) -> None:
        if self._thread:
            self._thread.join(timeout_s)

    @property
    def _interval_s(self) -> float | None:
        return None if self.is_hurried else self.pace.interval_s

    def _run(self, emit: Emit) -> None:
        while not self._stopping.is_set():
            try:
                if self.is_lent:
                    self._lend(emit)
                elif interval_s := self._interval_s:
                    self._scan_and_rest(emit, interval_s)
                else:
                    self._scan_on(emit)
            except Exception as error:
                is_expected = isinstance(error, QaknnError)
                emit(
                    Trouble(self.name, str(error) if is_expected else f"It failed with {error!r}.")
                )
                self._stopping.wait(RETRY_S)
        if self._closes:
            self._scanner.close()

    def _scans(self, count: int, goes_on: Callable[[], bool]) -> Iterator[Scan]:
        self._is_outdated = False
        with closing(self._scanner.scans(count)) as scans:
            for scan in scans:
                yield replace(scan, wsta=self.name)
                if self._stopping.is_set() or self.is_lent or self._is_outdated or not goes_on():
                    return

    def _scan_on(self, emit: Emit) -> None:
        for scan in self._scans(SCANS_PER_CALL, lambda: not self._interval_s):
            emit(scan)

    def _scan_and_rest(self, emit: Emit, interval_s: float) -> None:
        began = time.monotonic()
        burst_s = min(_BURST_SHARE * interval_s, _LONGEST_BURST_S)
        count = min(max(int(burst_s / self._scan_s), 1), _BURST_SCANS)
        if scans := tuple(self._scans(count, lambda: time.monotonic() - began <= burst_s)):
            self._scan_s = max((time.monotonic() - began) / len(scans), 1e-3)
            emit(Burst(self.name, scans))
        while self._interval_s == interval_s and not self.is_lent:
            left_s = began + interval_s - time.monotonic()
            if left_s <= 0 or self._stopping.wait(min(left_s, _CHECK_S)):
                return

    def _lend(self, emit: Emit) -> None:
        self._scanner.close()  # a serial port can be open only once
        emit(Trouble(self.name, LENT))
        self.has_let_go = True
        while self.is_lent and not self._stopping.is_set():
            self._stopping.wait(_CHECK_S)
        self.has_let_go = False
        emit(Trouble(self.name, WAITING))
