"""radio-map in simulated sites, at ten times the RPs, the APs and the scans"""

import time
import tracemalloc

from qaknn.core.templates import room
from qaknn.methods.radio_map.method import RadioMap
from tools.bench.timing import side_by_side, surveyed

_SIZES = {  # the grid of RPs, the APs and the scans at each RP
    "100 RPs, 10 APs, 60 scans": ((10, 10), 10, 60),
    "10 times the RPs": ((40, 25), 10, 60),
    "10 times the APs": ((10, 10), 100, 60),
    "10 times the scans": ((10, 10), 10, 600),
    "10 times all three": ((40, 25), 100, 600),
}


def run() -> None:
    first = None
    for name, size in _SIZES.items():
        fit_s, fix_s, peak_mb = costs = _costs(*size)
        first = first or costs
        ratios = ", ".join(f"{cost / base:.1f}" for cost, base in zip(costs, first, strict=True))
        print(
            f"  {name}: fit {fit_s:.2f} s, fix {fix_s * 1000:.1f} ms, {peak_mb:.0f} MB ({ratios})"
        )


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
