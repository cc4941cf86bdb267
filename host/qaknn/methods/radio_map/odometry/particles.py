"""A particle filter of where the WSTA is, which way it faces, and how its odometry errs."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from qaknn.core.scan import Array
from qaknn.methods.probability import log_of, softmax
from qaknn.methods.radio_map import settings
from qaknn.methods.radio_map.odometry.reckoning import Movement, Reckoned

_PARTICLES = 4_000
_SEED = 0  # so that the same input gives the same output

# The rows of a state
X, Y = 0, 1
ROTATION = 2  # from the odometry's axes to the site's
VEER = 3  # radians for each metre forward that the odometry does not know of
LOG_SCALE = 4  # of true metres over the odometry's
LOG_NOISE = 5  # of its random errors over the usual ones. Good wheels are far below a phone.
_STATES = 6
NEGLIGIBLE_COVARIANCE = 1e-12 * np.eye(_STATES)  # keeps one from being singular


class Gaussian(NamedTuple):
    """Of the state, when the odometry was at `pose`."""

    pose: Reckoned
    mean: Array
    covariance: Array

    @property
    def xy(self) -> Array:
        return self.mean[[X, Y]]

    def moved_to(self, pose: Reckoned) -> "Gaussian":
        """To when the odometry is at another pose, earlier or later, with no random error."""
        movement = Movement.between(self.pose, pose)
        mean = self.mean.copy()
        mean[[X, Y]] = _carried(mean, movement)
        mean[ROTATION] += mean[VEER] * movement.forward_m
        dx, dy = (mean[[X, Y]] - self.xy).tolist()
        jacobian = np.eye(_STATES)
        jacobian[[X, Y], ROTATION] = -dy, dx
        jacobian[[X, Y], LOG_SCALE] = dx, dy
        jacobian[ROTATION, VEER] = movement.forward_m
        return Gaussian(pose, mean, jacobian @ self.covariance @ jacobian.T)


def motion_noise(movement: Movement, log_noise: Array | float) -> list[Array | float]:
    """The standard deviation that each row of the state gains. Errors add as a random walk."""
    noise = np.exp(log_noise)
    root_m = math.sqrt(abs(movement.shift_m))
    slip_m = noise * (settings.SLIP_M * root_m)
    # var = noise^2 (drift^2 distance + skid^2 turn) + unsure turn^2
    usual = (settings.DRIFT * root_m) ** 2 + settings.SKID**2 * abs(movement.turn)
    swerve = np.sqrt(noise**2 * usual + movement.unsure_turn**2)
    wander = (root_m * rate for rate in settings.WANDER.values())
    return [slip_m, slip_m, swerve, *wander]


def _carried(state: Array, movement: Movement) -> Array:
    """The position, or that of each particle, after a movement with no random error."""
    # p + s exp(i (rotation + veer forward / 2)) shift
    angle = state[ROTATION] + state[VEER] * (movement.forward_m / 2) + cmath.phase(movement.shift_m)
    length_m = np.exp(state[LOG_SCALE]) * abs(movement.shift_m)
    return state[[X, Y]] + length_m * _direction(angle)


def _direction(angle: Array) -> Array:
    """The cosine and the sine, in single precision, in which numpy is many times quicker."""
    angle = angle.astype(np.float32)
    return np.array([np.cos(angle), np.sin(angle)])


class ParticleFilter:
    """Its state has a column for each particle, and is of when the odometry was at `pose`."""

    def __init__(self, pose: Reckoned, spots_xy: Array, belief: Array, step_m: float) -> None:
        """Spread over the spots as the belief is, facing every way."""
        self._random = random = np.random.default_rng(_SEED)
        self.pose = pose
        self.weights = np.full(_PARTICLES, 1 / _PARTICLES)
        self._gaussian: Gaussian | None = None  # worked out when it is wanted
        self._state = state = self._normal().astype(float)
        within_m = random.uniform(-step_m / 2, step_m / 2, (2, _PARTICLES))
        state[[X, Y]] = spots_xy[self._draw(belief)].T + within_m
        state[ROTATION] = random.uniform(-math.pi, math.pi, _PARTICLES)
        state[VEER] *= settings.VEER_PER_M
        state[LOG_NOISE] *= settings.NOISE_SPREAD
        state[LOG_SCALE] *= settings.SCALE_SPREAD * np.exp(state[LOG_NOISE])

    def predict(self, pose: Reckoned) -> None:
        state = self._state
        movement = Movement.between(self.pose, pose)
        state[[X, Y]] = _carried(state, movement)
        state[ROTATION] += state[VEER] * movement.forward_m
        spreads = motion_noise(movement, state[LOG_NOISE])
        for row, spread, normal in zip(state, spreads, self._normal(), strict=True):
            row += spread * normal
        self.pose = pose
        self._gaussian = None

    def positions(self, pose: Reckoned) -> Array:
        """Where each was, or will be, when the odometry is at a pose close by."""
        return _carried(self._state, Movement.between(self.pose, pose))

    def update(self, log_likelihood: Array) -> None:
        """Of each particle."""
        self.weights = softmax(log_of(self.weights) + log_likelihood)
        self._gaussian = None
        # The effective number of particles is 1 / sum(w^2).
        if self.weights @ self.weights > 2 / _PARTICLES:
            self._resample()

    def gaussian(self) -> Gaussian:
        self._gaussian = self._gaussian or self._moments()
        return self._gaussian

    def _moments(self) -> Gaussian:
        state = self._state
        rotation = state[ROTATION]
        # Angles have a mean only once they are all within half a turn of it.
        cos, sin = _direction(rotation) @ self.weights
        middle = math.atan2(sin, cos)
        rotation -= math.tau * np.rint((rotation - middle) / math.tau)
        mean = state @ self.weights
        apart = state - mean[:, None]
        return Gaussian(self.pose, mean, (apart * self.weights) @ apart.T)

    def _resample(self) -> None:
        """With Liu and West's kernel, which parts the copies and keeps the mean and covariance."""
        _, mean, covariance = self.gaussian()
        root = np.linalg.cholesky(covariance + NEGLIGIBLE_COVARIANCE)
        apart = self._state[:, self._draw(self.weights)] - mean[:, None]
        # x <- mean + sqrt(1 - h^2) (x - mean) + h N(0, covariance)
        h = settings.KERNEL_WIDTH
        self._state = mean[:, None] + math.sqrt(1 - h**2) * apart + h * root @ self._normal()
        self.weights = np.full(_PARTICLES, 1 / _PARTICLES)

    def _draw(self, weights: Array) -> Array:
        """Systematic resampling."""
        ladder = (self._random.random() + np.arange(_PARTICLES)) / _PARTICLES
        return np.minimum(weights.cumsum().searchsorted(ladder), len(weights) - 1)

    def _normal(self) -> Array:
        return self._random.standard_normal((_STATES, _PARTICLES), np.float32)
