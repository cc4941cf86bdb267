"""Pictures of floors."""

import hashlib
import io

from PIL import Image, ImageOps

from qaknn.core.errors import SiteError
from qaknn.core.limits import MAX_PICTURE_PIXELS
from qaknn.core.names import Floor
from qaknn.store.files import write_whole
from qaknn.store.site import Site

_LONGEST_SIDE = 4000


def store_picture(site: Site, content: bytes, floor: Floor) -> str:
    """Returns its name. It is drawn afresh, upright, and without a photo's location tags."""
    try:
        picture = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP"))
        if picture.width * picture.height > MAX_PICTURE_PIXELS:
            raise Image.DecompressionBombError
        upright = ImageOps.exif_transpose(picture).convert("RGBA")
    except Image.DecompressionBombError:
        limit = MAX_PICTURE_PIXELS // 10**6
        raise SiteError(f"The picture is over {limit} megapixels. Make it smaller.") from None
    except (OSError, ValueError, SyntaxError):
        raise SiteError("That is not a PNG, JPEG or WebP picture. Save it as one.") from None
    upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    encoded = io.BytesIO()
    upright.save(encoded, "WEBP", quality=90)
    # Floors may share a picture, and each needs an entry of its own.
    name = f"plan-{hashlib.sha256(content + repr(floor).encode()).hexdigest()[:8]}.webp"
    site.plans_path.mkdir(exist_ok=True)
    write_whole(site.plans_path / name, encoded.getvalue())
    return name


def aspect(site: Site, name: str) -> float | None:
    """Height over width, or None if the picture is gone."""
    try:
        with Image.open(site.plans_path / name) as picture:
            return picture.height / picture.width
    except (OSError, Image.DecompressionBombError):
        return None
