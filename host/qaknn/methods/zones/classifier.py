"""A kernel density for each zone, over the fingerprints that were captured in it."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array
from qaknn.core.survey import ZoneCapture
from qaknn.methods.method import FAILED_SCANS
from qaknn.methods.zones import settings
from qaknn.methods.zones.calibration import (
    Calibration,
    calibrate,
    class_probabilities,
    log_density_pair,
)
from qaknn.methods.zones.fingerprints import Fingerprints, hears


class ZoneClassifier:
    """Making one fits it. A window has a row for each scan and a column for each AP.

    In a site that gives positions too, `mapped` are the captures at known places, and `has_blanks`
    says that positions are also given where nothing was captured. Both compete with the zones.
    """

    def __init__(
        self,
        captures: Sequence[ZoneCapture],
        mapped: Sequence[ZoneCapture] = (),
        has_blanks: bool = False,
    ) -> None:
        captures = [capture for capture in captures if hears(capture.rssi_dbm)]
        mapped = [capture for capture in mapped if hears(capture.rssi_dbm)]
        if not captures:
            raise MethodError("No capture in a zone hears an AP. Check the APs, and capture again.")
        self.zones = tuple(dict.fromkeys(capture.zone for capture in captures))
        parts = list(dict.fromkeys(capture.zone for capture in mapped))
        classes = [self.zones.index(capture.zone) for capture in captures]
        classes += [len(self.zones) + parts.index(capture.zone) for capture in mapped]
        self._captures = [*captures, *mapped]
        self._classes = classes
        self._has_blanks = has_blanks
        self._models: dict[int, tuple[Fingerprints, Calibration]] = {}

    def probabilities(self, window: Array, listened: Array | None = None) -> Array | None:
        """Of each zone, and last of being elsewhere. None if the window hears no known AP."""
        fingerprints, calibration = self._model(len(window))
        distances = fingerprints.distances(window, listened)
        if distances is None:
            return None
        pair = log_density_pair(fingerprints, distances)
        if self._has_blanks:
            pair = np.column_stack([pair, np.full(2, calibration.familiar_log_density)])
        shares = class_probabilities(pair, calibration.sharpness, calibration.parts)
        count = len(self.zones)
        probabilities = np.append(shares[:count], shares[count:].sum())
        if distances.min() > calibration.reach:
            probabilities *= 1 - settings.BEYOND_REACH
            probabilities[-1] += settings.BEYOND_REACH
        return probabilities

    def _model(self, scans: int) -> tuple[Fingerprints, Calibration]:
        """A short window misses APs, so it is compared with fingerprints that are as short."""
        size = max(size for size in settings.FINGERPRINT_SIZES if size <= max(scans, 1))
        if size not in self._models:
            fingerprints = Fingerprints(self._captures, self._classes, size)
            calibration = calibrate(fingerprints, self._captures, len(self.zones), self._has_blanks)
            self._models[size] = fingerprints, calibration
        return self._models[size]


class ClassifierTracker:
    """Consecutive scans are not independent, so their evidence is averaged, and not added."""

    def __init__(self, classifier: ZoneClassifier) -> None:
        self._classifier = classifier
        self._recent: deque[tuple[float, Array, Array]] = deque(
            maxlen=max(settings.FINGERPRINT_SIZES)
        )
        self._log_sum = np.zeros(len(classifier.zones) + 1)
        self._weight = 0.0
        self._failed_scans = 0

    def update(self, time: float, rssi_dbm: Array, listened: Array | None = None) -> Array | None:
        """What `ZoneClassifier.probabilities` gives, from this scan and earlier ones."""
        step_s = time - self._recent[-1][0] if self._recent else math.inf
        if not step_s >= 0:  # the clock was set back, or there is none
            self._recent.clear()
            step_s = math.inf
        if listened is None:
            listened = np.ones(len(rssi_dbm), bool)
        self._recent.append((time, rssi_dbm, listened))
        while time - self._recent[0][0] >= settings.LONGEST_FINGERPRINT_S:
            self._recent.popleft()
        _, window, asked = map(np.array, zip(*self._recent, strict=True))
        probabilities = self._classifier.probabilities(window, None if asked.all() else asked)

        # L <- k L + log P and W <- k W + 1, where k = exp(-dt / memory)
        kept = math.exp(-step_s / settings.MEMORY_S)
        self._log_sum *= kept
        self._weight *= kept
        if probabilities is None:
            self._failed_scans += 1
        else:
            self._failed_scans = 0
            self._log_sum += _log(probabilities)
            self._weight += 1
        if self._failed_scans >= FAILED_SCANS or not self._weight:
            return None
        return _normalised(self._log_sum / self._weight)


def smoothed(
    classifier: ZoneClassifier, times: Array, rssi_dbm: Array, listened: Array | None = None
) -> list[Array | None]:
    """The geometric mean of a forward and a backward pass, whose lags cancel."""
    if listened is None:
        listened = np.ones(rssi_dbm.shape, bool)
    scans = list(zip(times.tolist(), rssi_dbm, listened, strict=True))
    ahead = ClassifierTracker(classifier)
    back = ClassifierTracker(classifier)
    forward = [ahead.update(*scan) for scan in scans]
    backward = [back.update(-time, levels, asked) for time, levels, asked in reversed(scans)]
    results = []
    for pair in zip(forward, reversed(backward), strict=True):
        logs = [_log(probabilities) for probabilities in pair if probabilities is not None]
        results.append(_normalised(np.mean(logs, axis=0)) if logs else None)
    return results


def _log(probabilities: Array) -> Array:
    return np.log(np.maximum(probabilities, settings.LEAST_PROBABILITY / len(probabilities)))


def _normalised(logs: Array) -> Array:
    probabilities = np.exp(logs)
    return probabilities / probabilities.sum()
