"""A capture that runs in the server, so that it goes on when a phone's screen locks."""

import threading
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from qaknn.core.assembly import Contents
from qaknn.core.errors import QaknnError, SiteError
from qaknn.engine.hub import Hub
from qaknn.engine.surveyor import Progress, capture
from qaknn.sources.source import Source


@dataclass(frozen=True)
class Attempt:
    """One capture, under way or ended."""

    number: int
    wsta: str
    progress: Progress
    redo: bool
    running: bool = True
    error: str | None = None

    def status(self, contents: Contents) -> dict[str, Any]:
        """Once it has ended, its scans count as saved only while the site is using them."""
        progress = self.progress
        rp = None if self.running else self._rp_using_it(contents)
        in_use = self.running or rp is not None
        return {
            "number": self.number,
            "wsta": self.wsta,
            "running": self.running,
            "error": self.error,
            "rp": rp or progress.rp,
            "saved": progress.saved if in_use else 0,
            "wanted": progress.wanted,
            "complete": progress.saved == progress.wanted,
            "seconds_left": progress.seconds_left,
            "silent_aps": progress.silent_aps,
            "trouble": progress.trouble,
        }

    def _rp_using_it(self, contents: Contents) -> str | None:
        stored = (each for each in contents.captures if each.path == self.progress.path)
        return next((contents.rp_at(each.truth) for each in stored), None)


class Capturer:
    """Runs one capture at a time."""

    def __init__(self, hub: Hub) -> None:
        self.latest: Attempt | None = None
        self.ended = 0  # how many have
        self._hub = hub
        self._starting = threading.Lock()
        self._stopping = threading.Event()

    def require_idle(self) -> None:
        if self.latest and self.latest.running:
            raise SiteError("A capture is running. Let it finish, or stop it.")

    def start(self, source: Source, rp: str, redo: bool) -> None:
        wanted = self._hub.site.layout.locating.scans_per_capture
        with self._starting:
            self.require_idle()
            self._stopping.clear()
            attempt = Attempt(self.ended + 1, source.name, Progress(rp, 0, wanted), redo)
            self.latest = attempt
        threading.Thread(target=self._run, args=(source, attempt), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self, source: Source, attempt: Attempt) -> None:
        try:
            steps = capture(self._hub.site, source, attempt.progress.rp, redo=attempt.redo)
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
