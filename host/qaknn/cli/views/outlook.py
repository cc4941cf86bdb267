"""The expected error, worked out in the background so that nobody waits for a fit."""

import threading
from contextlib import suppress

from qaknn.core.errors import QaknnError
from qaknn.core.names import counted
from qaknn.store.site import Site

_GLANCE_S = 0.5  # enough for the fit of a small site, and less than it takes to look up


class OutlookLine:
    """One fit runs at a time. If captures outrun it, the next takes them all in."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._changed = threading.Condition()
        self._asked = 0
        self._answered = 0
        self._pace: tuple[float | None, int] = None, 0
        self._sentence: str | None = None

    def refresh(self, scan_s: float | None = None, scans: int = 0) -> None:
        """Call it at the start, and after each capture."""
        with self._changed:
            if self._answered == self._asked:
                threading.Thread(target=self._catch_up, daemon=True).start()
            self._asked += 1
            self._pace = scan_s, scans

    def text(self, may_wait: bool = True) -> str | None:
        """The latest that is known, which says so if it is behind."""
        with self._changed:
            # A site that is still busy with an earlier capture is too large to wait for.
            if may_wait and self._asked - self._answered == 1:
                self._changed.wait_for(lambda: self._answered == self._asked, _GLANCE_S)
            behind = self._asked - self._answered
            if self._sentence and behind:
                return f"{self._sentence} (That is {counted(behind, 'capture')} behind.)"
            return self._sentence

    def _catch_up(self) -> None:
        from qaknn.live.expected_error import outlook
        from qaknn.store.locator import Locator

        while True:
            with self._changed:
                asked = self._asked
                scan_s, scans = self._pace
            found = None
            with suppress(QaknnError, OSError):  # as when there is nothing to locate with yet
                if self._site.snapshot().survey.gives_positions:
                    found = outlook(Locator(self._site, "radio-map"), scan_s, scans)
            with self._changed:
                self._sentence = found.sentence if found else None
                self._answered = asked
                self._changed.notify_all()
                if asked == self._asked:
                    return
