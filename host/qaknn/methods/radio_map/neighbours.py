"""A second opinion for patchy sites, where which APs are heard says the most: Sørensen kNN."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array
from scipy.spatial.distance import cdist

from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import Heard


@dataclass(frozen=True)
class Prints:
    """The survey's scans, sparse and by AP, so that a window visits only the APs it heard."""

    starts: Array  # where each AP's entries begin in the next two
    scan: Array
    strength: Array
    total: Array  # of each scan's strengths
    place: Array  # of each scan
    xy: Array  # of each place
    floor: Array
    unasked: Array  # each distinct set of APs that were not listened for, as a row of marks
    unasked_row: Array  # of each scan


def take_prints(survey: Survey) -> Prints:
    each = []
    sets: dict[bytes, int] = {}
    unasked_row: list[int] = []
    for place, stays in survey.stays_by_place.items():
        scans = survey.scans_at(place)
        step = -(-len(scans) // settings.MOST_SCANS_PER_PLACE)
        each.append(_strength(scans[::step]))
        rows = [sets.setdefault((~stay.listened).tobytes(), len(sets)) for stay in stays]
        unasked_row += np.repeat(rows, [len(stay.rssi_dbm) for stay in stays])[::step].tolist()
    matrix = csc_array(np.concatenate([np.empty((0, len(survey.aps)), np.float32), *each]))
    return Prints(
        starts=matrix.indptr,
        scan=matrix.indices,
        strength=matrix.data,
        total=matrix.sum(axis=1),
        place=np.repeat(np.arange(len(each)), [scans.shape[0] for scans in each]),
        xy=survey.xy,
        floor=survey.floor_index,
        unasked=np.array([np.frombuffer(marks, bool) for marks in sets]),
        unasked_row=np.array(unasked_row),
    )


def log_nearness(prints: Prints, grid: Grid, heard: Heard, left_out: Array) -> Array:
    """For each spot, how near it is to the places of the scans most like the window."""
    # Sørensen's likeness of two scans is sum(min(a, b)) / (sum(a) + sum(b)).
    shared = np.zeros(len(prints.total), np.float32)
    total = prints.total.copy()
    strengths = _strength(heard.level_dbm)
    for ap, strength in zip(heard.aps, strengths, strict=True):
        entries = slice(*prints.starts[ap : ap + 2])
        np.add.at(shared, prints.scan[entries], np.minimum(prints.strength[entries], strength))
    for ap in heard.excused(left_out):
        entries = slice(*prints.starts[ap : ap + 2])
        total[prints.scan[entries]] -= prints.strength[entries]
    # A scan is compared with the window only on the APs that it listened for.
    comparable = (strengths.sum() - prints.unasked[:, heard.aps] @ strengths)[prints.unasked_row]
    likeness = shared / (total + comparable + 1e-9)
    best = np.argpartition(-likeness, min(settings.NEIGHBOURS, len(likeness) - 1))[
        : settings.NEIGHBOURS
    ]
    # A heavy-tailed bump round each: (1 + d^2 / width^2)^-2, with a floor as far as two spacings^2
    places, votes = np.unique(prints.place[best], return_counts=True)
    apart_m2 = cdist(prints.xy[places], grid.inside_xy, "sqeuclidean").astype(np.float32)
    if grid.floor.any():
        on_another_floor = grid.floor[grid.inside] != prints.floor[places, None]
        apart_m2 += on_another_floor * np.float32(2 * grid.spacing_m**2)
    width_m2 = grid.spacing_m**2 / 2 + 1
    return np.log((votes / len(best)).astype(np.float32) @ (width_m2 / (width_m2 + apart_m2)) ** 2)


def _strength(levels_dbm: Array) -> Array:
    is_heard = levels_dbm > settings.SILENCE_DBM
    strength = np.zeros(levels_dbm.shape, np.float32)
    strength[is_heard] = (1 - levels_dbm[is_heard] / settings.SILENCE_DBM) ** np.e
    return strength
