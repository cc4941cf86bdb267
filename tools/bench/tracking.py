"""one tracked radio-map fix on the move, against one prediction of a peer"""

from itertools import count

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor

from qaknn.core.scan import FAST_SCAN_S, PLAIN_SCAN_S, Array
from qaknn.core.templates import room
from qaknn.methods.method import Method
from qaknn.methods.radio_map.method import RadioMap
from tools.bench.timing import ROUNDS, Results, side_by_side, surveyed

_SITES = {  # the size, the grid of RPs and the APs
    "8 by 6 m, 6 APs": ((8, 6), (6, 5), 6),
    "30 by 20 m, 16 APs": ((30, 20), (15, 10), 16),
}
_FIXES = 30  # in each round
_WALK_M_PER_S = 1.0


def run() -> Results:
    for name, (size_m, grid, aps) in _SITES.items():
        radio, survey = surveyed(room(size_m, grid, aps), 60)
        method = RadioMap(survey)
        means_dbm = np.nan_to_num(survey.means_dbm, nan=-104)
        peers = [KNeighborsRegressor(4), RandomForestRegressor(100, random_state=0)]
        for peer in peers:
            peer.fit(means_dbm, survey.xy)
        radius_m = min(size_m) / 3
        for scan_s in (FAST_SCAN_S, PLAIN_SCAN_S):
            angles = np.arange(ROUNDS * _FIXES) * scan_s * _WALK_M_PER_S / radius_m
            path = np.divide(size_m, 2) + radius_m * np.c_[np.cos(angles), np.sin(angles)]
            walk_dbm = np.concatenate([radio.scans(x, y, 1) for x, y in path])
            ours_s, knn_s, forest_s = _times_s(method, walk_dbm, scan_s, *peers)
            yield (
                f"One tracked fix in {name}, {scan_s} s a scan",
                f"{ours_s * 1000:.2f} ms, {ours_s / knn_s:.2f} of kNN's time "
                f"and {ours_s / forest_s:.2f} of a forest's",
            )


def _times_s(
    method: Method,
    walk_dbm: Array,
    scan_s: float,
    knn: KNeighborsRegressor,
    forest: RandomForestRegressor,
) -> list[float]:
    tracker = method.tracker()
    scans = zip(count(0, scan_s), walk_dbm)
    asked = np.nan_to_num(walk_dbm[:1], nan=-104)
    return side_by_side(
        _FIXES,
        lambda: tracker.update(*next(scans)),
        lambda: knn.predict(asked),
        lambda: forest.predict(asked),
    )
