"""A capture that runs in the server, so that it goes on when a phone's screen locks."""

import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import QaknnError
from qaknn.live.hub import Hub
from qaknn.live.surveyor import ZONE_S, capture, capture_zone
from qaknn.live.takes import Progress
from qaknn.sources.source import Scanner


@dataclass(frozen=True)
class Attempt:
    """One capture, under way or ended."""

    number: int
    wsta: str
    kind: Literal["rp", "zone"]
    progress: Progress
    running: bool = True
    error: str | None = None

    def status(self, snapshot: Snapshot) -> dict[str, Any]:
        """Once it has ended, its scans count as saved only while the site is using them."""
        progress = self.progress
        name = None if self.running else self._name_using_it(snapshot)
        in_use = self.running or name is not None
        return {
            "number": self.number,
            "wsta": self.wsta,
            "running": self.running,
            "error": self.error,
            "kind": self.kind,
            "name": name or progress.rp,
            "saved": progress.saved if in_use else 0,
            "wanted": progress.wanted,
            "complete": progress.saved == progress.wanted,
            "seconds_left": progress.seconds_left,
            "silent_aps": progress.silent_aps,
            "trouble": progress.trouble,
        }

    def _name_using_it(self, snapshot: Snapshot) -> str | None:
        """Of the RP or zone, which may have been renamed since."""
        groups = snapshot.captures_by_rp if self.kind == "rp" else snapshot.captures_by_zone
        for name, captures in groups.items():
            if any(each.path == self.progress.path for each in captures):
                return name
        return None


class Capturer:
    """Runs one capture at a time. The caller sees to it that none is running."""

    def __init__(self, hub: Hub) -> None:
        self.latest: Attempt | None = None
        self.ended = 0  # how many have
        self._hub = hub
        self._stopping = threading.Event()

    @property
    def running(self) -> bool:
        return bool(self.latest and self.latest.running)

    @property
    def is_in_a_zone(self) -> bool:
        attempt = self.latest
        return bool(attempt and attempt.running and attempt.kind == "zone")

    def start_at_rp(self, source: Scanner, rp: str, redo: bool) -> None:
        site = self._hub.site
        progress = Progress(rp, 0, site.layout.locating.scans_per_capture)
        attempt = Attempt(self.ended + 1, source.name, "rp", progress)
        self._start(capture(site, source, rp, redo=redo), attempt)

    def start_in_zone(self, source: Scanner, zone: str, redo: bool) -> None:
        attempt = Attempt(self.ended + 1, source.name, "zone", Progress(zone, 0, 1, ZONE_S))
        self._start(capture_zone(self._hub.site, source, zone, ZONE_S, redo), attempt)

    def _start(self, steps: Generator[Progress, None, None], attempt: Attempt) -> None:
        self._stopping.clear()
        self.latest = attempt
        threading.Thread(target=self._run, args=(steps, attempt), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self, steps: Generator[Progress, None, None], attempt: Attempt) -> None:
        try:
            with closing(steps):
                for progress in steps:
                    attempt = replace(attempt, progress=progress)
                    self.latest = attempt
                    if self._stopping.is_set():
                        break
            self._hub.refresh()
        except QaknnError as error:
            attempt = replace(attempt, error=str(error))
        except OSError as error:
            attempt = replace(attempt, error=f"The scan could not be saved: {error.strerror}.")
        finally:
            self.ended += 1
            self.latest = replace(attempt, running=False)
