"""Log-normal shadowing: equations 7 and 8 of the QA-kNN paper."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from qaknn.core.names import Floor
from qaknn.core.scan import Array
from qaknn.simulation.building import STOREY_M, Building

_LEVEL_AT_1_M_DBM = -42.0
_BEACON_AT_1_M_DBM = -59.0
_SENSITIVITY_DBM = -98.0
_NEAREST_M = 0.3
# What is fixed in space is partly walls and furniture, which change over metres, and mostly
# reflections, which change over a wavelength or two: (share of the variance, metres).
_SHADOW_SCALES = ((0.35, 2.0), (0.65, 0.2))
_WAVES_PER_SCALE = 64
_FIELDS_APART_M = 10_000  # each floor has its own shadows, from a far part of the same field


@dataclass(frozen=True)
class Propagation:
    """Each field has a value for each AP."""

    level_1m_dbm: Array
    exponent: Array
    fixed_sigma_db: Array  # the same at every visit to a spot
    scan_sigma_db: Array  # drawn afresh for each scan
    like_a_receiver: bool  # whole dBm, a sensitivity limit and the odd lost packet

    @classmethod
    def paper(cls, aps: int) -> Self:
        """All noise is drawn afresh, so averaging removes it. That flatters every method."""
        same = np.ones(aps)
        return cls(
            level_1m_dbm=_LEVEL_AT_1_M_DBM * same,
            exponent=2 * same,
            fixed_sigma_db=0 * same,
            scan_sigma_db=3 * same,
            like_a_receiver=False,
        )

    @classmethod
    def realistic(cls, aps: int, rng: np.random.Generator) -> Self:
        """The ranges measured over the eight APs in the paper's own data."""
        return cls(
            level_1m_dbm=np.full(aps, _LEVEL_AT_1_M_DBM),
            exponent=rng.uniform(1.0, 3.8, aps),
            fixed_sigma_db=rng.uniform(3.5, 6.1, aps),
            scan_sigma_db=rng.uniform(1.1, 1.4, aps),
            like_a_receiver=True,
        )

    @classmethod
    def bluetooth(cls, receivers: int) -> Self:
        """Assumed. Packets take turns on three channels, so they differ more than scans do."""
        same = np.ones(receivers)
        return cls(
            level_1m_dbm=_BEACON_AT_1_M_DBM * same,
            exponent=2 * same,
            fixed_sigma_db=3 * same,
            scan_sigma_db=4 * same,
            like_a_receiver=True,
        )

    def but(self, exponent: float | None, sigma_db: float | None) -> Self:
        """With these for every AP. Sigma is the shadowing, be that fixed or drawn afresh."""
        shadowing = "fixed_sigma_db" if self.like_a_receiver else "scan_sigma_db"
        given = {"exponent": exponent, shadowing: sigma_db}
        changes: dict[str, Any] = {
            name: np.full(len(self.exponent), value)
            for name, value in given.items()
            if value is not None
        }
        return replace(self, **changes)


class SimulatedRadio:
    def __init__(
        self,
        ap_xyz: Array,
        height_m: float,
        propagation: Propagation,
        rng: np.random.Generator,
        building: Building | None = None,
    ) -> None:
        """Heights are above a thing's own floor. With no building, all is one open space."""
        self._building = building
        self._ap_xyz = ap_xyz
        self._height_m = height_m
        self._model = propagation
        self._rng = rng
        # A sum of random plane waves is a smooth Gaussian field that needs no grid.
        shares, lengths_m = np.repeat(_SHADOW_SCALES, _WAVES_PER_SCALE, axis=0).T
        shape = len(ap_xyz), len(shares)
        self._waves = rng.normal(size=(*shape, 2)) / lengths_m[:, None]
        self._phases = rng.uniform(0, 2 * np.pi, shape)
        self._amplitudes = np.sqrt(2 * shares / _WAVES_PER_SCALE)

    def mean_dbm(self, x: float, y: float, floor: Floor = None) -> Array:
        model = self._model
        to_aps_m = self._ap_xyz - (x, y, self._height_m)
        loss_db = np.zeros(len(to_aps_m))
        storey = 0
        if building := self._building:
            storey = building.storey(floor)
            to_aps_m[:, 2] += STOREY_M * (building.ap_storeys - storey)
            loss_db = building.loss_db(self._ap_xyz[:, :2], x, y, storey)
        distance_m = np.linalg.norm(to_aps_m, axis=1)
        # RSSI = C - 10 n log10(d) - walls and floors + sigma S(p)
        loss_db = loss_db + 10 * model.exponent * np.log10(np.maximum(distance_m, _NEAREST_M))
        in_field = x + _FIELDS_APART_M * storey, y
        # S(p) = sum(a cos(k . p + phase)), whose variance is sum(a^2) / 2 = 1
        shadow = np.cos(self._waves @ in_field + self._phases) @ self._amplitudes
        return model.level_1m_dbm - loss_db + model.fixed_sigma_db * shadow

    def scans(self, x: float, y: float, count: int, floor: Floor = None) -> Array:
        shape = count, len(self._ap_xyz)
        noise_db = self._model.scan_sigma_db * self._rng.normal(size=shape)
        levels = self.mean_dbm(x, y, floor) + noise_db
        if not self._model.like_a_receiver:
            return levels
        heard = (levels >= _SENSITIVITY_DBM) & (self._rng.random(shape) > 0.01)
        return np.where(heard, np.minimum(levels.round(), -10), np.nan)
