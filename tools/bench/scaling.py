"""radio-map in simulated sites, at ten times the RPs, the APs and the scans"""

import time
import tracemalloc

from qaknn.core.templates import room
from qaknn.methods.radio_map.method import RadioMap
from tools.bench.timing import Results, side_by_side, surveyed

_SIZES = {  # the grid of RPs, the APs and the scans at each RP
    "`radio-map` with 100 RPs, 10 APs and 60 scans at each RP": ((10, 10), 10, 60),
    "Ten times the RPs": ((40, 25), 10, 60),
    "Ten times the APs": ((10, 10), 100, 60),
    "Ten times the scans": ((10, 10), 10, 600),
    "Ten times all three": ((40, 25), 100, 600),
}


def run() -> Results:
    for name, size in _SIZES.items():
        fit_s, fix_s, peak_mb = _costs(*size)
        yield name, f"{fit_s:.1f} s and {peak_mb:.0f} MB to fit, {fix_s * 1000:.1f} ms a fix"


def _costs(grid: tuple[int, int], aps: int, scans: int) -> tuple[float, float, float]:
    """Memory is the most that fitting takes beyond the scans themselves."""
    radio, survey = surveyed(room(grid, grid, aps), scans)
    start = time.perf_counter()
    method = RadioMap(survey.with_stays(survey.stays))
    fit_s = time.perf_counter() - start
    window = radio.scans(3.2, 4.1, 10)
    tracemalloc.start()
    RadioMap(survey)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return fit_s, side_by_side(5, lambda: method.locate(window))[0], peak_mb
