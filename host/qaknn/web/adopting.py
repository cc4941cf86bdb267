"""Adopting the building's own APs, in the server, since a phone takes minutes to hear them."""

import threading
from dataclasses import asdict, dataclass
from typing import Any

from starlette.routing import Route

from qaknn.boards import adoption
from qaknn.core.errors import QaknnError, SiteError
from qaknn.core.layout import PUSHED
from qaknn.core.names import counted, listing
from qaknn.live.client import connect
from qaknn.live.site_hub import SiteHub
from qaknn.sources.source import LAPTOP, WifiScanner
from qaknn.web.routing import Runner, action


@dataclass(frozen=True)
class Attempt:
    note: str
    running: bool = False


class Adopter:
    def __init__(self, hub: SiteHub, make_change: Runner) -> None:
        self._hub = hub
        self._site = hub.site
        self._make_change = make_change
        self._latest: Attempt | None = None
        self._turn = threading.Lock()

    def routes(self) -> list[Route]:
        return [action("/page/adopt", self._start), action("/page/stop-adopting", self._stop)]

    @property
    def _listeners(self) -> list[str]:
        return [name for name in self._hub.wstas if name not in self._hub.layout.tags] or [LAPTOP]

    def status(self) -> dict[str, Any]:
        attempt = self._latest
        return {"adopters": self._listeners, "adoption": asdict(attempt) if attempt else None}

    def _start(self, wsta: str) -> None:
        if wsta not in self._listeners:  # `connect` would take an address too
            raise SiteError(f"There is no WSTA {wsta}. Choose from {listing(self._listeners)}.")
        with self._turn:
            if self._latest and self._latest.running:
                return
            scanner = connect(self._site, wsta)
            wait = "a few of its scans" if scanner.address == PUSHED else "about half a minute"
            attempt = Attempt(f"Listening with {scanner.name}, for {wait}.", running=True)
            self._latest = attempt
        arguments = scanner, attempt
        threading.Thread(target=self._run, args=arguments, name="adoption", daemon=True).start()

    def _stop(self) -> None:
        """A scan cannot be cut short, so what it hears is left unused."""
        with self._turn:
            if self._latest and self._latest.running:
                self._latest = None

    def _run(self, scanner: WifiScanner, attempt: Attempt) -> None:
        note = "The server failed. See its terminal."
        try:
            with scanner:
                trial = adoption.candidates(self._site, scanner)
            if self._latest is attempt:
                chosen = self._make_change(lambda: adoption.adopt(self._site, trial))
                note = f"Added {counted(len(chosen), 'AP')}: {listing(chosen)}. {self._next_step()}"
        except (QaknnError, OSError) as error:
            note = str(error)
        finally:
            with self._turn:
                if self._latest is attempt:
                    self._latest = Attempt(note)

    def _next_step(self) -> str:
        if len(self._site.layout.bssids) < adoption.FEWEST_APS:
            return "That is few to tell places apart by, so listen from another spot too."
        return "Other floors may hear others. If there are none, go on to Survey."
