"""A walk that runs in the server, so that it goes on when the page is reloaded."""

import threading
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.names import Floor
from qaknn.core.routes import Spot
from qaknn.live.hub import Hub
from qaknn.live.walker import Walk
from qaknn.sources.source import Scanner


class Walker:
    """Runs one walk at a time. It stays open past its last corner, for a tap to be taken back."""

    def __init__(self, hub: Hub) -> None:
        self.ended = 0  # how many have
        self.running = False
        self._hub = hub
        self._latest: Walk | None = None
        self._lock = threading.Lock()

    @property
    def walk(self) -> Walk:
        if not (self.running and self._latest):
            raise SiteError("No walk is under way. Start one.")
        return self._latest

    def is_running(self, walk: Walk) -> bool:
        return self.running and self._latest is walk

    def start(self, source: Scanner, route: Sequence[Spot], floor: Floor) -> Walk:
        self._latest = Walk(self._hub.site, source, route, floor).__enter__()
        self.running = True
        return self._latest

    def corner(self, index: int) -> None:
        """A tap names its corner, so that a double tap does not also pass the next."""
        with self._lock:
            walk = self.walk
            if index == walk.progress.next_corner:
                walk.corner()

    def stop(self) -> None:
        with self._lock:
            if not self.running:
                return
            try:
                self.walk.close()
                self._hub.refresh()
            finally:
                self.ended += 1
                self.running = False

    def status(self, snapshot: Snapshot) -> dict[str, Any] | None:
        walk = self._latest
        if walk is None:
            return None
        return asdict(walk.progress) | {
            "name": walk.name,
            "route": walk.route,
            "floor": walk.floor,
            "running": self.running,
            "stored": walk.name in snapshot.captures_by_walk,
        }
