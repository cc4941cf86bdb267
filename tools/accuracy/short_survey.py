"""Four minutes of plain scans in simulated 5 by 4 m rooms, against 60 scans at all 16 RPs."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from qaknn.core import templates
from qaknn.core.scan import PLAIN_SCAN_S
from qaknn.evaluation.forecast import Simulation
from qaknn.evaluation.scores import score
from qaknn.evaluation.survey_times import METHOD, Itinerary
from qaknn.simulation.radio import Propagation
from tools.blocks import Cells

_ROOM = templates.room((5, 4), (4, 4), 6)
_SECONDS = 240
_FULL_SCANS = 60
_SEEDS = 60
_TEST_POINTS = 100


def table(_datasets: Path) -> Iterator[Cells]:
    usual = templates.planned(_ROOM)
    usual_scans = usual.locating.scans_per_capture
    in_time = Itinerary(usual).rps_within(_SECONDS, PLAIN_SCAN_S)
    every_rp = len(usual.rps)
    yield "RPs captured", "Scans at each", "Minutes", "Error"
    for rps, scans in (
        (0, usual_scans),
        (in_time, usual_scans),
        (every_rp, usual_scans),
        (every_rp, _FULL_SCANS),
    ):
        layout = templates.planned({**_ROOM, "locating": {"scans_per_capture": scans}})
        itinerary = Itinerary(layout)
        simulation = Simulation(layout, Propagation.realistic, _TEST_POINTS, _SEEDS)
        trials = simulation.trials(itinerary.places(rps))
        error_m = fmean(score(METHOD, [trial]).mean_m for trial in trials)
        minutes = itinerary.seconds(rps, PLAIN_SCAN_S) / 60
        yield str(rps), str(scans) if rps else "", f"{minutes:.1f}", f"{error_m:.2f}"
