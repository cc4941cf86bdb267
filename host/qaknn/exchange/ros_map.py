"""A ROS occupancy map, as a picture that lies square to the axes. It is read as Nav2 reads it."""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from qaknn.core.errors import TableError
from qaknn.core.layout import Plan
from qaknn.core.limits import MAX_MAP_PIXELS, MAX_MAP_YAML_BYTES, MAX_PLAN_SIDE_PX, MAX_SPAN_M
from qaknn.core.mistakes import describe
from qaknn.exchange.text import check_file, read_text

_OCCUPIED, _UNKNOWN, _FREE = 0, 205, 255  # the greys in which ROS saves a map
_GREYS = np.arange(256)
_KNOWN = (255 * (_GREYS != _UNKNOWN)).tolist()
# ROS 1's map_saver writes -nan for a map that is not turned.
_Yaw = Annotated[FiniteFloat, BeforeValidator(lambda text: 0 if text in ("nan", "-nan") else text)]


@dataclass(frozen=True)
class RosMap:
    picture: Image.Image
    place: Plan


class _Settings(BaseModel):
    image: str
    resolution: Annotated[FiniteFloat, Field(gt=0)]  # metres per pixel
    origin: tuple[FiniteFloat, FiniteFloat, _Yaw]  # x, y and yaw of the lower left corner
    negate: bool = False
    occupied_thresh: Annotated[float, Field(ge=0, le=1)] = 0.65
    free_thresh: Annotated[float, Field(ge=0, le=1)] = 0.196
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def read_map(path: Path) -> RosMap:
    """Cut down to what is known, since a map is often saved on a far larger sheet."""
    settings = _read_settings(path)
    x, y, yaw = settings.origin
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        picture = _read_picture(_image_path(path, settings.image), settings)
        # In pixels from the origin, along the map's own axes and then along the site's.
        picture, middle = _cropped(picture, np.divide(picture.size, 2), path)
    saved_px = max(picture.size)
    picture.thumbnail((MAX_PLAN_SIDE_PX, MAX_PLAN_SIDE_PX))  # first, as turning makes it larger
    shrink = max(picture.size) / saved_px
    pixel_m = settings.resolution / shrink
    turning = np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
    turned = picture.rotate(
        math.degrees(yaw), Image.Resampling.BILINEAR, expand=True, fillcolor=_UNKNOWN
    )
    picture, middle = _cropped(turned, turning @ middle * shrink, path)
    size_m = pixel_m * np.array(picture.size)
    if not 0.1 <= size_m.max() <= MAX_SPAN_M:
        raise TableError(
            f"{path} would be {size_m.max():g} m across, and a site may be 0.1 to "
            f"{MAX_SPAN_M:g} m. Check that its resolution is in metres per pixel."
        )
    left, bottom = ((x, y) + pixel_m * middle - size_m / 2).round(4).tolist()
    return RosMap(picture, Plan(x=left, y=bottom, width_m=round(float(size_m[0]), 4)))


def _cropped(
    picture: Image.Image, middle: np.ndarray, path: Path
) -> tuple[Image.Image, np.ndarray]:
    """The known part, and where its middle is. Rows run down, and y runs up."""
    box = picture.point(_KNOWN).getbbox()
    if box is None:
        raise TableError(f"All of {path} is unknown. Save the map once the robot has seen some.")
    left, top, right, bottom = box
    shift = np.array([left + right - picture.width, picture.height - top - bottom]) / 2
    return picture.crop(box), middle + shift


def _read_settings(path: Path) -> _Settings:
    check_file(path)
    advice = "Name the YAML file that gives the map's image, resolution and origin."
    content = None
    if path.stat().st_size <= MAX_MAP_YAML_BYTES:
        try:
            content = YAML(typ="base").load(read_text(path))  # every value stays text
        except (YAMLError, ValueError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            where = f" at line {mark.line + 1}" if mark else ""
            raise TableError(f"{path} is not valid YAML{where}. {advice}") from None
    if not isinstance(content, dict) or "image" not in content:
        raise TableError(f"{path} is not a ROS map. {advice}")
    try:
        return _Settings.model_validate(content)
    except ValidationError as error:
        raise TableError(f"{path}: {describe(error)}. Correct it there.") from None


def _image_path(path: Path, image: str) -> Path:
    """ROS 1 writes the path that the image had on the robot, so it is also sought by its name."""
    for candidate in path.parent / image, path.parent / PureWindowsPath(image).name:
        if candidate.is_file():
            return candidate
    raise TableError(f"{path} names the image {image}, which is not there. Put it beside the file.")


def _read_picture(path: Path, settings: _Settings) -> Image.Image:
    check_file(path)
    try:
        with Image.open(path, formats=("PPM", "PNG", "BMP", "JPEG")) as saved:
            if saved.width * saved.height > MAX_MAP_PIXELS:
                raise Image.DecompressionBombError
            return _in_our_greys(saved, settings)
    except Image.DecompressionBombError:
        limit = MAX_MAP_PIXELS // 10**6
        raise TableError(f"{path} is over {limit} megapixels. Save a coarser map.") from None
    except (OSError, ValueError, SyntaxError):
        raise TableError(
            f"{path} is not a whole PGM, PNG, BMP or JPEG picture. Copy it or save it again."
        ) from None


def _in_our_greys(saved: Image.Image, settings: _Settings) -> Image.Image:
    if saved.mode.startswith("I"):  # 16 bits, which Pillow would clip
        saved = Image.fromarray((np.asarray(saved) >> 8).astype(np.uint8))
    if not saved.has_transparency_data:
        return saved.convert("L").point(_shades(settings))
    greys, alpha = saved.convert("RGBA").convert("LA").split()
    picture = greys.point(_shades(settings))
    picture.paste(_UNKNOWN, mask=alpha.point(lambda opacity: 255 * (opacity < 255)))
    return picture


def _shades(settings: _Settings) -> list[int]:
    """What to draw for each grey of the image."""
    if settings.mode == "raw":  # the grey is the occupancy, in percent
        greys = np.where(_GREYS <= 100, 255 - 2.55 * _GREYS, _UNKNOWN).round()
    else:
        greys = 255 - _GREYS if settings.negate else _GREYS
    occupancy = 1 - greys / 255
    between = _UNKNOWN if settings.mode == "trinary" else greys
    # Unknown comes first, as Humble saves a free_thresh that would make it free.
    cases = [
        greys == _UNKNOWN,
        occupancy > settings.occupied_thresh,
        occupancy < settings.free_thresh,
    ]
    return np.select(cases, [_UNKNOWN, _OCCUPIED, _FREE], between).astype(int).tolist()
