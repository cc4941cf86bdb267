"""A belief as a small picture, which costs a phone the same however many spots there are."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from qaknn.core.fix import Belief
from qaknn.core.names import Floor

_COLOUR = (240, 70, 90)  # stands out in light and in dark, and is no WSTA's
_FAINTEST = 1e-4  # of the likeliest spot; the picture is cropped to what can be seen


def heat_map(belief: Belief, floor: Floor) -> dict[str, Any] | None:
    """A pixel for each cell of the floor, and where the picture lies. None if it would be blank."""
    shown = [floor is None or each in (floor, None) for each in belief.floors]
    likeliest = belief.weights.max()
    visible = np.array(shown)[belief.floor_index] & (belief.weights > _FAINTEST * likeliest)
    if not visible.any():
        return None
    origin = belief.xy[0]  # the middle of a cell
    cells = np.rint((belief.xy[visible] - origin) / belief.step_m).astype(int)
    first = cells.min(axis=0) - 1  # with a clear border to fade into
    size = cells.max(axis=0) + 2 - first
    chance = np.zeros(size)
    np.add.at(chance, tuple((cells - first).T), belief.weights[visible])
    # opacity = sqrt(p / p_max), which keeps a second, fainter guess in sight
    opacity = np.sqrt(chance / max(chance.max(), likeliest))
    picture = Image.new("RGB", tuple(size.tolist()), _COLOUR)
    picture.putalpha(Image.fromarray(np.rint(255 * np.rot90(opacity)).astype(np.uint8)))
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    corner = origin + (first - 0.5) * belief.step_m
    return {
        "floor": floor,
        "box": [*corner.tolist(), *(size * belief.step_m).tolist()],  # x, y, width and depth
        "picture": "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode(),
    }
