"""A WSTA that several commands use at once. The first to ask has it, and relays to the rest."""

import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing

from filelock import Timeout

from qaknn.core.errors import LinkError
from qaknn.core.scan import Scan
from qaknn.sources.source import MAX_WAIT_S, seconds_since
from qaknn.sources.wsta.board import Wsta
from qaknn.sources.wsta.link import Identity, Link, Reply
from qaknn.sources.wsta.relay import BORROWED, Guest, Relay, note_path, unanswering
from qaknn.sources.wsta.usb_link import ANY_PORT
from qaknn.store.site import Site

_HANDOVER_S = 10.0  # an owner that is ending waits for the scan under way
_RETRY_S = 0.05
_SCANS_UNSHARED = 50  # before looking for an owner again


class SharedWsta(Wsta):
    """Scans are shared. For anything else the owner pauses, until the next scans or `close`."""

    def __init__(self, name: str, link: Link, site: Site) -> None:
        super().__init__(name, _BorrowedLink(link, self._borrow), site)
        self._board = Wsta(name, link, site)
        self._relay: Relay | None = None
        self._loan: ExitStack | None = None
        self._relayed_pace: str | None = None
        self._owner_is_cut_off = False

    def pace(self) -> str:
        return self._relayed_pace or self._board.pace()

    def close(self) -> None:
        self._hand_back()
        if self._relay:
            self._relay.close()
            self._relay = None
        self._board.close()

    def scans(self, count: int) -> Generator[Scan, None, None]:
        self._hand_back()
        while count > 0:
            with closing(self._some_scans(count)) as scans:
                for scan in scans:
                    count -= 1
                    yield scan

    def _some_scans(self, count: int) -> Generator[Scan, None, None]:
        guest = None if self._owner_is_cut_off else self._own_or_visit()
        if guest:
            yield from self._relayed_scans(guest, count)
            return
        self._relayed_pace = None
        if self._relay:
            yield from self._relay.splitter.scans(count)
            return
        try:
            yield from self._board.scans(min(count, _SCANS_UNSHARED))
        except LinkError:
            self._owner_is_cut_off = False
            raise

    def _relayed_scans(self, guest: Guest, count: int) -> Generator[Scan, None, None]:
        try:
            for scan in guest.scans(count):
                if seconds_since(scan.time) > MAX_WAIT_S:
                    return
                self._relayed_pace = guest.pace
                yield scan
        except LinkError as error:
            # Our cable may well work where the owner's network does not.
            has_other_way = self.link.address not in ("", ANY_PORT, guest.address)
            if not has_other_way or str(error) == BORROWED:
                raise
            self._owner_is_cut_off = True
        finally:
            guest.close()

    def _own_or_visit(self) -> Guest | None:
        """The way to the owner. None if that is us, or if the board cannot be shared."""
        link = self._board.link
        deadline = time.monotonic() + _HANDOVER_S
        while not self._relay:
            try:
                self._relay = Relay(self._site, self._board)
                break
            except Timeout:
                pass
            except OSError:  # a read-only site
                break
            try:
                guest = Guest(self._site, note_path(self._site, self.name))
            except PermissionError:  # the owner runs under another account
                break
            except OSError:
                if time.monotonic() > deadline:
                    raise unanswering(self.name) from None
                time.sleep(_RETRY_S)
                continue
            if _are_two_boards(guest.address, link.address):
                guest.close()
                break
            link.close()  # the owner may be waiting for this serial port
            return guest
        return None

    def _borrow(self) -> None:
        if self._loan:
            return
        with ExitStack() as loan:
            if guest := self._own_or_visit():
                loan.enter_context(closing(guest))
                guest.borrow()
                loan.callback(self._board.close)
            elif self._relay:
                loan.enter_context(self._relay.splitter.paused(BORROWED))
            self._loan = loan.pop_all()

    def _hand_back(self) -> None:
        if self._loan:
            self._loan.close()
            self._loan = None


def _are_two_boards(address: str, other: str) -> bool:
    """Two boards may have been flashed with one name."""
    return address != other and address.startswith("http") and other.startswith("http")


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
