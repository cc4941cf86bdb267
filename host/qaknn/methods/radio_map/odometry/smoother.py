"""A Rauch-Tung-Striebel smoother, on the means and covariances that the particles had."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from qaknn.core.motion import wrapped
from qaknn.methods.radio_map.odometry.fusion import Fused
from qaknn.methods.radio_map.odometry.particles import (
    LOG_NOISE,
    NEGLIGIBLE_COVARIANCE,
    ROTATION,
    Gaussian,
    motion_noise,
)
from qaknn.methods.radio_map.odometry.reckoning import Movement


def smoothed(drive: Sequence[Fused | None]) -> list[Fused | None]:
    """Each step, given the later ones too. None where the odometry is no help."""
    result: list[Fused | None] = []
    for _, group in groupby(drive, lambda step: step and step.start):
        steps = list(group)
        trusted = list(filter(None, steps))
        if len(result) + len(steps) < len(drive) or (steps[-1] and steps[-1].is_in_doubt):
            # It was carried off when the doubt began, and not when that was noticed.
            while trusted and trusted[-1].doubt:
                trusted.pop()
        if not (trusted and trusted[-1].has_moved):
            trusted = []
        result += reversed(list(_backwards(trusted)))
        result += [None] * (len(steps) - len(trusted))
    return result


def _backwards(steps: Sequence[Fused]) -> Iterator[Fused]:
    """It is linearised about the later state, since early on the filter has no heading."""
    if not steps:
        return
    later = steps[-1].state
    log_noise = later.mean[LOG_NOISE] + later.covariance[LOG_NOISE, LOG_NOISE]  # of its rms
    for step in reversed(steps):
        if step.state.pose != later.pose:
            later = _given_later(step.state, later, log_noise)
        yield replace(step, state=later, has_moved=True, doubt=0.0)


def _given_later(state: Gaussian, later: Gaussian, log_noise: float) -> Gaussian:
    back = later.moved_to(state.pose)
    spreads = motion_noise(Movement.between(state.pose, later.pose), log_noise)
    noise = np.diag(np.array(spreads) ** 2)
    # G = P (P + Q)^-1
    gain = np.linalg.solve(state.covariance + noise + NEGLIGIBLE_COVARIANCE, state.covariance).T
    apart = back.mean - state.mean
    apart[ROTATION] = wrapped(apart[ROTATION])
    # x <- x + G (x back - x), and P <- G (P back) G' + G Q
    covariance = gain @ back.covariance @ gain.T + gain @ noise
    return Gaussian(state.pose, state.mean + gain @ apart, covariance)
