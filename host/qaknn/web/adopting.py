"""Adopting the building's own APs, in the server, since a phone takes minutes to hear them."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from starlette.routing import Route

from qaknn.boards import adoption
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.layout import PUSHED, Section
from qaknn.core.names import counted, listing
from qaknn.live.client import connect
from qaknn.sources.source import WifiScanner
from qaknn.store.site import Site
from qaknn.web.routing import post


class AdoptionOrder(Section):
    wsta: str


@dataclass(frozen=True)
class _Attempt:
    note: str
    running: bool = False


class Adopter:
    """`make` is given each change to run, and `wstas` names those that may listen."""

    def __init__(
        self,
        site: Site,
        make: Callable[[Callable[[], Any]], Any],
        wstas: Callable[[], list[str]],
    ) -> None:
        self._site = site
        self._make = make
        self._wstas = wstas
        self._latest: _Attempt | None = None
        self._turn = threading.Lock()

    def routes(self) -> list[Route]:
        return [
            post("/page/adopt", AdoptionOrder, self._start),
            post("/page/stop-adopting", Section, lambda _: self._stop()),
        ]

    def status(self) -> dict[str, Any] | None:
        attempt = self._latest
        return asdict(attempt) if attempt else None

    def _start(self, order: AdoptionOrder) -> None:
        if order.wsta not in self._wstas():  # `connect` would take an address too
            raise SiteError(f"There is no WSTA {order.wsta}. Choose from {listing(self._wstas())}.")
        with self._turn:
            if self._latest and self._latest.running:
                return
            scanner = connect(self._site, order.wsta)
            wait = "a few of its scans" if scanner.address == PUSHED else "about half a minute"
            attempt = _Attempt(f"Listening with {scanner.name}, for {wait}.", running=True)
            self._latest = attempt
        arguments = scanner, attempt
        threading.Thread(target=self._run, args=arguments, name="adoption", daemon=True).start()

    def _stop(self) -> None:
        """A scan cannot be cut short, so what it hears is left unused."""
        with self._turn:
            if self._latest and self._latest.running:
                self._latest = None

    def _run(self, scanner: WifiScanner, attempt: _Attempt) -> None:
        note = "The server failed. See its terminal."
        try:
            with scanner:
                trial = adoption.candidates(self._site, scanner)
            if self._latest is attempt:
                chosen = self._make(lambda: adoption.adopt(self._site, trial))
                note = f"Added {counted(len(chosen), 'AP')}: {listing(chosen)}. {self._next_step()}"
        except (QaknnError, OSError) as error:
            note = str(error)
        finally:
            with self._turn:
                if self._latest is attempt:
                    self._latest = _Attempt(note)

    def _next_step(self) -> str:
        if len(self._site.layout.bssids) < adoption.FEWEST_APS:
            return "That is few to tell places apart by, so listen from another spot too."
        return "Other floors may hear others. If there are none, go on to Survey."
