"""What a room would give, before anything is bought."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from qaknn.core.assembly import Snapshot, area_of
from qaknn.core.errors import SiteError
from qaknn.core.layout import Layout
from qaknn.core.limits import MAX_CELLS
from qaknn.core.survey import Outline, Place, Stay, Survey
from qaknn.core.zones import Zones, contains
from qaknn.evaluation.scores import CENTRE, Score, score
from qaknn.evaluation.trials import Trial
from qaknn.methods.path_loss import fit_curve
from qaknn.simulation.building import FLOOR_DB, WALL_DB, Building
from qaknn.simulation.radio import Propagation, SimulatedRadio

PropagationModel = Callable[[int, np.random.Generator], Propagation]  # from the number of APs

_MOST_DRAWS = 1000  # for a spot indoors, since an outline may enclose nothing


@dataclass(frozen=True)
class Simulation:
    layout: Layout
    model: PropagationModel
    test_points: int = 16
    repeats: int = 10
    seed: int = 0
    wall_db: float = WALL_DB
    floor_db: float = FLOOR_DB

    def trials(self, places: Sequence[Place] | None = None) -> Iterator[Trial]:
        """Each repeat is another room of this shape, with its own radio and test points.

        The survey is of these places, or else of every RP. They do not change what is asked.
        """
        area = area_of(self.layout)
        building = Building(self.layout, self.wall_db, self.floor_db)
        surveyed = area.rps if places is None else places
        for repeat in range(self.repeats):
            rng = np.random.default_rng([self.seed, repeat])
            spots = random_spots(self.layout, self.test_points, rng)
            radio = _radio(self.layout, self.model, rng, building)
            window = self.layout.locating.window
            windows = np.array([radio.scans(at.x, at.y, window, at.floor) for at in spots])
            yield Trial(_survey(self.layout, surveyed, radio), windows, spots)

    def run(
        self, methods: Sequence[str], k: int | None = None, places: Sequence[Place] | None = None
    ) -> dict[str, dict[str, Any]]:
        """For each method: the mean error, its spread over the repeats, and its 95th centile.

        Also how often the floor and the zone are right, where the layout has any.
        """
        scores: dict[str, list[Score]] = {method: [] for method in (*methods, CENTRE)}
        for trial in self.trials(places):
            for method, by_repeat in scores.items():
                by_repeat.append(score(method, [trial], k))
        return {method: self._summary(by_repeat) for method, by_repeat in scores.items()}

    def _summary(self, by_repeat: list[Score]) -> dict[str, Any]:
        errors_m = np.array([each.errors_m for each in by_repeat])
        pairs = [
            pair for each in by_repeat for pair in zip(each.truth, each.estimates, strict=True)
        ]
        zones = Zones(self.layout)
        on_floor = [true.floor == found.floor for true, found in pairs]
        in_zone = [
            zone == zones.at(found.x, found.y, found.floor)
            for true, found in pairs
            if (zone := zones.at(true.x, true.y, true.floor))
        ]
        return {
            "mean_m": float(errors_m.mean()),
            "spread_m": float(errors_m.mean(axis=1).std()),
            "p95_m": float(np.quantile(errors_m, 0.95)),
            "right_floor": float(np.mean(on_floor)) if len(self.layout.floors()) > 1 else None,
            "right_zone": float(np.mean(in_zone)) if in_zone else None,
        }


def random_spots(layout: Layout, count: int, rng: np.random.Generator) -> list[Place]:
    """Evenly over the floors, and on each within the room or the zones, if it has any."""
    area = area_of(layout)
    placed: list[Place | Outline] = [*area.rps, *area.outlines]
    floors = list(dict.fromkeys(thing.floor for thing in placed)) or [None]
    corner, opposite = np.reshape(layout.bounds(), (2, 2))
    spots = []
    for floor in islice(cycle(floors), count):
        outlines = [outline.corners for outline in area.outlines if outline.floor == floor]
        for _ in range(_MOST_DRAWS):
            x, y = rng.uniform(corner, opposite, 2).tolist()
            if not outlines or any(contains(corners, x, y) for corners in outlines):
                break
        spots.append(Place("test", x, y, floor))
    return spots


def simulated_survey(
    layout: Layout, places: Sequence[Place], model: PropagationModel, rng: np.random.Generator
) -> tuple[SimulatedRadio, Survey]:
    radio = _radio(layout, model, rng, Building(layout))
    return radio, _survey(layout, places, radio)


def _radio(
    layout: Layout, model: PropagationModel, rng: np.random.Generator, building: Building
) -> SimulatedRadio:
    height_m = layout.room.wsta_height_m or 0.0
    aps = layout.aps.values()
    ap_xyz = np.array([(ap.x, ap.y, height_m if ap.z is None else ap.z) for ap in aps], float)
    if not aps or np.isnan(ap_xyz).any():
        raise SiteError(
            "The simulator needs APs, each with an x and a y. Add them, or try a room with "
            "--room and --aps alone."
        )
    return SimulatedRadio(ap_xyz, height_m, model(len(aps), rng), rng, building)


def _survey(layout: Layout, places: Sequence[Place], radio: SimulatedRadio) -> Survey:
    scans = layout.locating.scans_per_capture
    if len(places) * len(layout.aps) * scans > MAX_CELLS:
        raise SiteError(f"That is over {MAX_CELLS:,} readings, the limit. Use fewer RPs or APs.")
    listened = np.ones(len(layout.aps), bool)
    stays = [Stay(at, radio.scans(at.x, at.y, scans, at.floor), listened) for at in places]
    # The site's own path loss was measured on another radio than this one.
    return replace(Snapshot(layout).survey, stays=stays, path_loss=None)


def given_model(
    realistic: bool, exponent: float | None, sigma_db: float | None
) -> PropagationModel:
    def model(aps: int, rng: np.random.Generator) -> Propagation:
        usual = Propagation.realistic(aps, rng) if realistic else Propagation.paper(aps)
        return usual.but(exponent, sigma_db)

    return model


def fitted_model(survey: Survey, realistic: bool) -> PropagationModel:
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
