"""Fingerprints of short stretches of the captures, and how far a window is from each."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import ZoneCapture
from qaknn.methods.features import sorensen_distance
from qaknn.methods.method import covers_most
from qaknn.methods.zones import settings


def fingerprint(window: Array, listened: Array | None = None) -> Array:
    """Two rows: each AP's strength when it is heard, and its mean over the scans that asked."""
    scans = len(window) if listened is None else np.maximum(listened.sum(axis=0), 1)
    return np.array([_strength(mean_heard(window)), _strength(window).sum(axis=0) / scans])


def _strength(rssi_dbm: Array) -> Array:
    # s = (r - silence)^power, and 0 where the AP was not heard
    return np.fmax(rssi_dbm - settings.SILENCE_DBM, 0.0) ** settings.POWER


class Fingerprints:
    """`classes` has a number for each capture, from 0 with none left out."""

    def __init__(
        self, captures: Sequence[ZoneCapture], classes: Sequence[int], most_scans: int
    ) -> None:
        scans_in_class: Counter[int] = Counter()
        for capture, number in zip(captures, classes, strict=True):
            scans_in_class[number] += len(capture.rssi_dbm)
        sizes = [
            scans_in_class[number] // settings.FEWEST_FINGERPRINTS_IN_A_ZONE for number in classes
        ]
        cuts = list(map(_cut, captures, np.clip(sizes, 1, most_scans).tolist()))
        counts = np.array([len(cut) for cut in cuts])
        self.windows = [window for cut in cuts for window in cut]
        self.capture = np.repeat(np.arange(len(captures)), counts)
        self.classes = np.array(classes)[self.capture]
        # A long capture says more than a short one, but not so much as to drown a correction.
        self._weights = 1 / np.sqrt(counts[self.capture])

        # The last axis runs over the fingerprints, as a window picks out the few APs it heard.
        self._values = np.stack([fingerprint(window) for window in self.windows], axis=-1)
        self._listened = np.stack([captures[int(at)].listened for at in self.capture], axis=-1)
        self._totals = _totals(self._values)
        self.known = self._values[0].any(axis=1)

    def distances(self, window: Array, listened: Array | None = None) -> Array | None:
        """From 0 to 1 for each fingerprint, or None if the window hears no AP that any did."""
        whole = fingerprint(window, listened)
        aps = np.flatnonzero((whole[0] > 0) & self.known)
        if not len(aps):
            return None
        sums, norms, aps_heard = self._totals
        if listened is not None:
            sums, norms, aps_heard = _totals(self._values[:, listened.any(axis=0)])
        theirs = self._values[:, aps]
        is_excused = covers_most((theirs[0] > 0).sum(axis=0), aps_heard)
        ours = whole[:, aps, None] * (self._listened[aps] | ~is_excused)
        # Sørensen's distance sees how loud a window is
        shared = np.minimum(ours, theirs).sum(axis=(0, 1))
        sorensen = sorensen_distance(shared, ours.sum(axis=(0, 1)) + sums)
        # Chord: sqrt(1 - cos(a, b)), which a body or a weaker receiver hardly changes
        norms = np.sqrt((ours**2).sum(axis=(0, 1))) * norms
        cosine = (ours * theirs).sum(axis=(0, 1)) / np.maximum(norms, np.finfo(float).tiny)
        return (sorensen + np.sqrt(np.maximum(1 - cosine, 0))) / 2

    def log_densities(self, distances: Array, kept: Array | bool = True) -> Array:
        """For each class, from the fingerprints that are `kept`."""
        # f = sum(w K(d)) / sum(w)
        weights = self._weights * kept
        totals = np.bincount(self.classes, weights * np.exp(log_kernel(distances)))
        return np.log(totals / np.bincount(self.classes, weights))


def _totals(values: Array) -> tuple[Array, Array, Array]:
    """Each fingerprint's sum, its norm, and the number of APs that it heard."""
    norms = np.sqrt((values**2).sum(axis=(0, 1)))
    return values.sum(axis=(0, 1)), norms, (values[0] > 0).sum(axis=0)


def log_kernel(distance: Array | float) -> Array:
    # K(d) = (d + noise)^-tail
    return -settings.TAIL * np.log(np.asarray(distance) + settings.NOISE)


def hears(rssi_dbm: Array) -> bool:
    return bool((rssi_dbm > settings.SILENCE_DBM).any())


def _cut(capture: ZoneCapture, size: int) -> list[Array]:
    """Stretches of about equal length, each of which hears something."""
    steps_s = np.diff(capture.times)
    steps_s = steps_s[steps_s > 0]
    if len(steps_s):
        size = min(size, math.ceil(settings.LONGEST_FINGERPRINT_S / np.median(steps_s)))
    count = math.ceil(len(capture.rssi_dbm) / size)
    windows = [part for part in np.array_split(capture.rssi_dbm, count) if hears(part)]
    thinned = windows[:: math.ceil(len(windows) / settings.MOST_FINGERPRINTS_IN_A_CAPTURE)]
    return [window.astype(float) for window in thinned]
