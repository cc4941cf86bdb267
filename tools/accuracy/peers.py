"""What people build with scikit-learn, on the same trials."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor

from qaknn.core.scan import Array, mean_heard
from tools.accuracy.cases import WINDOW, Mode, Trial
from tools.accuracy.kalman import tuned_tracks
from tools.accuracy.recordings import recording

_SILENCE_DBM = -104.0  # scikit-learn takes no missing readings
_SCANS_BESIDE = 4  # no peer tracks, so on a walk it is given the scans around each one


def means(rssi_dbm: Array) -> Array:
    return np.nan_to_num(mean_heard(rssi_dbm), nan=_SILENCE_DBM)


def _quartiles(rssi_dbm: Array) -> Array:
    whole_dbm = np.where(np.isnan(rssi_dbm), means(rssi_dbm), rssi_dbm)
    return np.percentile(whole_dbm, (25, 50, 75), axis=0).flatten()


def powed(rssi_dbm: Array) -> Array:
    # p = (1 - RSSI / silence)^e, kept above 0 so that Sørensen's distance is always defined
    return np.fmax(1 - means(rssi_dbm) / _SILENCE_DBM, 1e-5) ** np.e


class _Peer(NamedTuple):
    model: Callable[[], Any]
    features: Callable[[Array], Array]
    scans_per_instance: int | None  # None for a whole stay


_PEERS = {
    "kNN": _Peer(lambda: KNeighborsRegressor(4), means, None),
    "weighted kNN": _Peer(lambda: KNeighborsRegressor(5, weights="distance"), means, None),
    "quartile kNN": _Peer(lambda: KNeighborsRegressor(11), _quartiles, WINDOW),
    "Sørensen kNN": _Peer(lambda: KNeighborsRegressor(13, metric="braycurtis"), powed, 1),
    "forest": _Peer(lambda: RandomForestRegressor(max_features="sqrt", random_state=0), means, 1),
}


def best_peer(trials: list[Trial], mode: Mode) -> tuple[str, float]:
    """Its name and mean error. It is chosen on the answers, which flatters the peers."""
    errors_m = defaultdict(list)
    for trial in trials:
        for form, windows, true_xy in _questions(trial, mode):
            for name, peer in _PEERS.items():
                model = _fitted(name, trial.survey, trial.left_out)
                xy = model.predict(np.array([peer.features(window) for window in windows]))
                errors_m[name + form].append(np.hypot(*(xy - true_xy).T).mean())
                if trial.with_odometry and len(windows[-1]) == 1:
                    tracks = tuned_tracks(trial.asked, xy, smooth=mode == "smooth")
                    least_m = min(np.hypot(*(track - true_xy).T).mean() for track in tracks)
                    errors_m[f"{name} in a Kalman filter"].append(least_m)
    best = min(errors_m, key=lambda name: fmean(errors_m[name]))
    return best, fmean(errors_m[best])


def _questions(trial: Trial, mode: Mode) -> Iterator[tuple[str, list[Array], Array]]:
    aps = recording(min(trial.survey.glob("*.csv"), default=trial.survey)).scans.aps
    levels_dbm = [asked.scans.columns(aps) for asked in trial.asked]
    if mode == "locate":
        yield "", levels_dbm, np.array([asked.xy[0] for asked in trial.asked])
        return
    true_xy = np.concatenate([asked.xy for asked in trial.asked])
    reaches = {"": (_SCANS_BESIDE, _SCANS_BESIDE * (mode == "smooth")), ", one scan": (0, 0)}
    for form, (before, after) in reaches.items():
        windows = [
            walk[max(row - before, 0) : row + after + 1]
            for walk in levels_dbm
            for row in range(len(walk))
        ]
        yield form, windows, true_xy


@lru_cache(len(_PEERS))
def _fitted(name: str, survey: Path, left_out: frozenset[str]) -> Any:
    peer = _PEERS[name]
    stays = []
    for path in sorted(survey.glob("*.csv")) or [survey]:
        scans = recording(path)
        stays += scans.stays() if scans.points[0] else scans.pieces(_SCANS_BESIDE + 1)
    instances = [
        piece
        for stay in stays
        if stay.points[0] not in left_out
        for piece in stay.pieces(peer.scans_per_instance or len(stay))
    ]
    features = np.array([peer.features(piece.scans.rssi_dbm) for piece in instances])
    return peer.model().fit(features, np.array([piece.xy.mean(axis=0) for piece in instances]))
