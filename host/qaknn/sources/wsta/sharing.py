"""A board that several commands use at once, though it answers only one at a time."""

from collections.abc import Callable, Generator

from qaknn.core.scan import Scan
from qaknn.sources.sharing import SharedScanner
from qaknn.sources.wsta.board import Board
from qaknn.sources.wsta.link import Identity, Link, Reply
from qaknn.store.site import Site


class SharedWsta(Board):
    """Scans are shared. For anything else the owner pauses, until the next scans or `close`."""

    def __init__(self, name: str, link: Link, site: Site) -> None:
        self._shared = SharedScanner(Board(name, link, site), site)
        super().__init__(name, _BorrowedLink(link, self._shared.borrow), site)

    def pace(self) -> str:
        return self._shared.pace()

    def close(self) -> None:
        self._shared.close()

    def scans(self, count: int) -> Generator[Scan, None, None]:
        return self._shared.scans(count)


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
