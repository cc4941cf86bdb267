"""the same work written with scikit-learn, in the paper's room with 220 scans at each RP"""

from dataclasses import replace

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.core.templates import room
from qaknn.evaluation.sweep import PAPER_KS, PAPER_METHODS, sweep
from qaknn.evaluation.trials import Trial, at_rps
from qaknn.methods.knn import QuartileMajority
from qaknn.methods.radio_map.method import RadioMap
from tools.bench.timing import Results, side_by_side, surveyed


def run() -> Results:
    radio, survey = surveyed(room(), 220)
    # scikit-learn takes no missing readings.
    pairs = zip(survey.stays, survey.means_dbm.round(), strict=True)
    survey = survey.with_stays(
        [replace(s, rssi_dbm=np.where(np.isnan(s.rssi_dbm), m, s.rssi_dbm)) for s, m in pairs]
    )
    (trial,) = at_rps(survey)
    ours, theirs = side_by_side(
        1,
        lambda: [sweep(m, [replace(trial, known=replace(trial.known))]) for m in PAPER_METHODS],
        lambda: _sweep(trial),
    )
    yield "The paper's sweep of four methods, against scikit-learn", _beside(ours, theirs)

    windows, labels = _instances(survey)
    window = trial.windows[0]
    knn = QuartileMajority(survey)
    peer = KNeighborsClassifier(1).fit(_quartiles(windows), labels)
    times = side_by_side(
        200, lambda: knn.locate(window), lambda: peer.predict(_quartiles(window[None]))
    )
    yield "One fix by QA-kNN I, against scikit-learn", _beside(*times)

    radio_map = RadioMap(survey)
    forest = RandomForestRegressor(100, random_state=0)
    forest.fit(windows.mean(axis=1), survey.xy[labels])
    between = radio.scans(1.0, 2.0, 10)
    times = side_by_side(
        50, lambda: radio_map.locate(between), lambda: forest.predict(window.mean(axis=0)[None])
    )
    yield "One fix by `radio-map`, against a forest of 100 trees", _beside(*times)


def _beside(ours_s: float, theirs_s: float) -> str:
    return f"{ours_s * 1000:.2g} ms, {theirs_s / ours_s:.0f} times faster"


def _instances(survey: Survey) -> tuple[Array, Array]:
    windows = np.concatenate([stay.rssi_dbm for stay in survey.stays]).reshape(-1, 10, 8)
    return windows, np.repeat(np.arange(16), len(windows) // 16)


def _quartiles(windows: Array) -> Array:
    return (
        np.quantile(windows, [0.25, 0.5, 0.75], axis=1).transpose(1, 2, 0).reshape(len(windows), -1)
    )


def _sweep(trial: Trial) -> list[float]:
    """Features are worked out once for each number of APs, as a careful user would."""
    known, labels = _instances(trial.known)
    xy = trial.known.xy
    truth = trial.true_xy
    errors = []
    for aps in range(2, 9):
        both = known[..., :aps], trial.windows[..., :aps]
        quartiles = [_quartiles(windows) for windows in both]
        means = [windows.mean(axis=1) for windows in both]
        zero = means[0].min() - 1
        powed = [(np.maximum(mean - zero, 0) / -zero) ** np.e for mean in means]
        jobs = [
            (quartiles, True, "euclidean"),
            (quartiles, False, "euclidean"),
            (powed, True, "braycurtis"),
        ]
        if aps >= 3:
            pca = PCA(3).fit(means[0])
            jobs.append(([pca.transform(mean) for mean in means], False, "euclidean"))
        for (train, test), majority, metric in jobs:
            for k in PAPER_KS:
                if majority:
                    found = xy[
                        KNeighborsClassifier(k, metric=metric).fit(train, labels).predict(test)
                    ]
                else:
                    found = KNeighborsRegressor(k).fit(train, xy[labels]).predict(test)
                errors.append(float(np.hypot(*(found - truth).T).mean()))
    return errors
