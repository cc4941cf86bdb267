"""The pictures of a site's floors, be they uploaded or a robot's maps."""

import hashlib
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps, ImageStat

from qaknn.core.capture import Capture, InZone
from qaknn.core.errors import SiteError
from qaknn.core.floor_changes import walked_floors
from qaknn.core.layout import Changes, Plan
from qaknn.core.limits import MAX_PICTURE_PIXELS, MAX_PLAN_SIDE_PX
from qaknn.core.names import Floor, floor_named, listing
from qaknn.store.files import write_whole
from qaknn.store.site import Site

_PALE = 200  # of 255


def read_picture(content: bytes) -> Image.Image:
    """Upright, and in eight bits."""
    try:
        picture = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP"))
        if picture.width * picture.height > MAX_PICTURE_PIXELS:
            raise Image.DecompressionBombError
        return _in_eight_bits(ImageOps.exif_transpose(picture))
    except Image.DecompressionBombError:
        limit = MAX_PICTURE_PIXELS // 10**6
        raise SiteError(f"The picture is over {limit} megapixels. Make it smaller.") from None
    except (OSError, ValueError, SyntaxError):
        raise SiteError("That is not a PNG, JPEG or WebP picture. Save it as one.") from None


def adding_plan(
    site: Site, picture: Image.Image, floor: Floor, place: Plan | None = None
) -> Changes:
    """Store the picture, and give the changes that put it in place of the floor's present plan.

    With no `place` it takes that plan's place and scale, or else the site's width.
    """
    layout = site.layout
    left, bottom, right, _ = layout.bounds()
    old = {name: plan for name, plan in layout.plans.items() if plan.floor in (None, floor)}
    place = place or next(iter(old.values()), Plan(x=left, y=bottom, width_m=right - left))
    name = store_picture(site, picture, floor)
    return {"plans": {**dict.fromkeys(old), name: place.model_dump() | {"floor": floor}}}


def floor_of_map(site: Site, floor: Floor, arriving: Sequence[Capture]) -> Floor:
    """It need not be named if the captures that come with it, or the site, have only one."""
    snapshot = site.snapshot()
    new = {each.truth.floor for each in arriving if not isinstance(each.truth, InZone)}
    surveyed = new | walked_floors(snapshot) | {rp.floor for rp in snapshot.layout.rps.values()}
    if floor is not None and None in surveyed:
        raise SiteError(
            f"The map is for floor {floor}, but the survey has no floors. Leave out --floor, or "
            "give the site floors first with `qaknn edit SITE add-floor`."
        )
    if floor is not None or None in surveyed:
        return floor_named(floor)
    floors = sorted(new, key=str) or snapshot.layout.floors()
    if len(floors) > 1:
        raise SiteError(f"Choose the map's floor with --floor, from {listing(floors)}.")
    return next(iter(floors), None)


def store_picture(site: Site, picture: Image.Image, floor: Floor) -> str:
    """Returns its name. It is drawn afresh, and so without a photo's location tags."""
    picture.thumbnail((MAX_PLAN_SIDE_PX, MAX_PLAN_SIDE_PX))
    encoded = io.BytesIO()
    _on_paper(picture.convert("RGBA")).save(encoded, "WEBP", quality=90)
    # Floors may share a picture, and each needs an entry of its own.
    digest = hashlib.sha256(encoded.getvalue() + repr(floor).encode()).hexdigest()
    name = f"plan-{digest[:8]}.webp"
    site.plans_path.mkdir(exist_ok=True)
    write_whole(site.plans_path / name, encoded.getvalue())
    return name


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow would clip 16-bit greys, and so make all but the very darkest white."""
    if picture.mode.startswith("I"):
        greys = np.asarray(picture, np.float32)
        picture = Image.fromarray((greys * (255 / max(greys.max(), 1))).round().astype(np.uint8))
    return picture.convert("RGBA")


def _on_paper(picture: Image.Image) -> Image.Image:
    """White shows through whatever is transparent, or black if all that is drawn is pale."""
    is_drawn = picture.getchannel("A").point(lambda alpha: 255 * (alpha > 127))
    darkest, _ = ImageStat.Stat(picture.convert("L"), is_drawn).extrema[0]
    paper = Image.new("RGBA", picture.size, "black" if darkest > _PALE else "white")
    return Image.alpha_composite(paper, picture).convert("RGB")
