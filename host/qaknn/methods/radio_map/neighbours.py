"""A second opinion for patchy sites, where which APs are heard says the most: Sørensen kNN."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from qaknn.core.scan import Array
from qaknn.core.survey import Survey
from qaknn.methods.radio_map.grid import Grid
from qaknn.methods.radio_map.likelihood import Heard

_K = 13
_ZERO_DBM = -104.0
_MOST_SCANS_PER_PLACE = 60


@dataclass(frozen=True)
class Prints:
    """The survey's scans, sparse and by AP, so that a window visits only the APs it heard."""

    starts: Array  # where each AP's entries begin in the next two
    scan: Array
    strength: Array
    total: Array  # of each scan's strengths
    place: Array  # of each scan
    unasked: Array  # each distinct set of APs that were not listened for, as a row of marks
    unasked_row: Array  # of each scan


def take_prints(survey: Survey) -> Prints:
    each = []
    sets: dict[bytes, int] = {}
    unasked_row: list[int] = []
    for place, stays in survey.stays_by_place.items():
        scans = survey.scans_at(place)
        step = -(-len(scans) // _MOST_SCANS_PER_PLACE)
        each.append(csr_array(_strength(scans[::step])))
        rows = [sets.setdefault((~stay.listened).tobytes(), len(sets)) for stay in stays]
        unasked_row += np.repeat(rows, [len(stay.rssi_dbm) for stay in stays])[::step].tolist()
    matrix = vstack(each).tocsc()
    return Prints(
        starts=matrix.indptr,
        scan=matrix.indices,
        strength=matrix.data,
        total=matrix.sum(axis=1),
        place=np.repeat(np.arange(len(each)), [scans.shape[0] for scans in each]),
        unasked=np.array([np.frombuffer(marks, bool) for marks in sets]),
        unasked_row=np.array(unasked_row),
    )


def log_nearness(prints: Prints, grid: Grid, heard: Heard, dead_aps: Array) -> Array:
    """For each spot, how near it is to the places of the scans most like the window."""
    shared, total = np.zeros(len(prints.total), np.float32), prints.total.copy()
    strengths = _strength(heard.level_dbm)
    for ap, strength in zip(heard.aps, strengths, strict=True):
        entries = slice(*prints.starts[ap : ap + 2])
        shared[prints.scan[entries]] += np.minimum(prints.strength[entries], strength)
    for ap in dead_aps:
        entries = slice(*prints.starts[ap : ap + 2])
        total[prints.scan[entries]] -= prints.strength[entries]
    # A scan is compared with the window only on the APs that it listened for.
    comparable = (strengths.sum() - prints.unasked[:, heard.aps] @ strengths)[prints.unasked_row]
    likeness = shared / (total + comparable + 1e-9)
    best = np.argpartition(-likeness, min(_K, len(likeness) - 1))[:_K]
    spots = len(grid.cells) + prints.place[best]
    x, y = grid.xy.T
    apart_m2 = (x - x[spots, None]) ** 2 + (y - y[spots, None]) ** 2
    apart_m2 += (grid.floor != grid.floor[spots, None]) * (2 * grid.spacing_m**2)
    return np.log(np.mean(1 / np.square(1 + apart_m2 / (grid.spacing_m**2 / 2 + 1)), axis=0))


def _strength(levels_dbm: Array) -> Array:
    return (np.fmax(1 - levels_dbm / _ZERO_DBM, 0) ** np.e).astype(np.float32)
