"""Simulated rooms and walks for radio-map's tests."""

import numpy as np

from qaknn.core import templates
from qaknn.core.survey import Place, Stay, Survey
from qaknn.methods.radio_map.method import RadioMap
from qaknn.simulation.radio import Propagation, SimulatedRadio


def room(size=(10, 8), grid=(6, 5), exponent=3.0, moved_after_survey=None, seed=0):
    """The radio, its survey, and the method fitted to that."""
    layout = templates.planned(templates.room(size, grid, 8))
    ap_xyz = np.array([(ap.x, ap.y, ap.z) for ap in layout.aps.values()])

    def radio_with(xyz):
        rng = np.random.default_rng(seed)
        return SimulatedRadio(xyz, 0.87, Propagation.realistic(8, rng).but(exponent, 3.5), rng)

    radio = radio_with(ap_xyz)
    stays = [
        Stay(Place(name, rp.x, rp.y), radio.scans(rp.x, rp.y, 30), np.ones(8, bool))
        for name, rp in layout.rps.items()
    ]
    survey = Survey(tuple(layout.aps), ap_xyz, stays, wsta_height_m=0.87)
    if moved_after_survey:
        ap, xy = moved_after_survey
        moved_xyz = ap_xyz.copy()
        moved_xyz[ap, :2] = xy
        radio = radio_with(moved_xyz)
    return radio, survey, RadioMap(survey)


def spots(count):
    return np.random.default_rng(1).uniform((0.5, 0.5), (9.5, 7.5), (count, 2))


def walk(radio, seconds, step_s, speed_m_per_s=0.6):
    """The times, the positions and the scans of a walk between random corners."""
    corners = spots(40)
    along_m = np.cumsum([0, *np.linalg.norm(np.diff(corners, axis=0), axis=1)])
    times = np.arange(0, seconds, step_s)
    route = np.column_stack([np.interp(speed_m_per_s * times, along_m, axis) for axis in corners.T])
    return times, route, np.concatenate([radio.scans(x, y, 1) for x, y in route])


def tracked(method, times, scans):
    tracker = method.tracker()
    return [tracker.update(time, scan) for time, scan in zip(times, scans, strict=True)]


def error_m(estimate, x, y):
    return np.hypot(estimate.x - x, estimate.y - y)


def errors_m(estimates, route):
    return np.array([error_m(e, *at) for e, at in zip(estimates, route, strict=True)])
