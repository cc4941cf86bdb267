"""Following one WSTA from a program of your own."""

import time
from dataclasses import replace

from qaknn.core.fix import Fix
from qaknn.core.motion import Pose
from qaknn.core.scan import Scan
from qaknn.live.hub import Hub, Listener
from qaknn.sources.poller import Poller
from qaknn.sources.source import Scanner
from qaknn.tracking.model import Model
from qaknn.tracking.pipeline import Pipeline, Sighting


class Follower(Hub):
    """Use it in a `with` block. Whatever goes wrong, it reports `lost` and tries again.

    `on_fix` is called from its thread, with the scan keyed by the APs' names.
    """

    def __init__(
        self, source: Scanner, locator: Model, on_fix: Listener = lambda fix, scan: None
    ) -> None:
        super().__init__(Pipeline(locator))
        self.locator = locator
        self._on_fix = on_fix
        self.listeners.append(self._tell)
        self.add(Poller(source))

    def sighting(self) -> Sighting:
        return self.sightings()[0]

    def move(self, pose: Pose) -> Fix:
        """Take a pose of the odometry as soon as it is measured, timed by any clock."""
        pose = Pose(*pose)
        if pose.is_finite:
            self.call(lambda: self.take_poses(self.source(), [pose]))
        return self.sighting().fix

    def use(self, locator: Model) -> None:
        """From the next scan on."""
        self.locator = locator
        self.call(lambda: self.pipeline.use(locator, locator.layout, time.time()))

    def _tell(self, fix: Fix, scan: Scan | None) -> None:
        by_name = self.locator.layout.by_name
        self._on_fix(fix, scan and replace(scan, rssi_dbm=by_name(scan.rssi_dbm)))
