"""Turns a decoded picture upright and converts it to 8-bit sRGB, as a viewer does."""

import contextlib
import functools
import io
import struct
from collections.abc import Callable

import numpy as np
from PIL import ExifTags, Image, ImageCms

_ORIENTATIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def as_shown(
    image: Image.Image, before_orienting: Callable[[Image.Image], Image.Image] = lambda rgb: rgb
) -> Image.Image:
    """Returns an upright sRGB copy of `image`, as RGB or RGBA without metadata.

    `image` is left as it is, and shares no pixels with the result.
    """
    # Loading comes first, since Pillow rotates a TIFF as it loads, and then drops its orientation.
    image.load()
    shown = before_orienting(_to_srgb(_to_8_bits(image), image.info.get("icc_profile")))
    if (orientation := _orientation(image)) is not None:
        shown = shown.transpose(orientation)
    shown.info = {}
    return shown


def _orientation(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose would also rewrite the EXIF, and fails on that of some cameras.
    try:
        return _ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # A viewer ignores broken EXIF too.
        return None


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scales grey of a higher bit depth to 8 bits. Pillow's own conversion would clip it."""
    if image.mode[0] not in "IF":
        return image
    values, tiff = np.asarray(image), getattr(image, "tag_v2", {})
    if image.mode == "F":
        grey = (np.nan_to_num(values).clip(0, 1) * 255).round()
    else:
        bits = 12 if tiff.get(ExifTags.Base.BitsPerSample) == (12,) else 16
        grey = values.clip(0, 2**bits - 1) >> (bits - 8)
    if tiff.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Zero means white.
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
    """Returns the transform to sRGB, or None for a broken profile, which a viewer ignores too."""
    with contextlib.suppress(ImageCms.PyCMSError):
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # The one-pixel cache is not thread-safe.
        )
    return None
