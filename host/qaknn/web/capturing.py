"""A capture that runs in the server, so that it goes on when a phone's screen locks."""

from collections.abc import Callable
from typing import Any

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import InZone
from qaknn.core.errors import QaknnError
from qaknn.live.hub import Tap
from qaknn.live.site_hub import SiteHub
from qaknn.live.survey import GuidedCapture
from qaknn.live.walk import NO_AP_HEARD
from qaknn.tracking.events import Event


class ServedCapture:
    """It starts when it is made, and runs on the hub's thread."""

    def __init__(self, hub: SiteHub, guided: GuidedCapture, number: int) -> None:
        self.kind = "zone" if isinstance(guided.session.truth, InZone) else "rp"
        self.running = True
        self._hub = hub
        self._guided = guided
        self.number = number
        self._error: str | None = None
        self._tap = Tap(hub, guided.session.wsta)
        self._tap.start(self._take)

    def stop(self) -> None:
        """At once, however slowly the WSTA scans."""
        self._hub.call(self._end)

    def status(self, snapshot: Callable[[], Snapshot]) -> dict[str, Any]:
        """Once it has ended, its scans count as saved only while the site is using them."""
        running = self.running  # first, so that its end never shows before its scans do
        progress = self._guided.progress
        session = self._guided.session
        is_deaf = bool(session.scans) and not session.hears_an_ap
        name = None if running else self._name_in(snapshot())
        return {
            "number": self.number,
            "wsta": self._tap.name,
            "running": running,
            "error": self._error,
            "kind": self.kind,
            "name": name or progress.rp,
            "saved": progress.saved if running or name else 0,
            "wanted": progress.wanted,
            "complete": progress.saved == progress.wanted,
            "seconds_left": progress.seconds_left,
            "silent_aps": progress.silent_aps,
            "trouble": progress.trouble or (NO_AP_HEARD if is_deaf else None),
        }

    def _take(self, event: Event) -> None:
        if not self.running:  # the rest of a push
            return
        try:
            self._guided.take(event)
        except QaknnError as error:
            self._error = str(error)
        except OSError as error:
            self._error = f"The scan could not be saved: {error.strerror}."
        if self._error or self._guided.is_done:
            self._end()

    def _end(self) -> None:
        self._tap.stop()
        self.running = False
        self._hub.refresh_soon()

    def _name_in(self, snapshot: Snapshot) -> str | None:
        """Of the RP or zone, which may have been renamed since."""
        groups = snapshot.captures_by_rp if self.kind == "rp" else snapshot.captures_by_zone
        for name, captures in groups.items():
            if any(each.path == self._guided.progress.path for each in captures):
                return name
        return None
