import numpy as np
import pytest

from qaknn.methods import METHODS, method_class
from qaknn.methods.quartile_knn import BestQuartile
from tests.helpers import survey_of


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_ragged_surveys_and_windows_give_a_position_on_a_surveyed_floor(method, seed):
    rng = np.random.default_rng(seed)

    def scans(count):
        levels = rng.integers(-95, -30, (count, 6)).astype(float)
        lost = (rng.random(levels.shape) < 0.3) | (rng.random(6) < 0.3)
        levels[lost & (np.arange(6) > 2)] = levels[:, 5] = np.nan
        return levels

    places = [(*rng.uniform(0, 9, 2), int(rng.integers(2))) for _ in range(1 + 3 * seed)]
    aps = [(0, 0, 2), (9, 0, 2), (0, 9, 2), (np.nan,) * 3, (9, 9, 2), (4, 4, 2)]
    survey = survey_of({place: scans(rng.integers(1, 35)) for place in places}, ap_xyz=aps)
    fitted = method_class(method)(survey)
    one_ap = np.array([[-50] + [np.nan] * 5])
    for window in (scans(1), scans(10), scans(200), one_ap, np.full((3, 6), -1.0)):
        found = fitted.locate(window)
        assert np.isfinite([found.x, found.y]).all()
        assert found.floor in {place[2] for place in places}
    assert fitted.locate(np.array([[np.nan] * 5 + [-50]])) is None


def test_the_best_quartile_is_the_one_that_parts_the_rps():
    low, high = [-70] * 4 + [-50] * 6, [-50] * 6 + [-30] * 4
    plain = np.full((10, 2), -50)
    fitted = BestQuartile(survey_of({(0, 0): plain, (1, 0): np.transpose([low, high])}))
    assert fitted.chosen.tolist() == [0, 5]
