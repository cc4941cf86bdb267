from itertools import pairwise

import numpy as np
import pytest

from qaknn.cli.output import describe
from qaknn.core.fix import Belief, Fix
from qaknn.core.scan import Scan
from qaknn.core.templates import planned
from qaknn.core.zones import Zones
from qaknn.methods.method import Estimate
from qaknn.store.locator import Locator
from qaknn.tracking.zone_state import ZoneState


def square(left, side, **more):
    return {"polygon": [[left, 0], [left + side, 0], [left + side, side], [left, side]], **more}


def test_the_smallest_polygon_wins_and_then_the_nearest_label():
    rps = {"a": {"x": 20, "y": 0, "floor": 1, "zone": "hall"}, "b": {"x": 30, "y": 0, "floor": 1}}
    polygons = {"room": square(0, 5), "desk": square(1, 1, floor=1)}
    zones = Zones(planned({"rps": rps, "zones": polygons}))
    asked = [(1.5, 0.5, 1), (1.5, 0.5, 2), (4, 4, 1), (21, 0, 1), (29, 0, 1), (21, 0, 2)]
    assert [zones.at(*spot) for spot in asked] == ["desk", "room", "room", "hall", None, None]


@pytest.fixture
def halves(small):
    small.edit({"zones": {"left": square(0, 5), "right": square(5, 5)}})
    return small


def followed(model, estimates, step_s=2.1):
    state = ZoneState()
    fixes = [model.fix(each, number * step_s) for number, each in enumerate(estimates)]
    return [model.finder.settle(fix, None, state) for fix in fixes]


def zones_along(site, xs):
    return [fix.zone for fix in followed(Locator(site), [Estimate(x, 2.5) for x in xs])]


def test_jitter_and_one_wild_fix_change_nothing(halves):
    assert set(zones_along(halves, [4.9, 5.3, 5.2, 4.8, 8, 4.9] * 50)) == {"left"}


def test_a_long_step_over_the_line_shows_sooner_than_a_short_one(halves):
    assert zones_along(halves, [4, 7, 7, 7]).index("right") == 2
    assert 8 <= zones_along(halves, [4] + [5.2] * 12).index("right") <= 10


def test_walking_to_and_fro_is_never_damped(halves):
    assert zones_along(halves, ([3.7] * 6 + [6.3] * 6) * 20)[5::6] == ["left", "right"] * 20


def test_a_believed_position_stays_in_the_zone_that_is_held_and_a_papers_is_untouched(halves):
    spots = np.array([[1, 2.5], [4.9, 2.5], [5.3, 2.5]])

    def estimate(x, weights):
        belief = Belief(spots, np.zeros(3, int), (None,), 0.4, np.array(weights))
        return Estimate(x, 2.5, radius_m=1, covariance_m2=((1, 0), (0, 1)), belief=belief)

    model = Locator(halves)
    _, held = followed(model, [estimate(1, [1, 0, 0]), estimate(5.3, [0.4, 0.05, 0.55])])
    assert (held.zone, held.x, held.radius_m) == ("left", 4.9, 1.4)
    assert held.covariance_m2 == ((1.16, 0), (0, 1))
    _, held = followed(model, [Estimate(1, 2.5), Estimate(5.3, 2.5)])
    assert (held.zone, held.x, held.zone_probability) == ("left", 5.3, None)


def test_a_zone_is_as_likely_as_the_spots_that_are_in_it():
    rps = {"a": {"x": 9, "y": 0, "floor": 1, "zone": "hall"}, "b": {"x": 9, "y": 9, "floor": 1}}
    polygons = {"room": square(0, 5), "desk": square(1, 3, floor=1)}
    zones = Zones(planned({"rps": rps, "zones": polygons}))
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(900))
    belief = Belief(rng.uniform(0, 10, (900, 2)), rng.integers(0, 2, 900), (1, 2), 0.3, weights)
    spots = zip(belief.xy.tolist(), belief.floor_index, strict=True)
    names = np.array([zones.at(*xy, belief.floors[floor]) for xy, floor in spots])
    expected = {name: weights[names == name].sum() for name in ("room", "hall", "desk", None)}
    assert zones.probabilities(belief) == pytest.approx(expected)


def settled(probabilities, step_s):
    state = ZoneState()
    return [
        state.update(Fix(time=number * step_s, status="ok", method=""), each)
        for number, each in enumerate(probabilities)
    ]


def believed(shares_of_right, step_s):
    return settled([{"left": 1 - p, "right": p} for p in shares_of_right], step_s)


@pytest.mark.parametrize("step_s", [0.15, 2.1])
def test_a_doubt_or_one_wild_fix_changes_nothing_and_a_likely_zone_takes_over(step_s):
    assert set(believed([0.4, 0.6, 0.6, 0.3, 1, 0.3, 0.1, 0.1] * 50, step_s)) == {"left"}
    sure = believed([0] + [0.99] * 50, step_s).index("right")
    assert sure < believed([0] + [0.75] * 50, step_s).index("right")


@pytest.mark.parametrize("step_s", [0.15, 2.1, 30])
@pytest.mark.parametrize(("held", "best"), [("door", "desk"), (None, "desk"), ("door", None)])
def test_a_zone_that_stays_unlikely_gives_way(held, best, step_s):
    doubtful = {held: 0.16, best: 0.43, "sofa": 0.41}
    assert settled([{held: 1}] + [doubtful] * round(30 / step_s), step_s)[-1] == best


@pytest.mark.parametrize("dwell_s", [10, 60, 600])
def test_a_day_on_a_border_is_damped_and_a_sure_move_still_shows(dwell_s):
    swaps = np.random.default_rng(dwell_s).random(86_400 // 5) < 5 / dwell_s
    day = np.where(swaps.cumsum() % 2, 0.75, 0.25).tolist()
    zones = settled([{"left": 1 - p, "right": p} for p in day] + [{"loft": 1}] * 2, 5)
    assert 2 < sum(one != other for one, other in pairwise(zones)) < 80
    assert zones[-1] == "loft"


def test_a_fix_that_matches_nowhere_names_no_zone(halves):
    fixes = followed(Locator(halves), [Estimate(1, 1), Estimate(1, 1, status="no-match")])
    assert [fix.zone for fix in fixes] == ["left", None]


@pytest.mark.parametrize("method", ["radio-map", "mean-knn"])
def test_the_current_fix_follows_a_renamed_zone_with_no_new_scan(small, method):
    small.edit({"zones": {"left": square(-1, 9)}})
    before = Locator(small, method)
    tracker = before.tracker()
    assert tracker.current() is None
    fix = tracker.update(Scan(0, {"A": -41, "B": -60, "C": -70}))
    assert fix.zone == "left"
    small.edit({"zones": {"left": None, "den": square(-1, 9)}})
    now = Locator(small, method, previous=before).tracker(tracker).current()
    assert (now.zone, now.x, now.radius_m) == ("den", fix.x, fix.radius_m)


def test_an_ap_that_was_not_asked_for_differs_from_one_that_was_not_heard(small):
    bssids = {"B": "02:00:00:00:00:02", "C": "02:00:00:00:00:03"}
    small.edit({"aps": {ap: {"bssid": bssid} for ap, bssid in bssids.items()}})
    model = Locator(small)
    levels = {"A": -50, bssids["B"]: -50}
    asked = Scan(0, levels, listened=frozenset([bssids["B"]]))
    assert model.readings([asked])[1].tolist() == [[True, True, False]]
    assert model.locate(Scan(0, levels)) == model.locate(levels)
    for locate in (
        model.locate,
        lambda scan: model.tracker().update(scan),
        lambda scan: next(model.smooth([scan])),
    ):
        assert locate(asked) != locate(Scan(0, levels))


@pytest.mark.parametrize(("chance", "shown"), [(0.9, "desk"), (0.55, "desk (55%) or sofa (45%)")])
def test_the_terminal_shows_a_doubt_as_a_doubt(chance, shown):
    chances = {"desk": chance, "sofa": 1 - chance}
    fix = Fix(
        zone="desk", zone_probability=chance, zone_probabilities=chances, status="ok", method=""
    )
    assert describe(fix) == shown
