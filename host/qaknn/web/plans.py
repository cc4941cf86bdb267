"""A floor plan's picture, as it is stored."""

import hashlib
import io

import numpy as np
from PIL import Image, ImageOps, ImageStat

from qaknn.core.errors import SiteError
from qaknn.core.limits import MAX_PICTURE_PIXELS
from qaknn.core.names import Floor
from qaknn.store.files import write_whole
from qaknn.store.site import Site

_LONGEST_SIDE_PX = 4000
_PALE = 200  # of 255


def store_picture(site: Site, content: bytes, floor: Floor) -> str:
    """Returns its name. It is drawn afresh, upright, and without a photo's location tags."""
    try:
        picture = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP"))
        if picture.width * picture.height > MAX_PICTURE_PIXELS:
            raise Image.DecompressionBombError
        upright = _in_eight_bits(ImageOps.exif_transpose(picture))
    except Image.DecompressionBombError:
        limit = MAX_PICTURE_PIXELS // 10**6
        raise SiteError(f"The picture is over {limit} megapixels. Make it smaller.") from None
    except (OSError, ValueError, SyntaxError):
        raise SiteError("That is not a PNG, JPEG or WebP picture. Save it as one.") from None
    upright.thumbnail((_LONGEST_SIDE_PX, _LONGEST_SIDE_PX))
    encoded = io.BytesIO()
    _on_paper(upright).save(encoded, "WEBP", quality=90)
    # Floors may share a picture, and each needs an entry of its own.
    name = f"plan-{hashlib.sha256(content + repr(floor).encode()).hexdigest()[:8]}.webp"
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
