"""A kernel density for each zone, over the fingerprints that were captured in it."""

import math
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qaknn.core.errors import MethodError
from qaknn.core.scan import Array, unheard
from qaknn.core.survey import ZoneCapture
from qaknn.methods.health import SURELY_IN_RANGE
from qaknn.methods.method import FAILED_SCANS, asked_only
from qaknn.methods.probability import softmax
from qaknn.methods.zones import settings
from qaknn.methods.zones.fingerprints import Fingerprints, hears, log_kernel

if TYPE_CHECKING:
    from qaknn.methods.zones.receivers import ReceiverClassifier

# Silence may mean the room of a failed radio, but after this long it means that the WSTA has left.
_LONGEST_SILENCE_S = 60.0


class _Model(NamedTuple):
    fingerprints: Fingerprints
    usual: float  # the log density of a window from a captured zone
    least_usual: float  # which nearly all such windows reach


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
        self._models: dict[int, _Model] = {}

    def log_likelihoods(self, window: Array, listened: Array | None = None) -> Array:
        """Of each zone, and last of somewhere else, where a site's positions decide."""
        fingerprints, usual, least_usual = self._model(len(window))
        densities = fingerprints.log_densities(fingerprints.distances(window, listened))
        # A zone's n fingerprints miss the part u = a / (n + a), which is only roughly like them.
        unseen = settings.UNSEEN_FINGERPRINTS / (fingerprints.counts + settings.UNSEEN_FINGERPRINTS)
        if self._has_blanks:
            densities = np.append(densities, least_usual)
            unseen = np.append(unseen, 0.0)
        # Q = (1 - u) f^b / sum(f^b) + u f^g / sum(f^g)
        sharp = softmax(settings.SHARPNESS * densities, axis=-1)
        rough = softmax(settings.ROUGH_SHARPNESS * densities, axis=-1)
        logs = np.log((1 - unseen) * sharp + unseen * rough)
        # L(zone) = Q (max(f) / usual)^g, where L(somewhere else) = 1
        logs += settings.ROUGH_SHARPNESS * (densities.max() - usual)
        count = len(self.zones)
        # The places of a map stand for somewhere else too, each with the prior of a zone.
        mapped = logs[count:] - math.log(settings.SOMEWHERE_ELSE)
        return np.append(logs[:count], np.logaddexp.reduce([0.0, *mapped]))

    def probabilities(self, window: Array, listened: Array | None = None) -> Array | None:
        """Of the same hypotheses. None if the window hears no known AP."""
        return self.posterior(window, listened) if self.knows(window) else None

    def posterior(self, window: Array, listened: Array | None) -> Array:
        """Even of a window that hears nothing."""
        logs = self.log_likelihoods(window, listened)
        logs[-1] += math.log(settings.SOMEWHERE_ELSE)
        return softmax(logs, axis=-1)

    def tracker(self) -> "ClassifierTracker":
        return ClassifierTracker(self)

    def knows(self, window: Array) -> bool:
        return hears(window[:, self._model(len(window)).fingerprints.known])

    def expected_shares(self, window: Array, listened: Array) -> Array:
        """How often each silent AP should be heard, in the zones that the other APs point to."""
        fingerprints = self._model(len(window)).fingerprints
        heard = fingerprints.heard_share
        is_missed = unheard(window) & listened.any(axis=0)
        aps = np.flatnonzero(is_missed & (heard.max(axis=1) >= SURELY_IN_RANGE))
        window = asked_only(window, listened)
        expected = np.zeros(len(heard))
        if len(aps) and self.knows(window):
            densities = fingerprints.log_densities(fingerprints.distances(window, listened, aps))
            shares = softmax(settings.SHARPNESS * densities, axis=-1)
            expected[aps] = (shares * heard[aps]).sum(axis=1)
        return expected

    def _model(self, scans: int) -> _Model:
        """A short window misses APs, so it is compared with fingerprints that are as short."""
        size = max(size for size in settings.FINGERPRINT_SIZES if size <= max(scans, 1))
        if size not in self._models:
            fingerprints = Fingerprints(self._captures, self._classes, len(self.zones), size)
            # No higher than these, as a WSTA that lay still hides how far its zone extends.
            close, near = log_kernel(settings.NOISE * np.array([1, 2]))
            held_out = fingerprints.held_out() or [near]
            usual = min(np.median(held_out), close)
            least_usual = min(np.quantile(held_out, settings.SOMEWHERE_ELSE), near)
            self._models[size] = _Model(fingerprints, usual, least_usual)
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
        self._heard_at = -math.inf

    def update(
        self, time: float, rssi_dbm: Array, listened: Array | None = None, has_failed: bool = False
    ) -> Array | None:
        """What `ZoneClassifier.probabilities` gives, from this scan and earlier ones.

        `has_failed` says that a radio is left out because it has failed.
        """
        step_s = time - self._recent[-1][0] if self._recent else math.inf
        if not step_s >= 0:  # the clock was set back, or there is none
            self._recent.clear()
            step_s = math.inf
        if listened is None:
            listened = np.ones(len(rssi_dbm), bool)
        self._recent.append((time, rssi_dbm, listened))
        while time - self._recent[0][0] >= settings.MEMORY_S:
            self._recent.popleft()
        _, window, asked = map(np.array, zip(*self._recent, strict=True))
        probabilities = self._classifier.probabilities(window, None if asked.all() else asked)
        if probabilities is not None:
            self._heard_at = time
        elif has_failed and 0 <= time - self._heard_at < _LONGEST_SILENCE_S:
            probabilities = self._classifier.posterior(window, asked)

        # L <- k L + log P and W <- k W + 1, where k = exp(-dt / memory)
        kept = math.exp(-step_s / settings.MEMORY_S)
        self._log_sum *= kept
        self._weight *= kept
        if probabilities is None:
            self._failed_scans += 1
        else:
            self._failed_scans = 0
            self._log_sum += np.log(probabilities)
            self._weight += 1
        if self._failed_scans >= FAILED_SCANS or not self._weight:
            return None
        return softmax(self._log_sum / self._weight, axis=-1)


def smoothed(
    classifier: "ZoneClassifier | ReceiverClassifier",
    times: Array,
    rssi_dbm: Array,
    listened: Array,
    failed: Array,
) -> list[Array | None]:
    """The geometric mean of a forward and a backward pass, whose lags cancel."""
    scans = list(zip(times.tolist(), rssi_dbm, listened, map(any, failed.tolist()), strict=True))
    ahead = classifier.tracker()
    back = classifier.tracker()
    forward = [ahead.update(*scan) for scan in scans]
    backward = [back.update(-time, *rest) for time, *rest in reversed(scans)]
    results = []
    for pair in zip(forward, reversed(backward), strict=True):
        logs = [np.log(probabilities) for probabilities in pair if probabilities is not None]
        results.append(softmax(np.mean(logs, axis=0), axis=-1) if logs else None)
    return results
