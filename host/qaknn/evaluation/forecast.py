"""What a room would give, before anything is bought."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout
from qaknn.core.limits import MAX_CELLS
from qaknn.core.scan import Array
from qaknn.core.survey import Place, Stay, Survey
from qaknn.evaluation.scores import CENTRE, score
from qaknn.evaluation.trials import Trial
from qaknn.methods.path_loss import fit_curve
from qaknn.simulation.radio import Propagation, Radio

Model = Callable[[int, np.random.Generator], Propagation]  # from the number of APs


@dataclass(frozen=True)
class Simulation:
    layout: Layout
    model: Model
    test_points: int = 16
    repeats: int = 10
    seed: int = 0

    def trials(self) -> Iterator[Trial]:
        """Each repeat is another room of this shape, with its own radio and test points."""
        rps = {name: rp for name, rp in self.layout.rps.items() if not rp.test}
        if not rps or len({rp.floor for rp in rps.values()}) > 1:
            raise SiteError("The simulator needs RPs, all on one floor. Try --room and --grid.")
        corner, opposite = np.reshape(self.layout.bounds(), (2, 2))
        places = [Place(name, rp.x, rp.y) for name, rp in rps.items()]
        for repeat in range(self.repeats):
            rng = np.random.default_rng([self.seed, repeat])
            spots = rng.uniform(corner, opposite, (self.test_points, 2)).tolist()
            radio, survey = simulated_survey(self.layout, places, self.model, rng)
            windows = np.array([radio.scans(x, y, survey.window) for x, y in spots])
            yield Trial(survey, windows, [Place("test", x, y) for x, y in spots])

    def run(self, methods: Sequence[str], k: int | None = None) -> dict[str, dict[str, Any]]:
        """For each method: the mean error, its spread over the repeats, and its 95th centile."""
        errors_m: dict[str, list[Array]] = {method: [] for method in (*methods, CENTRE)}
        for trial in self.trials():
            for method, by_repeat in errors_m.items():
                by_repeat.append(score(method, [trial], k).errors_m)
        return {
            method: {
                "mean_m": float(np.mean(by_repeat)),
                "spread_m": float(np.mean(by_repeat, axis=1).std()),
                "p95_m": float(np.quantile(by_repeat, 0.95)),
            }
            for method, by_repeat in errors_m.items()
        }


def simulated_survey(
    layout: Layout, places: Sequence[Place], model: Model, rng: np.random.Generator
) -> tuple[Radio, Survey]:
    height_m = layout.room.wsta_height_m or 0.0
    scans = layout.locating.scans_per_capture
    aps = layout.aps.values()
    ap_xyz = np.array([(ap.x, ap.y, height_m if ap.z is None else ap.z) for ap in aps], float)
    if not aps or np.isnan(ap_xyz).any():
        raise SiteError("The simulator needs APs, each with an x and a y. Add them, or use --aps.")
    if len(places) * len(aps) * scans > MAX_CELLS:
        raise SiteError(f"That is over {MAX_CELLS:,} readings, the limit. Use fewer RPs or APs.")
    radio = Radio(ap_xyz, height_m, model(len(aps), rng), rng)
    listened = np.ones(len(aps), bool)
    survey = Survey(
        aps=tuple(layout.aps),
        ap_xyz=ap_xyz,
        stays=[Stay(place, radio.scans(place.x, place.y, scans), listened) for place in places],
        window=layout.locating.window,
        wsta_height_m=height_m,
    )
    return radio, survey


def given_model(realistic: bool, exponent: float | None, sigma_db: float | None) -> Model:
    def model(aps: int, rng: np.random.Generator) -> Propagation:
        usual = Propagation.realistic(aps, rng) if realistic else Propagation.paper(aps)
        return usual.but(exponent, sigma_db)

    return model


def fitted_model(survey: Survey, realistic: bool) -> Model:
    """Each placed AP's own curve and noise, taken in turn if more APs are simulated."""
    distances_m = survey.ap_distances_m(survey.xy)
    rows = []
    for ap in np.flatnonzero(np.isfinite(distances_m + survey.means_dbm).sum(axis=0) >= 4):
        curve = fit_curve(distances_m[:, ap], survey.means_dbm[:, ap])
        exponent, level_dbm = curve.coefficients
        scan_sigma_db = np.nanmean(survey.variances[:, ap]) ** 0.5
        rows.append((level_dbm, exponent, curve.sigma_db, scan_sigma_db))
    if not rows:
        raise SiteError(
            "A fit needs an AP with a position, heard at four RPs. Add it to site.toml."
        )

    def model(aps: int, rng: np.random.Generator) -> Propagation:
        level_dbm, exponent, fixed_db, scan_db = np.resize(rows, (aps, 4)).T
        if realistic:
            return Propagation(level_dbm, exponent, fixed_db, scan_db, like_a_receiver=True)
        # The paper draws all noise afresh: sigma^2 = fixed^2 + scan^2
        sigma_db = np.hypot(fixed_db, scan_db)
        return Propagation(level_dbm, exponent, np.zeros(aps), sigma_db, like_a_receiver=False)

    return model
