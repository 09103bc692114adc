"""Reads any picture as upright 8-bit sRGB, at the size that is wanted."""

import io
from collections.abc import Callable

import numpy as np
import torch
from PIL import ExifTags, Image

from styleforge.errors import StyleForgeError
from styleforge.media import jpeg, metadata
from styleforge.media.colour import ColourSpace
from styleforge.media.headers import stated_colours
from styleforge.media.opening import NO_MEMORY, Source, opened_image, unreadable
from styleforge.media.viewing import SIDEWAYS, as_shown, skip_poster
from styleforge.runtime.memory import has_room

ImageLike = Source | np.ndarray | torch.Tensor
Size = tuple[int, int]
"""Width and height."""

DECODING_BYTES_PER_PIXEL = 12
"""Decoding holds three copies of a picture: as decoded, in sRGB, and upright."""
DRAFT_GAP = 1.5
"""Lanczos always gets at least this factor of the shrinking, as it aliases less than a decoder."""


def read_image(
    source: ImageLike,
    max_side: int | None = None,
    admit: Callable[[Size], None] | None = None,
    keep_metadata: bool = False,
) -> Image.Image:
    """Returns a new RGB or RGBA image, shrunk to fit `max_side`, with `metadata.result_info`.

    `admit` gets the result's size before any pixel is decoded, and may raise to refuse it. The
    picture's orientation may still swap the two sides.
    """
    check_max_side(max_side)
    if isinstance(source, np.ndarray | torch.Tensor):
        source = _from_array(source)
    with opened_image(source) as stored:
        check_room_to_decode(source, whole := stored.size)
        if admit:
            admit(within(whole, max_side))
        colours = stated_colours(stored)
        tiff = dict(getattr(stored, "tag_v2", {}))  # Pillow drops its orientation as it decodes.
        if stored is source:  # The caller's own image must stay as it is.
            picture = shrink(as_shown(stored, colours), max_side)
        else:
            picture = _decode_file(stored, colours, max_side)
        exif = tiff | metadata.exif_of(stored)
        if dpi := metadata.dpi_of(stored, exif):
            x, y = (each * max(picture.size) / max(whole) for each in dpi)
            dpi = (y, x) if exif.get(ExifTags.Base.Orientation) in SIDEWAYS else (x, y)
        credits = metadata.credits_of(stored, exif) if keep_metadata else None
    picture.info = metadata.result_info(dpi, credits)
    return picture


def check_room_to_decode(source: object, size: Size) -> None:
    if not has_room(torch.device("cpu"), DECODING_BYTES_PER_PIXEL * area(size)):
        raise unreadable(source, NO_MEMORY)


def _decode_file(
    stored: Image.Image, colours: ColourSpace | bytes, max_side: int | None
) -> Image.Image:
    """Decodes a file, and forgives a JPEG that lacks only its end marker."""
    file = getattr(stored, "fp", None)
    skip_poster(stored)
    try:
        return _decode(stored, colours, max_side)
    except OSError:
        if not file or stored.format not in ("JPEG", "MPO"):
            raise
    file.seek(0)
    one, other = (
        _decode(Image.open(io.BytesIO(copy), formats=["JPEG"]), colours, max_side)
        for copy in jpeg.padded_copies(file.read(), "progressive" in stored.info)
    )
    if one != other:
        raise EOFError
    return one


def _decode(stored: Image.Image, colours: ColourSpace | bytes, max_side: int | None) -> Image.Image:
    size = within(stored.size, max_side)
    # A JPEG can be decoded at 1/2, 1/4 or 1/8 of its size. Its edge may then fall inside a pixel,
    # so the resize takes the fractional box that `draft` returns.
    least = round(DRAFT_GAP * size[0]), round(DRAFT_GAP * size[1])
    if size != stored.size and (drafted := stored.draft(None, least)):
        return as_shown(stored, colours, lambda rgb: _resize(rgb, size, drafted[1]))
    return shrink(as_shown(stored, colours), max_side)


def shrink(image: Image.Image, max_side: int | None) -> Image.Image:
    size = within(image.size, max_side)
    return image if size == image.size else _resize(image, size)


def _resize(
    image: Image.Image, size: Size, box: tuple[float, float, float, float] | None = None
) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS, box, reducing_gap=3)


def check_max_side(max_side: int | None) -> None:
    if max_side is not None and (not isinstance(max_side, int | np.integer) or max_side < 1):
        raise StyleForgeError(f"max_side must be a whole number above 0, not {max_side!r}.")


def area(size: Size) -> int:
    return size[0] * size[1]


def within(size: Size, max_side: int | None) -> Size:
    if max_side is None or max(size) <= max_side:
        return size
    width, height = (max(1, round(side * max_side / max(size))) for side in size)
    return width, height


def _from_array(array: np.ndarray | torch.Tensor) -> Image.Image:
    is_tensor = isinstance(array, torch.Tensor)
    is_bytes = array.dtype == (torch.uint8 if is_tensor else np.uint8)
    if not is_bytes or array.ndim < 2 or tuple(array.shape[2:]) not in ((), (3,), (4,)):
        raise StyleForgeError(
            "An array must be uint8 (H, W), (H, W, 3) or (H, W, 4), "
            f"not {array.dtype} {tuple(array.shape)}."
        )
    return Image.fromarray(array.cpu().numpy() if isinstance(array, torch.Tensor) else array)
