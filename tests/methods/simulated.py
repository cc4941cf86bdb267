"""Simulated sites for the tests of radio-map, which say nothing about real rooms."""

from collections.abc import Sequence

import numpy as np

from qaknn.core import templates
from qaknn.core.assembly import Snapshot
from qaknn.core.layout import Changes
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Stay, distances_along_m
from qaknn.methods.method import Estimate
from qaknn.methods.radio_map.method import RadioMap
from qaknn.simulation.building import Building, house
from qaknn.simulation.radio import Propagation, SimulatedRadio

SITES = {
    "5 by 4 m, 6 APs": templates.room((5, 4), (4, 4), 6),
    "10 by 8 m, 4 APs": templates.room((10, 8), (6, 5), 4),
    "10 by 8 m, 8 APs": templates.room((10, 8), (6, 5), 8),
    "20 by 15 m, 6 APs": templates.room((20, 15), (6, 5), 6),
    "20 by 15 m, 12 APs": templates.room((20, 15), (6, 5), 12),
    "House, 6 APs": house(),
}
_WINDOW = 10
_SPEED_M_PER_S = 0.9
_WALK_S = 60


class Simulation:
    """One draw of a site's radio. The WSTA stays on the lowest floor."""

    def __init__(self, site: Changes, seed: int) -> None:
        layout = templates.planned(site)
        self._rps = layout.rps
        self._size_m = np.array(layout.bounds()[2:])
        self._building = Building(layout)
        self._height_m = layout.room.wsta_height_m or 0
        self._rng = np.random.default_rng(seed)
        self._propagation = Propagation.realistic(len(layout.aps), self._rng)
        self.no_survey = Snapshot(layout).survey
        self.radio = self._radio(self.no_survey.ap_xyz, self._propagation)

    def _radio(self, ap_xyz: Array, propagation: Propagation) -> SimulatedRadio:
        return SimulatedRadio(ap_xyz, self._height_m, propagation, self._rng, self._building)

    def surveyed(self) -> RadioMap:
        listened = np.ones(len(self.no_survey.aps), bool)
        places = [Place(name, rp.x, rp.y, rp.floor) for name, rp in self._rps.items()]
        stays = [Stay(p, self.radio.scans(p.x, p.y, _WINDOW, p.floor), listened) for p in places]
        return RadioMap(self.no_survey.with_stays(stays))

    def spots(self, count: int) -> Array:
        return self._rng.uniform(0.1, self._size_m - 0.1, (count, 2))

    def route(self, step_s: float) -> Array:
        corners = self.spots(100)
        along_m = _SPEED_M_PER_S * np.arange(0, _WALK_S, step_s)
        return np.column_stack(
            [np.interp(along_m, distances_along_m(corners), axis) for axis in corners.T]
        )

    def with_ap_moved(self, ap: int, route: Array) -> Array:
        """The scans with that AP across its floor."""
        old_xyz = self.no_survey.ap_xyz
        new_xyz = old_xyz.copy()
        new_xyz[ap, :2] = self._size_m - old_xyz[ap, :2]
        scans = scans_along(self.radio, route)
        scans[:, ap] = scans_along(self._radio(new_xyz, self._propagation), route)[:, ap]
        return scans


def scans_along(radio: SimulatedRadio, route: Array) -> Array:
    return np.concatenate([radio.scans(x, y, 1) for x, y in route])


def tracked(method: RadioMap, scans: Array, step_s: float) -> list[Estimate]:
    tracker = method.tracker()
    fixes = [tracker.update(number * step_s, scan) for number, scan in enumerate(scans)]
    return [_heard(fix) for fix in fixes]


def _heard(fix: Estimate | None) -> Estimate:
    return fix or Estimate(np.nan, np.nan, status="no-signal")


def _errors_m(fixes: Sequence[Estimate], truth: Array) -> Array:
    return np.linalg.norm(np.array([(fix.x, fix.y) for fix in fixes]) - truth, axis=1)


def share_in_circle(fixes: Sequence[Estimate], truth: Array) -> float:
    return float(np.mean(_errors_m(fixes, truth) <= [fix.radius_m or 0 for fix in fixes]))
