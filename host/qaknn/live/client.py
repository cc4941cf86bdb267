"""A WSTA that other commands may use too: through the site's owner, or else directly."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from qaknn.core.errors import LinkError, SiteError
from qaknn.core.layout import PUSHED
from qaknn.core.motion import Pose
from qaknn.core.names import quoted
from qaknn.core.scan import Scan
from qaknn.live.ownership import Owner, find_owner
from qaknn.sources.connection import board_wstas, is_serial, open_wsta
from qaknn.sources.source import Emit, HeardNetwork, WifiScanner, networks_in, seconds_since
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.link import TIMEOUT_S, Identity, Link, Reply
from qaknn.sources.wsta.ports import PortBusyError
from qaknn.sources.wsta.usb_link import ANY_PORT
from qaknn.store.site import Site
from qaknn.tracking.events import Motion

_CHECK_S = 0.5  # for an owner, while there is none
_HANDOVER_S = 5.0  # the command that had a serial port first ends the scan under way
_RETRY_S = 0.05
_LONGEST_WAIT_S = 1.5  # a scan that has waited longer for its reader is no longer current


def connect(site: Site, wsta: str | None = None, timeout_s: float = TIMEOUT_S) -> WifiScanner:
    """`wsta` is a name in the site, "laptop", a URL, a serial port or "usb".

    The default is the site's first. A WSTA given by name is first contacted when it is asked for
    something. A board given by address is asked for its name here.
    """
    return shared_wsta(site, wsta, lambda: find_owner(site), timeout_s)


def connect_board(site: Site, wsta: str | None, purpose: str) -> Board:
    """For what only a board can do, such as "hold a table". The default is the site's first."""
    scanner = connect(site, wsta or next(iter(board_wstas(site.layout)), None))
    if not isinstance(scanner, Board):
        raise SiteError(
            f"{scanner.name} is not one of our boards, and only a board can {purpose}. "
            f"Name one with --wsta, or flash one with `qaknn flash {quoted(site.path)} wsta`."
        )
    return scanner


def shared_wsta(
    site: Site,
    wsta: str | None,
    owner: Callable[[], Owner | None],
    timeout_s: float = TIMEOUT_S,
    on_motion: Emit = lambda motion: None,
) -> WifiScanner:
    """`on_motion` gets the odometry that the owner has taken, before each of the owner's scans."""

    def name_at(port: str) -> str | None:
        followed = found.wstas() if (found := owner()) else {}
        return next((name for name, each in followed.items() if each["address"] == port), None)

    scanner = open_wsta(site, wsta, timeout_s, name_at)
    shared = _SharedScanner(scanner, owner, on_motion)
    return _SharedBoard(shared, scanner.link, site) if isinstance(scanner, Board) else shared


class _SharedScanner(WifiScanner):
    """It changes over by itself as owners come and go."""

    def __init__(
        self, scanner: WifiScanner, owner: Callable[[], Owner | None], on_motion: Emit
    ) -> None:
        self.name = scanner.name
        self._scanner = scanner
        self._find_owner = owner
        self._on_motion = on_motion
        self._owners_pace: str | None = None
        self._loan = ExitStack()
        self._is_borrowed = False
        self._readers = 0  # of its own scans
        self._changing = threading.Lock()
        self._watcher: threading.Thread | None = None

    @property
    def address(self) -> str:
        return self._scanner.address

    def pace(self) -> str:
        return self._owners_pace or self._scanner.pace()

    def networks(self, count: int) -> list[dict[str, HeardNetwork]]:
        if self.address == PUSHED:
            return networks_in(self.scans(count))
        return self._scanner.networks(count)

    def scans(self, count: int) -> Generator[Scan, None, None]:
        self._hand_back()
        while count > 0:
            owner = self._owner()
            with closing(self._owners_scans(owner) if owner else self._own_scans(count)) as scans:
                for scan in scans:
                    count -= 1
                    yield scan
                    if owner and not count:
                        return

    def borrow(self) -> None:
        """Have the owner leave the board alone, until our next scans or `close`."""
        with self._changing:
            if self._is_borrowed:
                return
            self._is_borrowed = True
        if owner := self._owner():
            next(self._loan.enter_context(closing(owner.stream("loan", self.name))), None)
            self._loan.callback(self._scanner.close)

    def close(self) -> None:
        self._watcher = None
        self._hand_back()
        self._scanner.close()

    def _hand_back(self) -> None:
        self._loan.close()
        self._is_borrowed = False

    def _owner(self) -> Owner | None:
        """None unless it has this very WSTA."""
        owner = self._find_owner()
        theirs = owner.wstas().get(self.name) if owner else None
        if theirs is None or self.address in ("", ANY_PORT, theirs["address"]):
            return owner if theirs else None
        # Two devices may have one name. And our cable may work where the owner's network does not.
        addresses = self.address, theirs["address"]
        are_two = PUSHED in addresses or all(each.startswith("http") for each in addresses)
        return None if are_two or theirs["is_lost"] else owner

    def _owners_scans(self, owner: Owner) -> Generator[Scan, None, None]:
        """They end when the owner does."""
        self._scanner.close()  # the owner may be waiting for this serial port
        with closing(owner.stream("scans", self.name)) as messages:
            for message in messages:
                if "trouble" in message:
                    if self._owner():
                        raise LinkError(message["trouble"])
                    return
                if poses := message.get("poses"):
                    self._on_motion(Motion(self.name, tuple(map(Pose._make, poses))))
                if seconds_since(message["sent"]) <= _LONGEST_WAIT_S:
                    self._owners_pace = message["pace"]
                    yield _scan_in(message, self.name)

    def _own_scans(self, count: int) -> Generator[Scan, None, None]:
        """They end when an owner comes."""
        self._owners_pace = None
        checked_at = time.monotonic()
        with self._reading(), closing(self._once_the_port_is_free(count)) as scans:
            for scan in scans:
                yield scan
                if time.monotonic() - checked_at > _CHECK_S:
                    checked_at = time.monotonic()
                    if self._owner():
                        return

    def _once_the_port_is_free(self, count: int) -> Generator[Scan, None, None]:
        deadline = time.monotonic() + _HANDOVER_S
        while True:
            try:
                yield from self._scanner.scans(count)
                return
            except PortBusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_S)
                if self._owner():
                    return

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._changing:
            self._readers += 1
            if is_serial(self.address) and not self._watcher:
                self._watcher = threading.Thread(target=self._let_go_for_an_owner, daemon=True)
                self._watcher.start()
        try:
            yield
        finally:
            with self._changing:
                self._readers -= 1

    def _let_go_for_an_owner(self) -> None:
        """A serial port stays open between scans, since opening it resets some boards."""
        while self._watcher is threading.current_thread():
            with self._changing:
                if not (self._readers or self._is_borrowed) and self._find_owner():
                    self._scanner.close()
            time.sleep(_CHECK_S)


def _scan_in(message: dict[str, Any], wsta: str) -> Scan:
    listened = None if message["listened"] is None else frozenset(message["listened"])
    return Scan(message["time"], message["rssi_dbm"], wsta, listened, message.get("delay_s", 0.0))


class _SharedBoard(Board):
    """Scans are shared. For anything else it is borrowed, as it answers only one at a time."""

    def __init__(self, shared: _SharedScanner, link: Link, site: Site) -> None:
        super().__init__(shared.name, _BorrowedLink(link, shared.borrow), site)
        self._shared = shared

    def pace(self) -> str:
        return self._shared.pace()

    def scans(self, count: int) -> Generator[Scan, None, None]:
        return self._shared.scans(count)

    def close(self) -> None:
        self._shared.close()


class _BorrowedLink:
    def __init__(self, link: Link, borrow: Callable[[], None]) -> None:
        self._link = link
        self._borrow = borrow

    @property
    def address(self) -> str:
        return self._link.address

    def identify(self) -> Identity:
        self._borrow()
        return self._link.identify()

    def ask(self, target: str, method: str = "GET") -> Generator[Reply, None, None]:
        self._borrow()
        yield from self._link.ask(target, method)

    def close(self) -> None:
        self._link.close()
