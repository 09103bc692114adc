"""Reads any picture as upright 8-bit sRGB, at the size that is wanted."""

import contextlib
import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from PIL import ExifTags, Image

from styleforge.errors import StyleForgeError
from styleforge.media import jpeg, metadata, nvjpeg, resampling
from styleforge.media.colour import SRGB, ColourSpace, is_srgb
from styleforge.media.headers import stated_colours
from styleforge.media.opening import NO_MEMORY, Source, opened_image, unreadable
from styleforge.media.picture import Picture
from styleforge.media.viewing import SIDEWAYS, as_shown, orientation_of, skip_poster
from styleforge.runtime.memory import has_room, out_of_memory_as

ImageLike = Source | np.ndarray | torch.Tensor
Size = tuple[int, int]
"""Width and height."""
Admit = Callable[[Size], None]
"""Gets the result's size before any pixel is decoded, and may raise to refuse it. The picture's
orientation may still swap the two sides."""

DECODING_BYTES_PER_PIXEL = 12
"""Decoding holds three copies of a picture: as decoded, in sRGB, and upright."""
DRAFT_GAP = 1.5
"""Lanczos always gets at least this factor of the shrinking, as it aliases less than a decoder."""


def read_image(
    source: ImageLike,
    max_side: int | None = None,
    admit: Admit | None = None,
    keep_metadata: bool = False,
) -> Image.Image:
    """Returns a new RGB or RGBA image, shrunk to fit `max_side`, with `metadata.result_info`."""
    with _opened(source, max_side, admit) as (stored, is_file):
        return _read(stored, is_file, max_side, keep_metadata)


def read_picture(
    source: ImageLike,
    device: torch.device,
    max_side: int | None = None,
    admit: Admit | None = None,
    keep_metadata: bool = False,
) -> Picture:
    """Reads as `read_image` does, but on `device` if its decoder can. Any thread may call this.

    Otherwise the picture is on the host, ready for `to(device)`.
    """
    no_memory = str(unreadable(source, NO_MEMORY))
    with _opened(source, max_side, admit) as (stored, is_file), out_of_memory_as(no_memory):
        if is_file and (pixels := _decode_on_gpu(stored, device, max_side)) is not None:
            scale = max(pixels.shape[:2]) / max(stored.size)
            return Picture(pixels, info=_tags(stored, {}, scale, keep_metadata))
        image = _read(stored, is_file, max_side, keep_metadata)
    del stored  # Its pixels would be a third copy.
    with out_of_memory_as(no_memory):
        return Picture.of(image, device)


def read_coverage(source: ImageLike) -> Image.Image:
    """Returns a grey image: a picture's alpha if any of it is transparent, else its brightness."""
    with _opened(source) as (stored, is_file):
        is_grey = stored.mode in ("1", "L") and stored.format in (None, "PNG")
        if is_grey and stated_colours(stored) == SRGB and not stored.has_transparency_data:
            grey, turn = stored.convert("L"), orientation_of(stored)  # RGB would take far longer.
            grey.info = {}
            return grey if turn is None else grey.transpose(turn)
        image = _read(stored, is_file, None, False)
    image.info = {}
    if image.mode == "RGBA" and (alpha := image.getchannel("A")).getextrema() != (255, 255):
        return alpha
    return image.convert("L")


def check_room_to_decode(source: object, size: Size) -> None:
    if not has_room(torch.device("cpu"), DECODING_BYTES_PER_PIXEL * area(size)):
        raise unreadable(source, NO_MEMORY)


@contextlib.contextmanager
def _opened(
    source: ImageLike, max_side: int | None = None, admit: Admit | None = None
) -> Iterator[tuple[Image.Image, bool]]:
    """Yields a picture whose header has passed, and whether we opened it from a file."""
    check_max_side(max_side)
    if isinstance(source, np.ndarray | torch.Tensor):
        source = _from_array(source)
    with opened_image(source) as stored:
        check_room_to_decode(source, stored.size)
        if admit:
            admit(within(stored.size, max_side))
        yield stored, stored is not source


def _read(
    stored: Image.Image, is_file: bool, max_side: int | None, keep_metadata: bool
) -> Image.Image:
    colours, whole = stated_colours(stored), stored.size
    tiff = dict(getattr(stored, "tag_v2", {}))  # Pillow drops its orientation as it decodes.
    if is_file:
        image = _decode_file(stored, colours, max_side)
    else:  # The caller's own image must stay as it is.
        image = shrink(as_shown(stored, colours), max_side)
    image.info = _tags(stored, tiff, max(image.size) / max(whole), keep_metadata)
    return image


def _tags(
    stored: Image.Image, tiff: dict[int, Any], scale: float, keep_metadata: bool
) -> dict[Any, Any]:
    exif = tiff | metadata.exif_of(stored)
    if dpi := metadata.dpi_of(stored, exif):
        x, y = (each * scale for each in dpi)
        dpi = (y, x) if exif.get(ExifTags.Base.Orientation) in SIDEWAYS else (x, y)
    return metadata.result_info(dpi, metadata.credits_of(stored, exif) if keep_metadata else None)


def _decode_on_gpu(
    stored: Image.Image, device: torch.device, max_side: int | None
) -> torch.Tensor | None:
    """Returns None for what is left to Pillow: all but a whole, plain JPEG in sRGB."""
    if not nvjpeg.decodes(device, stored.size) or not (data := _jpeg_bytes(stored)):
        return None
    file = jpeg.as_plain(data)
    if not file or file.geometry[:2] != stored.size or not is_srgb(stated_colours(stored)):
        return None
    size, turn = within(stored.size, max_side), orientation_of(stored)
    return nvjpeg.decode(
        file, device, lambda pixels: resampling.turn(resampling.resize(pixels, size), turn)
    )


def _jpeg_bytes(stored: Image.Image) -> bytes | None:
    if stored.format not in ("JPEG", "MPO") or not (file := getattr(stored, "fp", None)):
        return None
    file.seek(0)
    return file.read()


def _decode_file(
    stored: Image.Image, colours: ColourSpace | bytes, max_side: int | None
) -> Image.Image:
    """Decodes a file. A JPEG must have all of its picture data, but may lack its end marker."""
    skip_poster(stored)
    if not (data := _jpeg_bytes(stored)):
        return _decode(stored, colours, max_side)

    def decode(copy: bytes) -> Image.Image:
        return _decode(Image.open(io.BytesIO(copy), formats=["JPEG"]), colours, max_side)

    if copy := jpeg.without_end_marker(data):
        return decode(copy)
    with contextlib.suppress(OSError):
        return _decode(stored, colours, max_side)
    one, other = map(decode, jpeg.padded_copies(data, "progressive" in stored.info))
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
