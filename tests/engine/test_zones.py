from qaknn.core.fix import Fix
from qaknn.core.rooms import planned
from qaknn.core.zones import Zones
from qaknn.engine.zone_filter import ZoneFilter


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
