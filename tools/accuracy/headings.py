"""How well a robot's heading is known, on the drives whose true heading was recorded."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qaknn.core.motion import wrapped
from qaknn.core.survey import distances_along_m
from tools.accuracy.cases import Mode, Trial, drives
from tools.accuracy.measurement import estimates, fitted_to
from tools.blocks import Cells

SETS = {"tokyo_b14": "Tokyo B14", "tokyo_b3": "Tokyo B3"}
_DRIVEN_M = 10


def table(datasets: Path) -> Iterator[Cells]:
    yield "Drives", "Median error", "90th percentile", "Median error, smoothed"
    for folder, title in SETS.items():
        (trial,) = drives(datasets / folder)
        live = np.percentile(list(_errors_deg(trial, "track")), [50, 90])
        smoothed = np.median(list(_errors_deg(trial, "smooth")))
        yield title, *(f"{degrees:.1f}°" for degrees in (*live, smoothed))


def _errors_deg(trial: Trial, mode: Mode) -> Iterator[float]:
    """A fix with no heading counts as the worst that there can be."""
    method, _ = fitted_to(trial)
    for drive in trial.asked:
        fixes = estimates(method, drive, mode, with_odometry=True)
        driven_m = distances_along_m(drive.xy)
        for fix, true, along_m in zip(fixes, drive.headings, driven_m, strict=True):
            if along_m >= _DRIVEN_M:
                heading = fix.heading if fix else None
                yield 180 if heading is None else abs(np.degrees(wrapped(heading - true)))
