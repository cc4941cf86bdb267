"""What the benchmarks share."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np

from qaknn.core import templates
from qaknn.core.layout import Changes
from qaknn.core.survey import Place, Survey
from qaknn.evaluation.forecast import simulated_survey
from qaknn.simulation.radio import Propagation, SimulatedRadio

ROUNDS = 7

Results = Iterator[tuple[str, ...]]  # the rows of a table: the work, and what it took


def side_by_side(calls: int, *jobs: Callable[[], object]) -> list[float]:
    """Each job's median time in seconds. They take turns, so a busy spell slows all alike."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, times in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            for _ in range(calls):
                job()
            times.append((time.perf_counter() - start) / calls)
    return [median(times) for times in seconds]


def surveyed(room: Changes, scans: int, seed: int = 0) -> tuple[SimulatedRadio, Survey]:
    layout = templates.planned({**room, "locating": {"scans_per_capture": scans}})
    places = [Place(name, rp.x, rp.y) for name, rp in layout.rps.items()]
    return simulated_survey(layout, places, Propagation.realistic, np.random.default_rng(seed))
