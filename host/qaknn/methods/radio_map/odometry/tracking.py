"""Drives the particles from poses and scans, and says when they cannot be trusted.

The grid's filter runs beside them and knows nothing of the odometry. It starts them, it shows when
the WSTA has been carried off, and its fix stands in whenever they have nothing better.
"""

import math
from collections.abc import Sequence

import numpy as np

from qaknn.core.fix import NO_MATCH
from qaknn.core.motion import LONGEST_COAST_S, Pose
from qaknn.core.scan import Array
from qaknn.methods.method import Estimate
from qaknn.methods.probability import log_of, log_sum_exp
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.fitting import Map
from qaknn.methods.radio_map.odometry.area import GridArea
from qaknn.methods.radio_map.odometry.fusion import Fused
from qaknn.methods.radio_map.odometry.particles import ParticleFilter
from qaknn.methods.radio_map.odometry.reckoning import DeadReckoning, Reckoned
from qaknn.methods.radio_map.tracking import Evidence, FilterStep

# With or without scans, the particles are moved after so many metres or radians.
_STEP = 0.5
_SETTLING_M = 10.0  # over which the radio's lasting error is averaged


class PoseTracker:
    def __init__(self, area: GridArea, radio_map: Map) -> None:
        self._area = area
        self._map = radio_map
        self._reckoning = DeadReckoning()
        self._particles: ParticleFilter | None = None
        self._starts = 0
        self._has_moved = False  # since the last start
        self._floor = 0
        self._belief = area.grid.prior  # the grid's, before the newest scan
        self._radio_m2 = 0.0
        self._doubt = 0.0
        self._heard_at = -math.inf
        # The scans since the particles were last weighed
        self._weighed_at = 0j
        self._pooled = np.zeros(len(area.grid.prior))
        self._pooled_scans = 0.0

    def carry_on(self, earlier: "PoseTracker") -> None:
        """From one with another map. Should the site's axes have changed, doubt will show it."""
        if earlier._area.floors == self._area.floors:
            self._reckoning = earlier._reckoning
            self._particles = earlier._particles
            self._has_moved = earlier._has_moved
            self._floor = earlier._floor
            self._radio_m2 = earlier._radio_m2
            self._heard_at = earlier._heard_at
            self._weighed_at = earlier._weighed_at

    def move(self, poses: Sequence[Pose]) -> None:
        starts = self._reckoning.starts
        for pose in filter(None, map(self._reckoning.add, poses)):
            if self._reckoning.starts != starts:
                self._particles = None
            if self._particles is None:
                continue
            last = self._particles.pose
            travel_m = abs(pose.position - last.position)
            self._has_moved |= travel_m >= _STEP
            # A gyro's drift is no random walk, so it is added all at once.
            sure_turn = pose.heading - last.heading - (pose.unsure_turn - last.unsure_turn)
            if travel_m >= _STEP or abs(sure_turn) >= _STEP:
                self._particles.predict(pose)

    def update(
        self, time: float, step: FilterStep, by_radio: Estimate | None, outside: float
    ) -> None:
        """Take what the grid made of a scan that was heard at that time.

        `outside` is the chance, by the scans alone, that the WSTA has left the area.
        """
        pose = self._reckoning.at(time)
        if pose and by_radio and by_radio.status != NO_MATCH and step.evidence.scans:
            self._heard_at = time
            self._floor = self._area.floors.index(by_radio.floor)
            radio_m2 = ((by_radio.radius_m or 0) / settings.RADIUS_IN_SIGMAS) ** 2
            # Beyond the survey the map would only pull it back, so there it coasts.
            trust = 0.5 ** ((outside / settings.OUTSIDE_TO_COAST) ** 2)
            if self._particles:
                self._check(self._particles, pose, step.evidence, trust)
                self._weigh(self._particles, pose, step.evidence, trust, radio_m2)
            if not self._particles or self._doubt > settings.DOUBT_TO_RESTART:
                self._starts += 1
                self._has_moved = False
                self._weighed_at = pose.position
            if not self._has_moved:  # and until then the grid knows best
                self._start(pose, step.belief, radio_m2)
        self._belief = step.belief

    def fused(self, time: float) -> Fused | None:
        """At that time, or at the last pose if that is later. None if there is nothing to go by."""
        latest = max(time, self._reckoning.time)
        pose = self._reckoning.at(latest)
        if not (pose and self._particles):
            return None
        state = self._particles.gaussian()
        is_overdue = abs(latest - self._heard_at) > LONGEST_COAST_S
        if is_overdue and not self._area.is_outside(self._floor, state.xy):
            return None  # scans should have borne it out by now
        # A map that is only a guess is wrong in the same way wherever the WSTA drives.
        lasting_share = 1.0 if self._map.is_unsurveyed else settings.LASTING_SHARE
        return Fused(
            start=self._starts,
            has_moved=self._has_moved,
            pose=pose,
            state=state,
            floor=self._floor,
            lasting_m2=lasting_share * self._radio_m2,
            doubt=self._doubt,
        )

    def _start(self, pose: Reckoned, belief: Array, radio_m2: float) -> None:
        grid = self._area.grid
        self._particles = ParticleFilter(pose, grid.inside_xy, belief, grid.step_m)
        self._radio_m2 = radio_m2
        self._doubt = 0.0
        self._empty_the_pool()

    def _empty_the_pool(self) -> None:
        self._pooled[:] = 0
        self._pooled_scans = 0.0

    def _check(
        self, particles: ParticleFilter, pose: Reckoned, evidence: Evidence, trust: float
    ) -> None:
        """Page's CUSUM of how much better the grid foretold the scans than the particles did."""
        xy = particles.positions(pose)
        cells = self._area.cells(self._floor, xy)
        log_likelihood = evidence.log_likelihood
        by_grid = log_sum_exp(log_of(self._belief) + log_likelihood)
        # A scan that fits the edge of the area does not bear out a particle far beyond it.
        of_each = log_likelihood[cells] - self._area.outside_m(cells, xy) / settings.OUTSIDE_M
        by_particles = log_sum_exp(log_of(particles.weights) + of_each)
        # As in the grid, a scan replaces what it repeats: g <- (1 - a r) g + a (log ratio - slack)
        kept = 1 - evidence.weight * evidence.correlation
        slack = settings.DOUBT_SLACK
        if self._doubt > settings.DOUBT_AT_EVENS:  # or at rest it would hover there for ever
            kept = 1.0
            slack = 0.0
        gained = trust * evidence.weight * (by_grid - by_particles - slack)
        self._doubt = max(kept * self._doubt + gained, 0)

    def _weigh(
        self,
        particles: ParticleFilter,
        pose: Reckoned,
        evidence: Evidence,
        trust: float,
        radio_m2: float,
    ) -> None:
        """Scans from one spot share their fading, so they are pooled until it has moved on."""
        self._pooled += evidence.scans * evidence.log_likelihood
        self._pooled_scans += evidence.scans
        travel_m = abs(pose.position - self._weighed_at)
        if travel_m < settings.SAME_FADING_M:
            return
        if pose.time > particles.pose.time:
            particles.predict(pose)
        xy = particles.positions(pose)
        cells = self._area.cells(self._floor, xy)
        scans = max(self._pooled_scans, 1)
        # With k such pools to a shadow, a = (map + noise) / (k map + noise / scans)
        map_db2 = self._map.typical_variance_db2
        noise_db2 = self._map.scan_variance_db2
        shadow_m = settings.UNSURVEYED_SHADOW_M if self._map.is_unsurveyed else settings.SHADOW_M
        pools = max(shadow_m / travel_m, 1)
        weight = (map_db2 + noise_db2) / (pools * map_db2 + noise_db2 / scans)
        by_scans = weight * _with_heavy_tails(self._pooled / scans)[cells]
        particles.update(trust * (by_scans + self._area.log_prior(cells, xy, travel_m)))
        self._radio_m2 *= (radio_m2 / self._radio_m2) ** min(travel_m / _SETTLING_M, 1)
        self._has_moved = True
        self._weighed_at = pose.position
        self._empty_the_pool()


def _with_heavy_tails(log_likelihood: Array) -> Array:
    """The map is now and then wholly wrong. So, as in Student's t: -v log(1 + shortfall / v)."""
    shortfall = log_likelihood.max() - log_likelihood
    return -settings.TAIL_WEIGHT * np.log1p(shortfall / settings.TAIL_WEIGHT)
