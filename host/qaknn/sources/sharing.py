"""A WSTA that several commands use at once. The first to ask has it, and relays to the rest."""

import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from typing import Self

from filelock import Timeout

from qaknn.core.errors import LinkError
from qaknn.core.scan import Scan
from qaknn.sources.relay import BORROWED, Guest, Relay, note_path, unanswering
from qaknn.sources.source import MAX_WAIT_S, HeardNetwork, WifiScanner, seconds_since
from qaknn.sources.wsta.usb_link import ANY_PORT
from qaknn.store.site import Site

_HANDOVER_S = 20.0  # an owner that is ending waits for the scan under way
_RETRY_S = 0.05
_SCANS_UNSHARED = 50  # before looking for an owner again


class SharedScanner:
    def __init__(self, scanner: WifiScanner, site: Site) -> None:
        self.name = scanner.name
        self._scanner = scanner
        self._site = site
        self._relay: Relay | None = None
        self._loan: ExitStack | None = None
        self._relayed_pace: str | None = None
        self._owner_is_cut_off = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def address(self) -> str:
        return self._scanner.address

    def networks(self, count: int) -> list[dict[str, HeardNetwork]]:
        """These are not relayed. A scanner that serves one command at a time must `borrow`."""
        return self._scanner.networks(count)

    def pace(self) -> str:
        return self._relayed_pace or self._scanner.pace()

    def close(self) -> None:
        self._hand_back()
        if self._relay:
            self._relay.close()
            self._relay = None
        self._scanner.close()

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
            yield from self._scanner.scans(min(count, _SCANS_UNSHARED))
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
            has_other_way = self.address not in ("", ANY_PORT, guest.address)
            if not has_other_way or str(error) == BORROWED:
                raise
            self._owner_is_cut_off = True
        finally:
            guest.close()

    def _own_or_visit(self) -> Guest | None:
        """The way to the owner. None if that is us, or if the WSTA cannot be shared."""
        deadline = time.monotonic() + _HANDOVER_S
        while not self._relay:
            try:
                self._relay = Relay(self._site, self._scanner)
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
            if _are_two_boards(guest.address, self.address):
                guest.close()
                break
            self._scanner.close()  # the owner may be waiting for this serial port
            return guest
        return None

    def borrow(self) -> None:
        """Have the owner pause, until our next scans or `close`."""
        if self._loan:
            return
        with ExitStack() as loan:
            if guest := self._own_or_visit():
                loan.enter_context(closing(guest))
                guest.borrow()
                loan.callback(guest.hand_back)
                loan.callback(self._scanner.close)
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
