import numpy as np
import pytest

from tests.methods.simulated import SITES, Simulation, scans_along, tracked


@pytest.fixture(scope="module")
def hall():
    """Its map, and ten minutes of walking in it."""
    simulation = Simulation(SITES["20 by 15 m, 12 APs"], seed=10)
    method = simulation.surveyed()
    route = np.concatenate([simulation.route(2) for _ in range(10)])
    return method, route, scans_along(simulation.radio, route)


def stale_spots(method, scans):
    fixes = tracked(method, scans, 2)
    spots = {spot[:2] for fix in fixes for finding in fix.findings for spot in finding.spots}
    return np.array(list(spots))


def test_new_shadows_in_one_corner_are_found_there(hall):
    method, route, scans = hall
    in_corner = (route < (10, 7.5)).all(axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    waves = np.einsum("sd,wda->swa", route, rng.normal(size=(32, 2, 12)) / 1.5)
    shadows_db = 10 * np.cos(waves + rng.uniform(0, 2 * np.pi, (32, 12))).sum(axis=1) / 4
    spots = stale_spots(method, scans + in_corner * shadows_db)
    # The new shadows misplace fixes too, so other spots are named as well.
    assert (spots < (10, 7.5)).all(axis=1).sum() >= 3


def test_half_of_the_aps_gone_is_stale(hall):
    method, _, scans = hall
    assert len(stale_spots(method, np.where(np.arange(12) % 2, scans, np.nan))) >= 5


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda scans: scans, id="nothing"),
        pytest.param(lambda scans: scans - 9, id="another receiver"),
        pytest.param(lambda scans: scans + 15 * np.eye(12)[3], id="a shift"),
        pytest.param(lambda scans: scans[:, [6, *range(1, 6), 0, *range(7, 12)]], id="a swap"),
        pytest.param(lambda scans: np.where(np.arange(12) < 2, np.nan, scans), id="two dead"),
        pytest.param(lambda scans: 0 * scans + scans[0] + np.tile([9, -9], 6), id="in a drawer"),
    ],
)
def test_what_has_another_cause_is_not_stale(hall, change):
    method, _, scans = hall
    assert len(stale_spots(method, change(scans))) == 0
