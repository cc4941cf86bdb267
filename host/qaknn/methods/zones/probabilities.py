"""From densities to probabilities, allowing for what a survey cannot know."""

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.zones import settings
from qaknn.methods.zones.fingerprints import Prints, log_kernel


def log_density_pair(prints: Prints, distances: Array, kept: Array | bool = True) -> Array:
    """Two rows: with the nearest print, and without it, as it may be a fluke.

    A class never loses its only print.
    """
    others = np.full(len(distances), kept)
    nearest = np.where(kept, distances, np.inf).argmin()
    others[nearest] = others[prints.classes == prints.classes[nearest]].sum() == 1
    return np.array([prints.log_densities(distances, each) for each in (kept, others)])


def unseen_parts(prints: Prints, zones: int, classes: int, reach: float) -> Array:
    """Row z says how much of zone z sounds like each class's prints.

    The fewer prints a zone has, the more of it they miss. That part is taken to sound like the
    zones that its prints would be mistaken for, had it not been captured, as far as they are
    within `reach`.
    """
    parts = np.eye(classes)
    for zone in range(zones):
        own = np.flatnonzero(prints.classes == zone)
        sample = own[:: len(own) // settings.MOST_PROBES_OF_A_ZONE + 1]
        distances = [prints.distances(prints.windows[at]) for at in sample]
        rivals = np.array([prints.log_densities(each) for each in distances if each is not None])
        rivals[:, zone] = log_kernel(reach)
        # u = a / (n + a), as in a Dirichlet process
        unseen = settings.UNSEEN_PRINTS / (len(own) + settings.UNSEEN_PRINTS)
        parts[zone, zone] -= unseen
        parts[zone, :zones] += unseen * _shares(rivals).mean(axis=0)[:zones]
    return parts


def probabilities(pairs: Array, sharpness: float, parts: Array) -> Array:
    """Of each class, from one `log_density_pair` or a stack of them, and the `unseen_parts`."""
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
