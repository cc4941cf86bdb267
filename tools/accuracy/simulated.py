"""What the published data cannot show, in simulated sites: python -m tools.accuracy.simulated

These are checks of the estimator's logic, and no claim about real rooms.
"""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
from threadpoolctl import threadpool_limits

from qaknn.core import templates
from qaknn.core.assembly import Snapshot
from qaknn.core.layout import Changes
from qaknn.core.scan import FAST_SCAN_S, PLAIN_SCAN_S, Array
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
_SEEDS = range(300, 320)
_SPOTS = 40
_WINDOW = 10
_REST_SCANS = 40
_SPEED_M_PER_S = 0.9
_WALK_S = 60
_MOVE_SIZES_DB = (0, 5, 8, np.inf)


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

    def with_ap_moved(self, ap: int, route: Array) -> tuple[Array, float]:
        """The scans with that AP across its floor, and the RMS change of its trend on the route."""
        old_xyz = self.no_survey.ap_xyz
        new_xyz = old_xyz.copy()
        new_xyz[ap, :2] = self._size_m - old_xyz[ap, :2]
        scans = scans_along(self.radio, route)
        scans[:, ap] = scans_along(self._radio(new_xyz, self._propagation), route)[:, ap]
        unshadowed = self._propagation.but(exponent=None, sigma_db=0)
        old = self._radio(old_xyz, unshadowed)
        new = self._radio(new_xyz, unshadowed)
        changes_db = [new.mean_dbm(x, y)[ap] - old.mean_dbm(x, y)[ap] for x, y in route]
        return scans, float(np.sqrt(np.mean(np.square(changes_db))))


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


def _unsurveyed(site: Changes, seed: int) -> list[float]:
    """The shares in the circle from windows, at rest and on a walk, and the share flagged."""
    simulation = Simulation(site, seed)
    radio = simulation.radio
    method = RadioMap(simulation.no_survey)
    spots = simulation.spots(_SPOTS)
    stays = [radio.scans(x, y, _REST_SCANS) for x, y in spots]
    located = [_heard(method.locate(stay[:_WINDOW])) for stay in stays]
    resting = [tracked(method, stay, FAST_SCAN_S)[-1] for stay in stays]
    route = simulation.route(FAST_SCAN_S)
    walking = tracked(method, scans_along(radio, route), FAST_SCAN_S)
    flagged = float(np.mean([fix.status != "ok" for fix in located]))
    return [
        share_in_circle(located, spots),
        share_in_circle(resting, spots),
        share_in_circle(walking, route),
        flagged,
    ]


def _moved(site: Changes, seed: int, step_s: float) -> list[float]:
    """The size of the move, whether it is named rightly and wrongly, and the error's growth."""
    simulation = Simulation(site, seed)
    method = simulation.surveyed()
    ap = seed % len(method.aps)
    route = simulation.route(step_s)
    scans, size_db = simulation.with_ap_moved(ap, route)
    before = tracked(method, scans_along(simulation.radio, route), step_s)
    after = tracked(method, scans, step_s)
    found = [(finding.kind, finding.aps) for finding in after[-1].findings]
    is_right = found == [("moved", (method.aps[ap],))]
    growth = np.nanmean(_errors_m(after, route)) / np.nanmean(_errors_m(before, route)) - 1
    is_false_alarm = any(fix.findings for fix in before)
    return [size_db, is_right, bool(found) and not is_right, growth, is_false_alarm]


def main() -> None:
    print("No survey. In the circle (and in the worst room): located | at rest | walking | flagged")
    for name, site in SITES.items():
        *shares, flagged = np.array([_unsurveyed(site, seed) for seed in _SEEDS]).T
        cells = [f"{share.mean():.0%} ({share.min():.0%})" for share in shares]
        print(f"  {name}", *cells, f"{flagged.mean():.0%}", sep=" | ", flush=True)
    for step_s in (FAST_SCAN_S, PLAIN_SCAN_S):
        walks = [_moved(site, seed, step_s) for site, seed in product(SITES.values(), _SEEDS)]
        size_db, right, wrong, growth, false_alarms = np.array(walks).T
        print(f"One AP moved, {step_s} s a scan:")
        for least_db, most_db in pairwise(_MOVE_SIZES_DB):
            these = (least_db <= size_db) & (size_db < most_db)
            print(
                f"  {least_db} to {most_db} dB: {right[these].sum():.0f} of {these.sum()} right, "
                f"{wrong[these].sum():.0f} wrong. Where it is not named rightly, the error "
                f"grows by {growth[these & (right == 0)].mean():.0%}."
            )
        print(f"  With no change: {false_alarms.sum():.0f} of {len(walks)} walks name one.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
