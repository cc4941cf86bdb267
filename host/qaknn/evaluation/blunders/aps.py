"""APs that are not where the site says."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.evaluation.blunders.blunder import FEWEST_PLACES, Blunder
from qaknn.methods.path_loss import loss_per_exponent_db

# Twice the log of a likelihood ratio. Neighbouring RPs share their shadows, so they are worth
# fewer independent ones, and the bar is far above what chi-squared would ask.
_CONVINCING = 16.0
_MOST_INDEPENDENT_PLACES = 30
_FAR = 0.4  # of the survey's diagonal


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


def misplaced_aps(survey: Survey) -> Iterator[Blunder]:
    enough = np.isfinite(survey.means_dbm).sum(axis=0) >= FEWEST_PLACES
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
