import base64
import io

import numpy as np
import pytest
from PIL import Image

from qaknn.core.fix import Belief
from qaknn.web.site_view import heat_map

CELLS = np.indices((60, 50)).reshape(2, -1).T * 0.5 + (-3, 10)


def on_two_floors(weights):
    return Belief(np.tile(CELLS, (2, 1)), np.repeat([0, 1], len(CELLS)), (0, "attic"), 0.5, weights)


def peak(x, y):
    return (np.array([x, y]) == CELLS).all(axis=1).astype(float)


def opacities(drawn):
    """By the place of each pixel that has any."""
    picture = Image.open(io.BytesIO(base64.b64decode(drawn["picture"].partition(",")[2])))
    left, bottom, width, depth = drawn["box"]
    pixel_m = width / picture.width
    alpha = np.array(picture)[..., 3]
    return {
        (left + (column + 0.5) * pixel_m, bottom + depth - (row + 0.5) * pixel_m): opacity / 255
        for (row, column), opacity in np.ndenumerate(alpha)
        if opacity
    }


def test_each_floor_shows_its_own_part_in_place_and_on_one_scale():
    ground = 0.64 * peak(2, 11) + 0.16 * peak(7.5, 30)
    belief = on_two_floors(np.concatenate([ground, 0.04 * peak(20, 12)]))
    assert opacities(heat_map(belief, 0)) == pytest.approx({(2, 11): 1, (7.5, 30): 0.5}, abs=0.01)
    assert opacities(heat_map(belief, "attic")) == pytest.approx({(20, 12): 0.25}, abs=0.01)
    assert heat_map(belief, 7) is None


def test_six_thousand_spots_make_a_small_picture():
    weights = np.random.default_rng(0).dirichlet(np.ones(6000))
    assert len(heat_map(on_two_floors(weights), 0)["picture"]) < 12_000
