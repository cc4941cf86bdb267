"""four minutes of plain scans in a simulated 5 by 4 m room, against 60 scans at all 16 RPs"""

import numpy as np

from qaknn.core import templates
from qaknn.core.scan import PLAIN_SCAN_S
from qaknn.evaluation.forecast import Simulation
from qaknn.evaluation.scores import score
from qaknn.evaluation.survey_times import METHOD, Itinerary
from qaknn.simulation.radio import Propagation

_ROOM = templates.room((5, 4), (4, 4), 6)
_SECONDS = 240
_GOAL = 1.15
_SEEDS = 60
_TEST_POINTS = 100


def run() -> None:
    full_m, said = _errors_m(scans=60, rps=16)
    print(f"  {said}")
    usual = templates.planned(_ROOM)
    scans = usual.locating.scans_per_capture
    in_time = Itinerary(usual).rps_within(_SECONDS, PLAIN_SCAN_S)
    for rps in (0, in_time, 16):
        errors_m, said = _errors_m(scans, rps)
        ratio = errors_m.mean() / full_m.mean()
        # The standard error of a ratio of paired means: sd(a - ratio b) / (sqrt(n) mean(b))
        doubt = (errors_m - ratio * full_m).std(ddof=1) / _SEEDS**0.5 / full_m.mean()
        goal = f" (the goal is {_GOAL})" if rps == in_time else ""
        print(f"  {said}, which is {ratio:.2f} ± {doubt:.2f} times that{goal}")


def _errors_m(scans: int, rps: int) -> tuple[np.ndarray, str]:
    """The mean error in each seed's room, and a line about it."""
    layout = templates.planned({**_ROOM, "locating": {"scans_per_capture": scans}})
    itinerary = Itinerary(layout)
    simulation = Simulation(layout, Propagation.realistic, _TEST_POINTS, _SEEDS)
    trials = simulation.trials(itinerary.places(rps))
    errors_m = np.array([score(METHOD, [trial]).errors_m.mean() for trial in trials])
    minutes = itinerary.seconds(rps, PLAIN_SCAN_S) / 60
    survey = f"{scans} scans at {rps} RPs, {minutes:.1f} min" if rps else "no survey"
    return errors_m, f"{survey}: {errors_m.mean():.2f} m"
