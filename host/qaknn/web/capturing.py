"""A capture that runs in the server, so that it goes on when a phone's screen locks."""

import threading
from contextlib import closing
from typing import Any

from qaknn.core.errors import QaknnError, SiteError
from qaknn.engine.follower import Follower
from qaknn.engine.hub import Hub
from qaknn.engine.surveyor import Progress, capture
from qaknn.web.editing import Editor, Step


class Capturer:
    def __init__(self, hub: Hub, editor: Editor) -> None:
        self._hub, self._editor = hub, editor
        self._busy, self._stopping = threading.Lock(), threading.Event()
        self._progress: Progress | None = None
        self._about: dict[str, Any] = {"number": 0}

    def status(self) -> dict[str, Any] | None:
        running, step = self._busy.locked(), self._progress
        if step is None:
            return None
        shown = ("rp", "saved", "wanted", "seconds_left", "silent_aps", "trouble")
        return {key: getattr(step, key) for key in shown} | self._about | {"running": running}

    def follower(self, wsta: str | None) -> Follower:
        """The WSTA to capture with, if it is free to."""
        self.require_idle()
        if follower := self._hub.followers.get(wsta or next(iter(self._hub.followers), "")):
            return follower
        raise SiteError("There is no such WSTA. Flash one, and start the server again.")

    def require_idle(self) -> None:
        if self._busy.locked():
            raise SiteError("A capture is running. Let it finish, or stop it.")

    def start(self, follower: Follower, rp: str, redo: bool) -> None:
        wanted = self._hub.site.layout.locating.scans_per_capture
        if not self._busy.acquire(blocking=False):
            raise SiteError("Another capture has just started. Let it finish.")
        self._stopping.clear()
        self._progress = Progress(rp, 0, wanted)
        self._about = {"number": self._about["number"] + 1, "wsta": follower.source.name}
        threading.Thread(target=self._run, args=(follower, rp, redo), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self, follower: Follower, rp: str, redo: bool) -> None:
        site = self._hub.site
        try:
            with follower.lent() as source, closing(capture(site, source, rp, redo=redo)) as steps:
                for self._progress in steps:
                    if self._stopping.is_set():
                        break
        except QaknnError as error:
            self._about["error"] = str(error)
        except OSError as error:
            self._about["error"] = f"The scan could not be saved: {error.strerror}."
        finally:
            if (last := self._progress) and last.path:
                self._editor.steps.append(Step(f"capturing {rp}", None, last.replaced, [last.path]))
            try:
                self._hub.refresh()
            finally:
                self._busy.release()
