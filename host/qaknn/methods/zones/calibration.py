"""From densities to probabilities, calibrated on stretches that the classifier is not shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import ZoneCapture
from qaknn.methods.zones import settings
from qaknn.methods.zones.fingerprints import Fingerprints, log_kernel

_CANDIDATES = np.geomspace(*settings.SHARPNESS_RANGE, 41)


@dataclass(frozen=True)
class Calibration:
    sharpness: float  # the inverse of the temperature
    reach: (
        float  # a window that is further than this from every fingerprint is in none of the zones
    )
    familiar_log_density: float  # which a zone gives to nearly all of its own windows
    parts: Array  # see `_unseen_parts`


def calibrate(
    fingerprints: Fingerprints, captures: Sequence[ZoneCapture], zones: int, has_blanks: bool
) -> Calibration:
    """The first `zones` classes are the ones that are tried. Blanks are one more, the last."""
    days = np.unique([capture.day or "" for capture in captures], return_inverse=True)[1][
        fingerprints.capture
    ]
    spans_s = np.array([np.ptp(capture.times) for capture in captures])
    is_correction = (spans_s > 0) & (spans_s < settings.LONGEST_CORRECTION_S)
    candidates = np.flatnonzero(
        (fingerprints.classes < zones) & ~is_correction[fingerprints.capture]
    )
    truths = []
    stretches = []
    densities = []
    nearest = []
    for probe in candidates[:: len(candidates) // settings.MOST_PROBES + 1]:
        hidden = _stretch_round(probe, fingerprints, days)
        distances = fingerprints.distances(fingerprints.windows[probe])
        if hidden is not None and distances is not None:
            truths.append(fingerprints.classes[probe])
            stretches.append(int(hidden.argmax()))
            densities.append(log_density_pair(fingerprints, distances, kept=~hidden))
            nearest.append(distances[~hidden].min())

    ap_counts, reaches = zip(*settings.LEAST_REACH.items(), strict=True)
    least_reach = float(np.interp(fingerprints.known.sum(), ap_counts, reaches))
    familiar = float(log_kernel(settings.FAMILIAR_SHARE_OF_REACH * least_reach))
    classes = int(fingerprints.classes.max()) + 1
    parts = _unseen_parts(fingerprints, zones, classes + has_blanks, least_reach)
    if not truths:  # so few scans say little about how far their zones extend
        return Calibration(
            settings.USUAL_SHARPNESS, settings.REACH_MARGIN * least_reach, familiar, parts
        )
    pairs = np.array(densities)
    own = pairs[np.arange(len(truths)), 0, truths]
    reach = settings.REACH_MARGIN * np.quantile(nearest, settings.USUAL_SHARE)
    captured_parts = parts[:classes, :classes]
    return Calibration(
        sharpness=_likeliest_sharpness(pairs, np.array(truths), stretches, captured_parts),
        reach=float(np.clip(reach, least_reach, settings.MOST_REACH)),
        familiar_log_density=min(float(np.quantile(own, 1 - settings.USUAL_SHARE)), familiar),
        parts=parts,
    )


def _stretch_round(probe: int, fingerprints: Fingerprints, days: Array) -> Array | None:
    """The most that its zone can spare: the probe's day, its capture, or a part of its capture."""
    in_zone = fingerprints.classes == fingerprints.classes[probe]
    in_capture = fingerprints.capture == fingerprints.capture[probe]
    part = (np.cumsum(in_capture) - 1) * settings.PARTS_OF_A_CAPTURE // in_capture.sum()
    for hidden in (in_zone & (days == days[probe]), in_capture, in_capture & (part == part[probe])):
        if 1 - hidden.sum() / in_zone.sum() >= settings.LEAST_SHARE_KEPT:
            return np.asarray(hidden)
    return None


def _likeliest_sharpness(pairs: Array, truths: Array, stretches: list[int], parts: Array) -> float:
    """Temperature scaling, in which a whole stretch counts as one observation."""
    sizes = Counter(stretches)
    weights = np.array([1 / sizes[stretch] for stretch in stretches])
    rows = np.arange(len(truths))
    fits = [
        weights @ np.log(class_probabilities(pairs, each, parts)[rows, truths])
        for each in _CANDIDATES
    ]
    log_prior = (
        -0.5 * (np.log(_CANDIDATES / settings.USUAL_SHARPNESS) / settings.SHARPNESS_SPREAD) ** 2
    )
    return float(_CANDIDATES[np.argmax(fits + log_prior)])


def log_density_pair(
    fingerprints: Fingerprints, distances: Array, kept: Array | bool = True
) -> Array:
    """Two rows: with the nearest fingerprint, and without it, as it may be a fluke.

    A class never loses its only fingerprint.
    """
    others = np.full(len(distances), kept)
    nearest = np.where(kept, distances, np.inf).argmin()
    others[nearest] = others[fingerprints.classes == fingerprints.classes[nearest]].sum() == 1
    return np.array([fingerprints.log_densities(distances, each) for each in (kept, others)])


def _unseen_parts(fingerprints: Fingerprints, zones: int, classes: int, reach: float) -> Array:
    """Row z says how much of zone z sounds like each class's fingerprints.

    The fewer fingerprints a zone has, the more of it they miss. That part sounds like the
    zones that its fingerprints would be mistaken for, had it not been captured, as far as they are
    within `reach`.
    """
    parts = np.eye(classes)
    for zone in range(zones):
        own = np.flatnonzero(fingerprints.classes == zone)
        sample = own[:: len(own) // settings.MOST_PROBES_OF_A_ZONE + 1]
        distances = [fingerprints.distances(fingerprints.windows[at]) for at in sample]
        rivals = np.array(
            [fingerprints.log_densities(each) for each in distances if each is not None]
        )
        rivals[:, zone] = log_kernel(reach)
        # u = a / (n + a), as in a Dirichlet process
        unseen = settings.UNSEEN_FINGERPRINTS / (len(own) + settings.UNSEEN_FINGERPRINTS)
        parts[zone, zone] -= unseen
        parts[zone, :zones] += unseen * _shares(rivals).mean(axis=0)[:zones]
    return parts


def class_probabilities(pairs: Array, sharpness: float, parts: Array) -> Array:
    """Of each class, from one `log_density_pair` or a stack of them, and the `_unseen_parts`."""
    # Q = f^b / sum(f^b), averaged over the sharpnesses b and over the pair
    tempered = [_shares(factor * sharpness * pairs) for factor in settings.SHARPNESS_FACTORS]
    heard = np.array([1 - settings.FLUKE, settings.FLUKE]) @ np.mean(tempered, axis=0)
    # P = (1 - lapse) parts Q / sum(parts Q) + lapse / classes
    shares = heard @ parts.T
    shares /= shares.sum(axis=-1, keepdims=True)
    return (1 - settings.LAPSE) * shares + settings.LAPSE / len(parts)


def _shares(logs: Array) -> Array:
    powers = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
