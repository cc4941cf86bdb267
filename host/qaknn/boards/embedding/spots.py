"""The spots of each kind of table, thinned to what the board can go through."""

import math

import numpy as np

from qaknn.boards.embedding.table import Spots, most_spots
from qaknn.core.errors import MethodError
from qaknn.core.scan import Array, evenly, mean_heard
from qaknn.core.survey import Survey
from qaknn.methods.knn import BestQuartile
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import log_hearing, offset_chance, tempering_for
from qaknn.methods.radio_map.method import MapModel

_UNEXPECTED_DB = 11  # hearing an AP that an instance did not counts as a level this far out
_KEPT = 30  # spots, which hold most of the belief. With 32 the board's lists would double in size.
_OUTLIER_SIGMAS = 4  # about where Student's t, on the laptop, has levelled off
_PRECISION_SCALE = 512  # so variances run from 2 dB^2 to hundreds
_COARSEST_STEP_M = 5.0  # with spots farther apart, one room cannot be told from the next


def quartile_spots(method: BestQuartile, survey: Survey) -> Spots:
    """The paper's dataset: each instance with one quartile of each AP, for the nearest to win."""
    places = len(survey.places)
    room = most_spots(len(method.aps))
    if places > room:
        raise MethodError(
            f"The survey has {places} places, and with {len(method.aps)} APs the board has room "
            f"for {room}. Use --method radio-map, which can be thinned."
        )
    each = len(method.labels) // places
    kept = evenly(each - 1, min(each, room // places))
    rows = (each * np.arange(places)[:, None] + kept).ravel()
    levels_dbm = method.instances[rows][:, method.chosen]
    heard = np.isfinite(levels_dbm)
    is_unexpected = ~heard & ~method.unasked[rows][:, method.chosen]
    usual_dbm = np.nan_to_num(mean_heard(levels_dbm), nan=settings.SENSITIVITY_DBM)
    return Spots(
        xy=survey.xy[method.labels[rows]],
        floors=[survey.places[place].floor for place in method.labels[rows]],
        own_cost=np.zeros(len(rows)),
        level_dbm=np.where(heard, levels_dbm, usual_dbm),
        precision=heard.astype(float),
        # An AP that was not listened for must cost something, or such an instance would always win.
        heard_cost=_UNEXPECTED_DB**2 * np.where(is_unexpected, 1, 0.5) * ~heard,
        quartiles=(method.chosen % 3 + 1).tolist(),
        scale=1,
        thinning=f"{len(kept)} of the {each} instances at each place" if len(kept) < each else "",
    )


def map_spots(model: MapModel) -> Spots:
    """Costs are -2 log likelihood, as in methods/radio_map/likelihood.py but with a Gaussian."""
    grid = model.grid
    radio_map = model.map
    block, step_m = _blocks(grid, most_spots(len(model.aps)))
    # In the order of the grid, spot after spot would join the best so far, which takes time.
    block = np.random.default_rng(0).permutation(block.max() + 1)[block]
    prior = np.bincount(block, grid.prior)
    shares = (block == np.arange(len(prior))[:, None]) * grid.prior / prior[:, None]

    def pooled(values: Array) -> Array:
        """From a row for each AP and a column for each fine spot, to the means of the blocks."""
        means: Array = shares @ values[:, grid.inside].T
        return means

    level_dbm = pooled(radio_map.level_dbm)
    within_db2 = pooled(radio_map.level_dbm.astype(float) ** 2) - level_dbm**2
    # The trend's uncertainty is an offset as far as all APs share it, and else each AP's own.
    shared_db = radio_map.trend_error_db.mean(axis=1, keepdims=True)
    own_db2 = np.square(radio_map.trend_error_db - shared_db).sum(axis=0)
    shared_db2 = float(np.square(shared_db).sum(axis=0)[:, grid.inside].mean())
    noise_db2 = radio_map.scan_variance_db2 / math.sqrt(model.window)  # windows may be cut short
    variance_db2 = pooled(radio_map.variance_db2 + own_db2) + within_db2 + noise_db2
    variance_db2 = variance_db2.clip(_PRECISION_SCALE / 255)

    votes = radio_map.usable / radio_map.overlap.sum(axis=1)  # twins share one
    in_range = pooled(radio_map.heard_share)
    log_heard, log_silent = log_hearing(in_range, pooled(radio_map.listened), radio_map.sparsity)
    silent_cost = -2 * votes * log_silent
    hearing_cost = -2 * votes * log_heard
    precision = votes / variance_db2

    tempering = tempering_for(radio_map, in_range.sum(axis=1).mean())
    offset_db2 = settings.OFFSET_DB**2 + shared_db2
    certainty = (in_range * precision).sum(axis=1).mean()
    # -2 log(odds of an offset), and what summing it out costs. An uncertain trend always has one.
    offset_cost = 2 * math.log(1 / offset_chance(radio_map) - 1) + math.log1p(
        certainty * offset_db2
    )
    _, firsts = np.unique(block, return_index=True)
    return Spots(
        xy=shares @ grid.inside_xy,
        floors=[model.floors[floor] for floor in grid.floor[firsts]],
        own_cost=silent_cost.sum(axis=1) - 2 * tempering * np.log(prior),
        level_dbm=level_dbm,
        precision=precision,
        heard_cost=hearing_cost - silent_cost + votes * np.log(variance_db2),
        quartiles=[0] * len(model.aps),
        scale=_PRECISION_SCALE,
        keep=_KEPT,
        halving_cost=2 * math.log(2) * tempering,
        step_m=step_m,
        wild_cost=_OUTLIER_SIGMAS**2,
        offset_precision=1 / offset_db2,
        offset_cost=0 if shared_db2 else max(offset_cost, 0),
        thinning=f"a spot every {step_m:.2f} m, where the laptop has one every {grid.step_m:.2f} m"
        if step_m > grid.step_m
        else "",
    )


def _blocks(grid: Grid, room: int) -> tuple[Array, float]:
    """The number of each fine spot's block, and the side of the smallest squares that fit."""
    # RPs are known exactly, so they stay as they are unless they would crowd the cells out.
    rps = len(grid.home) if 3 * len(grid.home) <= room else 0
    coarsest_m = max(_COARSEST_STEP_M, grid.spacing_m)
    side = 1.0  # in cells
    while side == 1 or side * grid.step_m <= coarsest_m:
        squares = np.column_stack([grid.cells[:, 0], grid.cells[:, 1:] // side])
        block = np.unique(squares, axis=0, return_inverse=True)[1].ravel()
        count = block.max() + 1
        if count + rps <= room:
            of_rps = count + np.arange(rps) if rps else block[grid.home]
            return np.concatenate([block, of_rps]), side * grid.step_m
        side *= 1.05
    raise MethodError(
        f"The site is too large for the board: its {room} spots would be more than "
        f"{coarsest_m:.0f} m apart. Choose fewer APs with --use-aps, which leaves room for more "
        "spots, or make a site of the part that the WSTA moves in."
    )
