"""Simulated surveys of each kind, as files to import."""

import numpy as np

from qaknn.core import templates
from qaknn.simulation.building import Building
from qaknn.simulation.radio import Propagation, SimulatedRadio
from qaknn.store.site import Site
from qaknn.store.transfers import import_survey
from tests.helpers import write

ROOM = templates.room((8, 6), (4, 3), 6)
LANES = np.array([(0.5, 1), (7.5, 1), (7.5, 3), (0.5, 3), (0.5, 5), (7.5, 5)])


class Surveyed:
    """A site that is made from `changes`, with the radio of a building that is like `real`."""

    def __init__(self, path, changes=ROOM, real=None):
        self.site = Site.create(path, changes)
        self.real = templates.planned(real or changes)
        self.rng = np.random.default_rng(0)
        xyz = np.array([(ap.x, ap.y, ap.z) for ap in self.real.aps.values()])
        propagation = Propagation.realistic(len(xyz), self.rng)
        self.radio = SimulatedRadio(xyz, 0.87, propagation, self.rng, Building(self.real))

    def file(self, heading, rows):
        """Each row is its first cells, and where its scan is taken."""
        lines = [f"{heading},{','.join(self.real.aps)}"]
        for cells, (x, y, floor) in rows:
            levels = (f"{level:g}" for level in self.radio.scans(x, y, 1, floor)[0])
            lines.append(",".join([*map(str, cells), *levels]))
        return write(self.site.path.parent / "scans.csv", "\n".join(lines) + "\n")

    def at_rps(self, names=None, scans=10):
        rps = self.real.rps
        rows = [((name,), (rps[name].x, rps[name].y, rps[name].floor)) for name in names or rps]
        import_survey(self.site.path, self.file("point", [r for r in rows for _ in range(scans)]))
        return self

    def walked(self, scan_s=0.3):
        along_m = np.cumsum([0, *np.hypot(*np.diff(LANES, axis=0).T)])
        times = np.arange(0, along_m[-1] / 0.5, scan_s)
        xs, ys = (np.interp(0.5 * times, along_m, axis).round(3) for axis in LANES.T)
        rows = [((x, y, f"{t:.2f}"), (x, y, None)) for x, y, t in zip(xs, ys, times, strict=True)]
        import_survey(self.site.path, self.file("x,y,time", rows))
        return self

    def zone_file(self, names, scans=28):
        """A stroll between random spots of each of these rooms of the real building."""
        rows = []
        for name in names:
            (zone,) = self.real.zones[name]
            turns = self.rng.uniform(np.min(zone.polygon, 0), np.max(zone.polygon, 0), (12, 2))
            xs, ys = (np.interp(np.linspace(0, 11, scans), range(12), axis) for axis in turns.T)
            rows += [((name,), (x, y, zone.floor)) for x, y in zip(xs, ys, strict=True)]
        return self.file("zone", rows)

    def in_zones(self, names, scans=28):
        import_survey(self.site.path, self.zone_file(names, scans))
        return self
