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
    """`classes` has a number for each capture, from 0 with none left out.

    The first `zones` classes were captured by name, and the others are parts of a map.
    """

    def __init__(
        self, captures: Sequence[ZoneCapture], classes: Sequence[int], zones: int, most_scans: int
    ) -> None:
        scans_in_class: Counter[int] = Counter()
        for capture, number in zip(captures, classes, strict=True):
            scans_in_class[number] += len(capture.rssi_dbm)
        sizes = [scans_in_class[number] // settings.FEWEST_FINGERPRINTS for number in classes]
        cuts = list(map(_cut, captures, np.clip(sizes, 1, most_scans).tolist()))
        counts = np.array([len(cut) for cut in cuts])
        self.windows = [window for cut in cuts for window in cut]
        capture_of = np.repeat(np.arange(len(captures)), counts)
        self.classes = np.array(classes)[capture_of]
        self.counts = np.bincount(self.classes)
        self._has_siblings = (self.classes < zones) & (self.counts[self.classes] > 1)
        # A long capture says more than a short one, but not so much as to drown a correction.
        self._weights = np.eye(max(classes) + 1)[self.classes] / np.sqrt(counts[capture_of, None])

        # The last axis runs over the fingerprints, as a window picks out the few APs it heard.
        self._values = np.stack([fingerprint(window) for window in self.windows], axis=-1)
        self._listened = np.stack([captures[int(at)].listened for at in capture_of], axis=-1)
        # What each AP adds to a fingerprint's sum, to its squared norm, and to its count of APs
        values = self._values
        self._terms = np.array([values.sum(axis=0), (values**2).sum(axis=0), values[0] > 0])
        self._totals = self._terms.sum(axis=1)
        self.known = values[0].any(axis=1)
        shares = np.array([np.isfinite(window).mean(axis=0) for window in self.windows])
        self.heard_share = shares.T @ self._weights / self._weights.sum(axis=0)  # by AP and class

    def distances(
        self, window: Array, listened: Array | None = None, each_without: Array | None = None
    ) -> Array:
        """From 0 to 1 for each fingerprint.

        `each_without` are silent APs. There is then a row for each, in which it is left out.
        """
        whole = fingerprint(window, listened)
        aps = np.flatnonzero((whole[0] > 0) & self.known)
        totals = self._totals
        if listened is not None:
            totals = totals - self._terms[:, ~listened.any(axis=0)].sum(axis=1)
        if not len(aps):  # silence is like only silence
            return np.asarray(totals[2] > 0, float)
        theirs = self._values[:, aps]
        is_excused = covers_most((theirs[0] > 0).sum(axis=0), totals[2])
        ours = whole[:, aps, None] * (self._listened[aps] | ~is_excused)
        if each_without is not None:
            totals = totals[:, None] - self._terms[:, each_without]
        sums, squares, _ = np.maximum(totals, 0)
        # Sørensen's distance sees how loud a window is
        shared = np.minimum(ours, theirs).sum(axis=(0, 1))
        sorensen = sorensen_distance(shared, ours.sum(axis=(0, 1)) + sums)
        # Chord: sqrt(1 - cos(a, b)), which a body or a weaker receiver hardly changes
        norms = np.sqrt((ours**2).sum(axis=(0, 1)) * squares)
        cosine = (ours * theirs).sum(axis=(0, 1)) / np.maximum(norms, np.finfo(float).tiny)
        return (sorensen + np.sqrt(np.maximum(1 - cosine, 0))) / 2

    def log_densities(self, distances: Array) -> Array:
        """For each class, along the last axis. A fingerprint that is infinitely far is hidden."""
        # No sure answer rests on one fingerprint alone, unless it is all that its zone has.
        if np.isfinite(distances).sum(axis=-1).min() > 1:
            nearest, runner_up = np.split(np.partition(distances, 1)[..., :2], 2, axis=-1)
            fluke = settings.FLUKE * self._has_siblings
            distances = np.maximum(distances, nearest + fluke * (runner_up - nearest))
        # f = sum(w K(d)) / sum(w)
        totals = np.exp(log_kernel(distances)) @ self._weights
        return np.log(totals / (np.isfinite(distances) @ self._weights))

    def held_out(self) -> list[float]:
        """The highest of the `log_densities` at each of some fingerprints of the zones.

        Scans that follow each other are alike, so the half of the zone round each is hidden.
        """
        probes = np.flatnonzero(self._has_siblings)
        densities = []
        for probe in probes[:: len(probes) // settings.MOST_FINGERPRINTS + 1]:
            early, late = np.array_split(np.flatnonzero(self.classes == self.classes[probe]), 2)
            distances = self.distances(self.windows[probe])
            distances[early if probe in early else late] = np.inf
            densities.append(self.log_densities(distances).max())
        return densities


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
        size = min(size, math.ceil(settings.MEMORY_S / np.median(steps_s)))
    count = math.ceil(len(capture.rssi_dbm) / size)
    windows = [part for part in np.array_split(capture.rssi_dbm, count) if hears(part)]
    thinned = windows[:: math.ceil(len(windows) / settings.MOST_FINGERPRINTS)]
    return [window.astype(float) for window in thinned]
