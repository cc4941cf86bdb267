"""How often a change to the APs is named rightly after a minute's walk, in simulated rooms."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qaknn.core import templates
from qaknn.core.assembly import Snapshot, area_of
from qaknn.core.routes import helpful_order
from qaknn.core.scan import FAST_SCAN_S, PLAIN_SCAN_S, Array
from qaknn.core.survey import Place, Stay, Survey, distances_along_m
from qaknn.methods.radio_map.method import RadioMap
from qaknn.simulation.radio import Propagation, SimulatedRadio
from tools.blocks import Cells

_ROOMS = (((5.0, 4.0), (4, 4), 6), ((10.0, 8.0), (6, 5), 8), ((20.0, 15.0), (6, 5), 6))
_SEEDS = range(100, 110)
_SPEED_M_PER_S = 0.9
_SHIFT_DB = -10
# The RPs that are captured, where None is all of them, and the time of a scan.
_SURVEYS = ((None, FAST_SCAN_S), (None, PLAIN_SCAN_S), (8, PLAIN_SCAN_S), (4, PLAIN_SCAN_S))
_CHANGES = ("swapped", "shifted", "moved")
_SCANS_AT_AN_RP = 10


def table(_datasets: Path) -> Iterator[Cells]:
    yield (
        "RPs captured",
        "One scan takes",
        "Two swapped",
        "One weaker",
        "One moved",
        "Named wrongly",
        "False alarms",
    )
    for rps, step_s in _SURVEYS:
        outcomes: Counter[tuple[str, str]] = Counter()
        for size_m, grid, aps in _ROOMS:
            for seed in _SEEDS:
                outcomes.update(_trial(size_m, grid, aps, seed, step_s, rps))
        yield (
            str(rps or "all"),
            f"{step_s} s",
            *(str(outcomes[change, "right"]) for change in _CHANGES),
            str(sum(outcomes[change, "wrong"] for change in _CHANGES)),
            str(outcomes["none", "wrong"]),
        )


def _trial(
    size_m: tuple[float, float],
    grid: tuple[int, int],
    aps: int,
    seed: int,
    step_s: float,
    rps: int | None,
) -> list[tuple[str, str]]:
    layout = templates.planned(templates.room(size_m, grid, aps))
    names = tuple(layout.aps)
    xyz = np.array([(ap.x, ap.y, ap.z) for ap in layout.aps.values()])
    rng = np.random.default_rng(seed)
    propagation = Propagation.realistic(aps, rng)
    radio = SimulatedRadio(xyz, 1.0, propagation, rng)
    captured = helpful_order(Snapshot(layout), list(layout.rps))[:rps]
    stays = [
        Stay(Place(name, rp.x, rp.y), radio.scans(rp.x, rp.y, _SCANS_AT_AN_RP), np.ones(aps, bool))
        for name, rp in layout.rps.items()
        if name in captured
    ]
    method = RadioMap(Survey(names, xyz, stays, area=area_of(layout)))

    times = np.arange(0, 60, step_s)
    corners = rng.uniform(0.3, np.array(size_m) - 0.3, (100, 2))
    along_m = distances_along_m(corners)
    route = np.column_stack([np.interp(_SPEED_M_PER_S * times, along_m, x) for x in corners.T])

    def walk(through: SimulatedRadio) -> Array:
        return np.concatenate([through.scans(x, y, 1) for x, y in route])

    first, second = sorted(rng.choice(aps, 2, replace=False).tolist())
    healthy = walk(radio)
    swapped = healthy.copy()
    swapped[:, [first, second]] = healthy[:, [second, first]]
    across_xyz = xyz.copy()
    across_xyz[first, :2] = size_m - xyz[first, :2]
    moved = healthy.copy()
    moved[:, first] = walk(SimulatedRadio(across_xyz, 1.0, propagation, rng))[:, first]
    cases = {
        "none": (healthy, []),
        "swapped": (swapped, [("swapped", (names[first], names[second]))]),
        "shifted": (healthy + _SHIFT_DB * np.eye(aps)[first], [("shifted", (names[first],))]),
        "moved": (moved, [("moved", (names[first],))]),
    }
    outcomes = []
    for change, (scans, expected) in cases.items():
        tracker = method.tracker()
        fixes = [tracker.update(time, scan) for time, scan in zip(times, scans, strict=True)]
        judged = fixes[-1:] if expected else fixes  # a false alarm counts however short it is
        found = [(each.kind, each.aps) for fix in judged if fix for each in fix.findings]
        outcomes.append((change, "right" if found == expected else "wrong" if found else "missed"))
    return outcomes
