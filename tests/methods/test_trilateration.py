from dataclasses import replace

import numpy as np
import pytest

from qaknn.core.errors import MethodError
from qaknn.methods.path_loss import fit_curve
from qaknn.methods.trilateration import Trilateration, kalman_filtered
from tests.helpers import survey_of

CORNERS = np.array([(0, 0, 3), (6, 0, 2.5), (0, 5, 1), (6, 5, 3), (3, 6, 2)])


def levels(aps, x, y):
    return [-40 - 25 * np.log10(np.linalg.norm(aps - (x, y, 1), axis=1))]


def noiseless(aps):
    spots = [(x, y) for x in (1, 3, 5) for y in (1, 4)]
    survey = survey_of({spot: levels(aps, *spot) for spot in spots}, ap_xyz=aps)
    return replace(survey, wsta_height_m=1)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_without_noise_it_is_exact_with_heights(count):
    aps = CORNERS[:count]
    found = Trilateration(noiseless(aps)).locate(np.array(levels(aps, 4.2, 0.7)))
    assert (found.x, found.y, found.status) == (pytest.approx(4.2), pytest.approx(0.7), "ok")


def test_aps_in_a_line_or_without_positions_are_refused():
    with pytest.raises(MethodError, match="in a line"):
        Trilateration(noiseless(np.array([(0, 0, 2), (2, 1, 2), (6, 3.01, 2)])))
    with pytest.raises(MethodError, match="positions of three"):
        Trilateration(replace(noiseless(CORNERS), ap_xyz=np.full((5, 3), np.nan)))


def test_two_aps_give_a_doubtful_fix():
    window = np.array([[-45, np.nan, -60, np.nan, np.nan]])
    found = Trilateration(noiseless(CORNERS)).locate(window)
    assert (found.x, found.y, found.status) == (1, 1, "too-few-aps")


def test_the_filter_averages_noise_and_skips_missed_readings():
    window = np.array([[-50, np.nan, np.nan], [-54, -70, np.nan], [np.nan, np.nan, np.nan]])
    assert kalman_filtered(window) == pytest.approx([-52, -70, np.nan], abs=0.02, nan_ok=True)


def test_each_curve_recovers_its_own_shape():
    d = np.linspace(0.5, 8, 12)
    log, quadratic = (
        fit_curve(d, -41 - 23 * np.log10(d)),
        fit_curve(d, d**2 - 9 * d - 30, "quadratic"),
    )
    assert (*log.coefficients, log.r_squared) == pytest.approx((2.3, -41, 1))
    assert (*quadratic.coefficients, quadratic.r_squared) == pytest.approx((1, -9, -30, 1))
    with pytest.raises(MethodError, match="three distances"):
        fit_curve(np.array([1.0, 1, 2]), np.array([-40.0, -41, -50]))
