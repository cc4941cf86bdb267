"""Arithmetic on probabilities. On arrays as small as a fix's, SciPy's own is slower."""

import math

import numpy as np

from qaknn.core.scan import Array


def softmax(log_weights: Array, axis: int | None = None) -> Array:
    weights = np.exp(log_weights - log_weights.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def log_of(weights: Array) -> Array:
    """Finite even where a weight has come down to 0."""
    return np.log(weights + 1e-300)


def log_sum_exp(log_weights: Array) -> float:
    peak = log_weights.max()
    return float(peak + np.log(np.exp(log_weights - peak).sum()))


def log_add_exp(first: Array, second: Array) -> Array:
    """As np.logaddexp, which is not vectorised."""
    return np.maximum(first, second) + np.log(1 + np.exp(-np.abs(first - second)))


class StudentT:
    """Student's t over a floor, with `nu` degrees of freedom and the scale 1 / sqrt(precision)."""

    def __init__(self, precision: Array, nu: int, floor: float) -> None:
        height = math.gamma((nu + 1) / 2) / math.gamma(nu / 2) / math.sqrt(nu * math.pi)
        self._peak = height * np.sqrt(precision)
        self._precision = precision
        self._nu = nu
        self._floor = floor

    def density(self, residual: Array) -> Array:
        """In place where it can be, as most of the time of a fix is spent here."""
        # p(r) = peak / (1 + precision r^2 / nu)^((nu + 1) / 2) + floor
        base = np.square(residual)
        base *= self._precision
        base *= 1 / self._nu
        base += 1
        power = _half_power(base, self._nu + 1)
        np.divide(self._peak, power, out=power)
        power += self._floor
        return power

    def log_density(self, residual: Array) -> Array:
        return np.log(self.density(residual))


@np.errstate(over="ignore")  # infinity rightly leaves only the floor
def _half_power(base: Array, halves: int) -> Array:
    """base^(halves / 2) by repeated squaring, which is several times quicker than **."""
    power = base.copy()
    for bit in f"{halves // 2:b}"[1:]:
        power *= power
        if bit == "1":
            power *= base
    return power * np.sqrt(base) if halves % 2 else power
