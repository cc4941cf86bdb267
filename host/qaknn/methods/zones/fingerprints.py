"""Fingerprints of short stretches of the captures, and how far a window is from each."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from qaknn.core.scan import Array, mean_heard
from qaknn.core.survey import ZoneCapture
from qaknn.methods.method import covers_most
from qaknn.methods.zones import settings


def fingerprint(window: Array) -> Array:
    """Two rows: how loud each AP is when it is heard, and how loud it is over all the scans."""
    return np.array([_strength(mean_heard(window)), _strength(window).mean(axis=0)])


def _strength(rssi_dbm: Array) -> Array:
    # s = (r - silence)^power, and 0 where the AP was not heard
    return np.fmax(rssi_dbm - settings.SILENCE_DBM, 0.0) ** settings.POWER


class Prints:
    """`classes` has a number for each visit, from 0 with none left out."""

    def __init__(
        self, zone_captures: Sequence[ZoneCapture], classes: Sequence[int], most_scans: int
    ) -> None:
        scans_in_class: Counter[int] = Counter()
        for zone_capture, number in zip(zone_captures, classes, strict=True):
            scans_in_class[number] += len(zone_capture.rssi_dbm)
        sizes = [scans_in_class[number] // settings.FEWEST_PRINTS_IN_A_ZONE for number in classes]
        cuts = list(map(_cut, zone_captures, np.clip(sizes, 1, most_scans).tolist()))
        counts = np.array([len(cut) for cut in cuts])
        self.windows = [window for cut in cuts for window in cut]
        self.zone_capture = np.repeat(np.arange(len(zone_captures)), counts)
        self.classes = np.array(classes)[self.zone_capture]
        # A long visit says more than a short one, but not so much as to drown a correction.
        self._weights = 1 / np.sqrt(counts[self.zone_capture])

        # The last axis runs over the prints, as a window picks out the few APs that it heard.
        self._values = np.stack([fingerprint(window) for window in self.windows], axis=-1)
        self._listened = np.stack(
            [zone_captures[int(at)].listened for at in self.zone_capture], axis=-1
        )
        self._sums = self._values.sum(axis=(0, 1))
        self._norms = np.sqrt((self._values**2).sum(axis=(0, 1)))
        self._aps_heard = (self._values[0] > 0).sum(axis=0)
        self.known = self._values[0].any(axis=1)

    def distances(self, window: Array) -> Array | None:
        """From 0 to 1 for each print, or None if the window hears no AP that a print did."""
        whole = fingerprint(window)
        aps = np.flatnonzero((whole[0] > 0) & self.known)
        if not len(aps):
            return None
        theirs = self._values[:, aps]
        is_excused = covers_most((theirs[0] > 0).sum(axis=0), self._aps_heard)
        ours = whole[:, aps, None] * (self._listened[aps] | ~is_excused)
        # Sørensen: 1 - 2 sum(min(a, b)) / (sum(a) + sum(b)), which sees how loud a window is
        shared = np.minimum(ours, theirs).sum(axis=(0, 1))
        sorensen = 1 - 2 * shared / (ours.sum(axis=(0, 1)) + self._sums)
        # Chord: sqrt(1 - cos(a, b)), which a body or a weaker receiver hardly changes
        norms = np.sqrt((ours**2).sum(axis=(0, 1))) * self._norms
        cosine = (ours * theirs).sum(axis=(0, 1)) / norms
        return (sorensen + np.sqrt(np.maximum(1 - cosine, 0))) / 2

    def log_densities(self, distances: Array, kept: Array | bool = True) -> Array:
        """For each class, from the prints that are `kept`."""
        # f = sum(w K(d)) / sum(w)
        weights = self._weights * kept
        totals = np.bincount(self.classes, weights * np.exp(log_kernel(distances)))
        return np.log(totals / np.bincount(self.classes, weights))


def log_kernel(distance: Array | float) -> Array:
    # K(d) = (d + noise)^-tail
    return -settings.TAIL * np.log(np.asarray(distance) + settings.NOISE)


def hears(rssi_dbm: Array) -> bool:
    return bool((rssi_dbm > settings.SILENCE_DBM).any())


def _cut(zone_capture: ZoneCapture, size: int) -> list[Array]:
    """Stretches of about equal length, each of which hears something."""
    steps_s = np.diff(zone_capture.times)
    steps_s = steps_s[steps_s > 0]
    if len(steps_s):
        size = min(size, math.ceil(settings.LONGEST_PRINT_S / np.median(steps_s)))
    count = math.ceil(len(zone_capture.rssi_dbm) / size)
    windows = [part for part in np.array_split(zone_capture.rssi_dbm, count) if hears(part)]
    thinned = windows[:: math.ceil(len(windows) / settings.MOST_PRINTS_IN_A_VISIT)]
    return [window.astype(float) for window in thinned]
