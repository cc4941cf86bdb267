import numpy as np
import pytest

from qaknn.cli.output import describe
from qaknn.core.fix import Belief, Fix
from qaknn.core.templates import planned
from qaknn.core.zones import Zones
from qaknn.methods.method import Estimate
from qaknn.store.locator import Locator
from qaknn.tracking.zone_state import ZoneFilter


def square(left, side, **more):
    return {"polygon": [[left, 0], [left + side, 0], [left + side, side], [left, side]], **more}


def test_the_smallest_polygon_wins_and_then_the_nearest_label():
    rps = {"a": {"x": 20, "y": 0, "floor": 1, "zone": "hall"}, "b": {"x": 30, "y": 0, "floor": 1}}
    polygons = {"room": square(0, 5), "desk": square(1, 1, floor=1)}
    zones = Zones(planned({"rps": rps, "zones": polygons}))
    asked = [(1.5, 0.5, 1), (1.5, 0.5, 2), (4, 4, 1), (21, 0, 1), (29, 0, 1), (21, 0, 2)]
    assert [zones.at(*spot) for spot in asked] == ["desk", "room", "room", "hall", None, None]


def followed(xs, step_s):
    zones = Zones(planned({"zones": {"left": square(0, 5), "right": square(5, 5)}}))
    fixes = [
        Fix(x=x, y=2.5, radius_m=1, zone=zones.at(x, 2.5, None), status="ok", method="") for x in xs
    ]
    steady = ZoneFilter(zones)
    return [steady.update(n * step_s, fix) for n, fix in enumerate(fixes)]


def test_jitter_and_one_wild_fix_change_nothing():
    assert set(followed([4.9, 5.3, 5.2, 4.8, 8, 4.9] * 50, 2.1)) == {"left"}


def test_a_long_step_over_the_line_shows_sooner_than_a_short_one():
    assert followed([4, 7, 7, 7], 2.1).index("right") == 2
    assert followed([4] + [5.2] * 12, 2.1).index("right") == 10


def test_a_zone_is_as_likely_as_the_spots_that_are_in_it():
    rps = {"a": {"x": 9, "y": 0, "floor": 1, "zone": "hall"}, "b": {"x": 9, "y": 9, "floor": 1}}
    polygons = {"room": square(0, 5), "desk": square(1, 3, floor=1)}
    zones = Zones(planned({"rps": rps, "zones": polygons}))
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(900))
    belief = Belief(rng.uniform(0, 10, (900, 2)), rng.integers(0, 2, 900), (1, 2), 0.3, weights)
    spots = zip(belief.xy.tolist(), belief.floor_index, strict=True)
    names = np.array([zones.at(*xy, belief.floors[floor]) for xy, floor in spots])
    expected = {name: weights[names == name].sum() for name in ("room", "hall", "desk")}
    found = zones.probabilities(belief)
    assert found == pytest.approx(expected, abs=1e-3)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def believed(chances_of_right, step_s):
    """With a circle so wide that it always reaches into both zones."""
    steady = ZoneFilter(Zones(planned({"zones": {"left": square(0, 5), "right": square(5, 5)}})))
    belief = Belief(np.zeros((1, 2)), np.zeros(1, int), (None,), 1, np.ones(1))
    zones = []
    for number, chance in enumerate(chances_of_right):
        fix = Fix(
            x=5,
            y=2.5,
            radius_m=20,
            zone="right" if chance > 0.5 else "left",
            zone_probabilities={"left": 1 - chance, "right": chance},
            belief=belief,
            status="ok",
            method="",
        )
        zones.append(steady.update(number * step_s, fix))
    return zones


@pytest.mark.parametrize("step_s", [0.15, 2.1])
def test_a_doubt_or_one_wild_fix_changes_nothing_and_a_likely_zone_takes_over(step_s):
    assert set(believed([0.4, 0.6, 0.6, 0.3, 1, 0.3, 0.4] * 50, step_s)) == {"left"}
    sure = believed([0] + [0.99] * 50, step_s).index("right")
    assert sure < believed([0] + [0.8] * 50, step_s).index("right")


def test_a_fix_that_matches_nowhere_names_no_zone(small):
    small.edit({"zones": {"all": square(0, 9)}})
    locator = Locator(small)
    assert locator.fix(Estimate(1, 1)).zone == "all"
    stranger = locator.fix(Estimate(1, 1, status="no-match"))
    assert stranger.zone is None
    steady = ZoneFilter(locator.zones)
    assert steady.update(0, locator.fix(Estimate(1, 1))) == "all"
    assert steady.update(1, stranger) is None


@pytest.mark.parametrize(("chance", "shown"), [(0.9, "desk"), (0.55, "desk (55%) or sofa (45%)")])
def test_the_terminal_shows_a_doubt_as_a_doubt(chance, shown):
    chances = {"desk": chance, "sofa": 1 - chance}
    fix = Fix(
        zone="desk", zone_probability=chance, zone_probabilities=chances, status="ok", method=""
    )
    assert describe(fix) == shown
