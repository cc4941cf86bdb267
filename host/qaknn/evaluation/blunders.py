"""Mistakes in a survey that its own readings give away."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from qaknn.methods.path_loss import loss_per_exponent_db
from qaknn.scans import Array, mean_heard
from qaknn.site.survey import Survey

# Twice the log of a likelihood ratio. Neighbouring RPs share their shadows, so they are worth
# fewer independent ones, and the bar is far above what chi-squared would ask.
_CONVINCING = 16.0
_MOST_INDEPENDENT_PLACES = 30
_FEWEST_PLACES = 8
_FAR = 0.4  # of the survey's diagonal
_UNHEARD_DB = 5.0  # below the weakest level of the survey
_MOST_PLACES = 2_000  # compared each with each


@dataclass(frozen=True)
class Blunder:
    kind: str  # swapped-axes, swapped-aps, misplaced-ap or wrong-rp
    names: tuple[str, ...]
    message: str


def find_blunders(survey: Survey) -> list[Blunder]:
    if len(survey.places) < _FEWEST_PLACES:
        return []
    found = list(_misplaced_aps(survey))
    for floor in np.unique(survey.floor_index):
        places = {survey.places[i] for i in np.flatnonzero(survey.floor_index == floor)}
        if _FEWEST_PLACES <= len(places) <= _MOST_PLACES:
            found += _wrong_rps(survey.with_stays([s for s in survey.stays if s.place in places]))
    return found


def _misfit(survey: Survey, ap: int, spots: Array) -> Array:
    """How badly path loss explains the AP's levels, were it at each of these spots."""
    heard = np.isfinite(survey.means_dbm[:, ap])
    levels = survey.means_dbm[heard, ap] - survey.means_dbm[heard, ap].mean()
    rise_m = max(abs(survey.rise_m[ap]), 0.5)
    loss = loss_per_exponent_db(np.hypot(cdist(spots, survey.xy[heard]), rise_m))
    loss -= loss.mean(axis=1, keepdims=True)
    exponent = (-loss @ levels / ((loss**2).sum(axis=1) + 1e-9)).clip(1, 6)
    variance = ((levels + exponent[:, None] * loss) ** 2).mean(axis=1) + 1
    return min(heard.sum(), _MOST_INDEPENDENT_PLACES) * np.log(variance)


def _misplaced_aps(survey: Survey) -> Iterator[Blunder]:
    enough = np.isfinite(survey.means_dbm).sum(axis=0) >= _FEWEST_PLACES
    aps = np.flatnonzero(np.isfinite(survey.ap_xyz[:, 0]) & enough).tolist()
    if not aps:
        return
    spots, names = survey.ap_xyz[aps, :2], [survey.aps[ap] for ap in aps]
    misfits = np.array([_misfit(survey, ap, spots) for ap in aps])  # each AP at each AP's spot
    stated = misfits.diagonal()
    swaps = {
        (a, b): stated[a] + stated[b] - misfits[a, b] - misfits[b, a]
        for a, b in combinations(range(len(aps)), 2)
        if misfits[a, b] < stated[a] and misfits[b, a] < stated[b]
    }
    axes_gain = stated.sum() - sum(
        _misfit(survey, ap, spot[None, ::-1])[0] for ap, spot in zip(aps, spots, strict=True)
    )
    if axes_gain > _CONVINCING and axes_gain >= max(swaps.values(), default=0) - 1e-6:
        twins = [pair for pair, gain in swaps.items() if np.isclose(gain, axes_gain)]
        other = "".join(f", or {names[a]} and {names[b]} have changed places" for a, b in twins)
        message = f"The RPs' x and y look swapped against the APs'{other}. Check site.toml."
        yield Blunder("swapped-axes", (), message)
        return
    explained: set[int] = set()
    for a, b in sorted(swaps, key=lambda pair: -swaps[pair]):
        if swaps[a, b] > _CONVINCING and not explained & {a, b}:
            explained |= {a, b}
            message = f"{names[a]} and {names[b]} each peak at the other's position. Swap them."
            yield Blunder("swapped-aps", (names[a], names[b]), message)
    corners = np.concatenate([survey.xy, spots])
    low, high = corners.min(axis=0), corners.max(axis=0)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 25).T), axis=-1).reshape(-1, 2)
    for index in sorted(set(range(len(aps))) - explained):
        misfit = _misfit(survey, aps[index], grid)
        (x, y), (stated_x, stated_y) = grid[misfit.argmin()], spots[index]
        is_far = np.hypot(x - stated_x, y - stated_y) > _FAR * np.hypot(*(high - low))
        if is_far and stated[index] - misfit.min() > _CONVINCING:
            yield Blunder(
                "misplaced-ap",
                (names[index],),
                f"{names[index]} is said to be at ({stated_x:g}, {stated_y:g}), but its signal "
                f"peaks near ({x:.1f}, {y:.1f}). Check its position in site.toml.",
            )


def fingerprints(survey: Survey, means_dbm: Array) -> Array:
    """Levels that can be compared outright: an unheard AP is put just below the weakest."""
    return np.nan_to_num(means_dbm, nan=np.nanmin(survey.means_dbm) - _UNHEARD_DB)


def _wrong_rps(survey: Survey) -> Iterator[Blunder]:
    """Captures that are far more like some other place than the one that they are filed under."""
    prints, apart_m = fingerprints(survey, survey.means_dbm), cdist(survey.xy, survey.xy)
    np.fill_diagonal(apart_m, np.inf)
    around = np.argsort(apart_m, axis=1)[:, :5]
    expected = np.median(prints[around], axis=1)
    spacing_m = np.median(apart_m.min(axis=1))
    usual = np.linalg.norm(prints - expected, axis=1)
    likeness = cdist(prints, prints) + np.diag(np.full(len(prints), np.inf))
    # Two visits to one spot agree far better than any two spots do, given enough APs to tell.
    twins_below = 0.25 * np.median(likeness.min(axis=1)) * (len(survey.aps) >= 6)
    for index, (place, stays) in enumerate(survey.stays_by_place.items()):
        for stay in stays:
            if len(stay.rssi_dbm) < survey.window and len(stays) > 1:
                continue
            levels = fingerprints(survey, mean_heard(stay.rssi_dbm))
            own = np.linalg.norm(levels - expected[index])
            to_places = np.where(
                np.arange(len(prints)) == index, np.inf, cdist([levels], prints)[0]
            )
            to_areas = cdist([levels], expected)[0]
            if to_places.min() < twins_below and (
                len(stays) > 1 or own >= usual[to_places.argmin()]
            ):
                like = survey.places[to_places.argmin()]
            elif (
                own > 3 * max(np.median(usual), to_areas.min())
                and apart_m[index, to_areas.argmin()] > 3 * spacing_m
            ):
                like = survey.places[to_areas.argmin()]
            else:
                continue
            message = (
                f"A capture of {place.name} looks as if it was taken at or near {like.name}. "
                f"If it may have been, survey {place.name} again with --redo."
            )
            yield Blunder("wrong-rp", (place.name, like.name), message)
            break
