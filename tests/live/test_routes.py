import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qaknn.core.assembly import Snapshot
from qaknn.core.errors import SiteError
from qaknn.core.routes import helpful_order, suggested_route
from qaknn.core.templates import planned, room
from qaknn.core.zones import contains


def ordered(layout, names=None):
    return helpful_order(Snapshot(layout), layout.rps if names is None else names)


def spots(layout, names):
    return [(layout.rps[name].x, layout.rps[name].y) for name in names]


def test_a_tenth_of_a_hall_leaves_no_part_of_it_far_from_a_capture():
    hall = planned(room((20, 10), (20, 10), 6))
    order = np.array(spots(hall, ordered(hall)))
    gaps_m = np.linalg.norm(order[:, None] - order[:20], axis=2).min(axis=1)
    assert gaps_m.max() < 3.2  # row by row it would be 9 m
    walked_m = sum(math.dist(*leg) for leg in pairwise(order))
    assert walked_m < 3 * len(order)  # at random it would be 8 m for each


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3, st.booleans()), max_size=25), st.randoms())
def test_each_rp_comes_once_and_captures_do_not_change_the_order(rps, random):
    keys = "x", "y", "floor", "test"
    layout = planned(
        {"rps": {f"p{n}": dict(zip(keys, rp, strict=True)) for n, rp in enumerate(rps)}}
    )
    order = ordered(layout)
    assert sorted(order) == sorted(layout.rps)
    assert order == sorted(order, key=lambda name: layout.rps[name].test)
    left = random.sample(order, len(order) // 2)
    assert ordered(layout, left) == [name for name in order if name in left]


def test_each_lap_takes_the_stairs_once():
    rps = {f"p{n}": {"x": n % 5, "y": n // 5 % 4, "floor": n // 20} for n in range(40)}
    layout = planned({"rps": rps})
    floors = [layout.rps[name].floor for name in ordered(layout)]
    assert floors == [0] * 5 + [1] * 10 + [0] * 15 + [1] * 10


def test_a_route_goes_to_and_fro_over_the_rps_or_else_the_room():
    over_rps = suggested_route(planned(room((4, 2), (4, 2), 4)))
    assert over_rps == [(0.5, 0.5), (3.5, 0.5), (3.5, 1.5), (0.5, 1.5)]
    in_room = suggested_route(planned({"room": {"width_m": 3, "depth_m": 6}}))
    assert in_room == [(0.8, 0.4), (0.8, 5.6), (2.2, 5.6), (2.2, 0.4)]


def test_a_route_keeps_to_the_zones_of_its_floor():
    ell = [(0, 0), (6, 0), (6, 3), (3, 3), (3, 6), (0, 6)]
    shed = {"polygon": [(9, 9), (12, 9), (12, 12)], "floor": 0}
    layout = planned({"zones": {"hall": {"polygon": ell, "floor": 1}, "shed": shed}})
    assert all(contains(ell, x, y) for x, y in suggested_route(layout, 1))
    with pytest.raises(SiteError, match="from 0, 1"):
        suggested_route(layout)
    with pytest.raises(SiteError, match="Give the route's corners"):
        suggested_route(planned({"zones": {"hall": {}}}))
