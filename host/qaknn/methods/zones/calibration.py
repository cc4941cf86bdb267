"""How sure the classifier may be, from trying it on stretches that it is not shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qaknn.core.scan import Array
from qaknn.core.survey import ZoneCapture
from qaknn.methods.zones import settings
from qaknn.methods.zones.fingerprints import Prints, log_kernel
from qaknn.methods.zones.probabilities import log_density_pair, probabilities, unseen_parts

_CANDIDATES = np.geomspace(*settings.SHARPNESS_RANGE, 41)


@dataclass(frozen=True)
class Calibration:
    sharpness: float  # the inverse of the temperature
    reach: float  # a window that is further than this from every print is in none of the zones
    familiar_log_density: float  # which a zone gives to nearly all of its own windows
    parts: Array  # see `unseen_parts`


def calibrate(
    prints: Prints, zone_captures: Sequence[ZoneCapture], zones: int, has_blanks: bool
) -> Calibration:
    """The first `zones` classes are the ones that are tried. Blanks are one more, the last."""
    days = np.unique(
        [zone_capture.day or "" for zone_capture in zone_captures], return_inverse=True
    )[1][prints.zone_capture]
    spans_s = np.array([np.ptp(zone_capture.times) for zone_capture in zone_captures])
    is_correction = (spans_s > 0) & (spans_s < settings.LONGEST_CORRECTION_S)
    candidates = np.flatnonzero((prints.classes < zones) & ~is_correction[prints.zone_capture])
    truths = []
    stretches = []
    densities = []
    nearest = []
    for probe in candidates[:: len(candidates) // settings.MOST_PROBES + 1]:
        hidden = _stretch_round(probe, prints, days)
        distances = prints.distances(prints.windows[probe])
        if hidden is not None and distances is not None:
            truths.append(prints.classes[probe])
            stretches.append(int(hidden.argmax()))
            densities.append(log_density_pair(prints, distances, kept=~hidden))
            nearest.append(distances[~hidden].min())

    ap_counts, reaches = zip(*settings.LEAST_REACH.items(), strict=True)
    least_reach = float(np.interp(prints.known.sum(), ap_counts, reaches))
    familiar = float(log_kernel(settings.FAMILIAR_SHARE_OF_REACH * least_reach))
    classes = int(prints.classes.max()) + 1
    parts = unseen_parts(prints, zones, classes + has_blanks, least_reach)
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


def _stretch_round(probe: int, prints: Prints, days: Array) -> Array | None:
    """The most that its zone can spare: the probe's day, its visit, or a part of its visit."""
    in_zone = prints.classes == prints.classes[probe]
    in_visit = prints.zone_capture == prints.zone_capture[probe]
    part = (np.cumsum(in_visit) - 1) * settings.PARTS_OF_A_VISIT // in_visit.sum()
    for hidden in (in_zone & (days == days[probe]), in_visit, in_visit & (part == part[probe])):
        if 1 - hidden.sum() / in_zone.sum() >= settings.LEAST_SHARE_KEPT:
            return np.asarray(hidden)
    return None


def _likeliest_sharpness(pairs: Array, truths: Array, stretches: list[int], parts: Array) -> float:
    """Temperature scaling, in which a whole stretch counts as one observation."""
    sizes = Counter(stretches)
    weights = np.array([1 / sizes[stretch] for stretch in stretches])
    rows = np.arange(len(truths))
    fits = [
        weights @ np.log(probabilities(pairs, each, parts)[rows, truths]) for each in _CANDIDATES
    ]
    log_prior = (
        -0.5 * (np.log(_CANDIDATES / settings.USUAL_SHARPNESS) / settings.SHARPNESS_SPREAD) ** 2
    )
    return float(_CANDIDATES[np.argmax(fits + log_prior)])
