"""One estimate from what the particles say and what the radio alone does."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from qaknn.core.motion import wrapped
from qaknn.methods.method import Estimate
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.odometry.area import GridArea
from qaknn.methods.radio_map.odometry.particles import ROTATION, Gaussian
from qaknn.methods.radio_map.odometry.reckoning import Reckoned


@dataclass(frozen=True)
class Fused:
    """What the particles know at one moment."""

    start: int  # counts the times that they have been started
    has_moved: bool  # since then
    pose: Reckoned  # of the odometry now, which may be a little ahead of the state's
    state: Gaussian
    floor: int
    lasting_m2: float  # the variance along each axis that no driving averages out
    doubt: float  # the evidence that the WSTA has been carried off

    @property
    def is_in_doubt(self) -> bool:
        return self.doubt > settings.DOUBT_AT_EVENS


def fused_estimate(
    area: GridArea, fused: Fused | None, by_radio: Estimate | None
) -> Estimate | None:
    if fused is None or not fused.has_moved or fused.is_in_doubt:
        return by_radio
    state = fused.state.moved_to(fused.pose)
    covariance_m2 = state.covariance[:2, :2] + fused.lasting_m2 * np.eye(2)
    if by_radio and by_radio.covariance_m2 and fused.doubt:
        # The second moment of a mixture: C <- (1 - p) C + p (C radio + d d')
        chance = expit(fused.doubt - settings.DOUBT_AT_EVENS)
        apart_m = np.array([by_radio.x, by_radio.y]) - state.xy
        if_carried_m2 = np.outer(apart_m, apart_m) + by_radio.covariance_m2
        covariance_m2 = (1 - chance) * covariance_m2 + chance * if_carried_m2
    x, y = state.xy.tolist()
    (xx, xy), (_, yy) = covariance_m2.tolist()
    unsure_turn = fused.pose.unsure_turn - fused.state.pose.unsure_turn
    heading_sd = math.sqrt(state.covariance[ROTATION, ROTATION] + unsure_turn**2)
    has_heading = heading_sd < settings.WIDEST_HEADING_SD
    # Outside the area, scans are not expected to match it.
    is_outside = area.is_outside(fused.floor, state.xy)
    return replace(
        Estimate(x, y) if by_radio is None or is_outside else by_radio,
        x=x,
        y=y,
        floor=area.floors[fused.floor],
        radius_m=max(settings.RADIUS_IN_SIGMAS * math.sqrt((xx + yy) / 2), settings.SAME_FADING_M),
        covariance_m2=((xx, xy), (xy, yy)),
        belief=None if is_outside else area.belief(fused.floor, state.xy, covariance_m2),
        heading=wrapped(fused.pose.heading + state.mean[ROTATION]) if has_heading else None,
        heading_sd=heading_sd if has_heading else None,
    )
