import io

import numpy as np
import pytest
from PIL import Image

from qaknn.store.plans import read_picture, store_picture


def plan(paper, wall, dtype=np.uint8):
    pixels = np.array([[paper] * 32] * 32, dtype)
    pixels[:, :16] = wall
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        plan((0, 0, 0, 0), (0, 0, 0, 255)),
        plan((255, 255, 255, 0), (255, 255, 255, 255)),
        plan((0, 0), (20, 255)),
        plan(65535, 8000, np.uint16),
        plan(4095, 500, np.uint16),
    ],
    ids=["black on clear", "white on clear", "grey on clear", "16 bits", "12 bits in 16"],
)
def test_a_plans_walls_stand_out_whatever_is_behind_it(small, content):
    name = store_picture(small, read_picture(content), None)
    with Image.open(small.plans_path / name) as stored:
        assert stored.mode == "RGB"
        greys = stored.convert("L")
    assert abs(greys.getpixel((4, 4)) - greys.getpixel((28, 4))) > 200
