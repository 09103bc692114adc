"""What a viewer does with a decoded picture: turn it upright, and bring it to 8-bit sRGB."""

import contextlib
import functools
import io
import struct
from collections.abc import Callable

import numpy as np
from PIL import ExifTags, Image, ImageCms

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def as_shown(
    image: Image.Image, before_turning: Callable[[Image.Image], Image.Image] = lambda rgb: rgb
) -> Image.Image:
    """RGB or RGBA, without metadata. `image` is left as it is, and shares no pixels with it."""
    image.load()  # first, since Pillow turns a TIFF as it loads, and then drops its orientation
    shown = before_turning(_to_srgb(_to_bytes(image), image.info.get("icc_profile")))
    if (turn := _turn(image)) is not None:
        shown = shown.transpose(turn)
    shown.info = {}
    return shown


def _turn(image: Image.Image) -> Image.Transpose | None:
    # Not ImageOps.exif_transpose, which also rewrites the EXIF, and fails on some cameras'.
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # a viewer ignores broken EXIF too
        return None


def _to_bytes(image: Image.Image) -> Image.Image:
    """Deep grey to 8 bits. Pillow's own conversion clips it instead of scaling it."""
    if image.mode[0] not in "IF":
        return image
    values, tiff = np.asarray(image), getattr(image, "tag_v2", {})
    if image.mode == "F":
        grey = (np.nan_to_num(values).clip(0, 1) * 255).round()
    else:
        bits = 12 if tiff.get(ExifTags.Base.BitsPerSample) == (12,) else 16
        grey = values.clip(0, 2**bits - 1) >> (bits - 8)
    if tiff.get(ExifTags.Base.PhotometricInterpretation) == 0:  # white is zero
        grey = 255 - grey
    narrow = Image.fromarray(grey.astype(np.uint8))
    if "transparency" in image.info:
        narrow.putalpha(Image.fromarray(values != image.info["transparency"]))
    return narrow


def _to_srgb(image: Image.Image, profile: object) -> Image.Image:
    alpha = None
    is_grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        image = image.convert("LA" if is_grey else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if is_grey else "RGB")
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) else None
    rgb = transform.apply(image) if transform else image.convert("RGB")
    if alpha is not None:
        rgb.putalpha(alpha)
    return rgb


@functools.lru_cache(maxsize=4)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a broken profile, which a viewer ignores too."""
    with contextlib.suppress(ImageCms.PyCMSError):
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # its one-pixel cache is not safe across threads
        )
    return None
