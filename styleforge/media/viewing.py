"""Turns a decoded picture upright and converts it to 8-bit sRGB, as a viewer does."""

import numpy as np
from PIL import ExifTags, Image

from styleforge.media.colour import ColourSpace, to_srgb
from styleforge.media.metadata import exif_of

_ORIENTATIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)
"""These EXIF orientations swap a picture's width and height."""
FLOAT_RANGE = -0.5, 2
"""Float greys may stray this far from 0 to 1, as after sharpening, and are then clipped."""


class UnknownRange(Exception):
    """A picture's numbers do not tell which of them is white. The message ends a sentence."""


def as_shown(image: Image.Image, colours: ColourSpace | bytes) -> Image.Image:
    """Returns an upright sRGB copy of `image`, as RGB or RGBA without metadata.

    `image` is left as it is, and shares no pixels with the result.
    """
    # Loading comes first, since Pillow rotates a TIFF as it loads, and then drops its orientation.
    image.load()
    shown = to_srgb(_to_8_bits(image), colours)
    # ImageOps.exif_transpose would also rewrite the EXIF, and fails on that of some cameras.
    if (turn := orientation_of(image)) is not None:
        shown = shown.transpose(turn)
    shown.info = {}
    return shown


def orientation_of(image: Image.Image) -> Image.Transpose | None:
    """Returns the turn that makes a picture upright, if it needs one."""
    return _ORIENTATIONS.get(exif_of(image).get(ExifTags.Base.Orientation, 1))


def skip_poster(image: Image.Image) -> None:
    """Goes to an animation's first frame. An APNG may begin with a poster that is never shown."""
    if image.info.get("default_image"):
        image.paste(0, (0, 0, *image.size))  # Pillow would draw the first frame over the poster.
        image.seek(1)


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scales grey of a higher bit depth to 8 bits. Pillow's own conversion would clip it."""
    if image.mode[0] not in "IF":
        return image
    values, tiff = np.nan_to_num(np.asarray(image)), getattr(image, "tag_v2", {})
    low, high = values.min(), values.max()
    least, most = FLOAT_RANGE if image.mode == "F" else (0, 2**16 - 1)
    if low < least or high > most:
        raise UnknownRange(
            f"its greys run from {low:g} to {high:g}, where floats should be from 0 to 1 and "
            "integers have 16 bits at most; scale them"
        )
    if image.mode == "F":
        grey = (values.clip(0, 1) * 255).round()
    elif image.mode == "I" and image.format != "PPM" and high < 256:  # It states no bit depth.
        grey = values
    else:
        grey = values >> (4 if tiff.get(ExifTags.Base.BitsPerSample) == (12,) else 8)
    if tiff.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Zero means white.
        grey = 255 - grey
    narrow = Image.fromarray(grey.astype(np.uint8))
    if "transparency" in image.info:
        narrow.putalpha(Image.fromarray(values != image.info["transparency"]))
    return narrow
