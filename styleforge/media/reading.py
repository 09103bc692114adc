"""Reads any picture as upright 8-bit sRGB, at the size that is wanted."""

import contextlib
import io
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import ExifTags, Image

from styleforge.errors import Exhausted, StyleForgeError
from styleforge.media import jpeg, metadata, nvjpeg, resampling
from styleforge.media.colour import SRGB, ColourSpace, is_srgb, to_srgb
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
Recall = Callable[[Hashable, Callable[[], Any]], Any]
"""A cache for one file's decodings. It gets a key and a function, and returns the function's result
or an earlier one for that key. A result has `nbytes`."""
_Box = tuple[float, float, float, float]

DECODING_BYTES_PER_PIXEL = 12
"""Decoding holds three copies of a picture: as decoded, in sRGB, and upright."""
DRAFT_GAP = 1.5
"""Lanczos always gets at least this factor of the shrinking, as it aliases less than a decoder."""


def read_image(
    source: ImageLike, max_side: int | None = None, keep_metadata: bool = False
) -> Image.Image:
    """Returns a new RGB or RGBA image, shrunk to fit `max_side`, with `metadata.result_info`."""
    with _opened(source, max_side) as (stored, is_file):
        return _read(stored, is_file, max_side, keep_metadata)


def read_picture(
    source: ImageLike,
    device: torch.device,
    max_side: int | None = None,
    admit: Admit | None = None,
    keep_metadata: bool = False,
    *,
    recall: Recall | None = None,
) -> Picture:
    """Reads as `read_image` does, but on `device` if its decoder can. Any thread may call this.

    Otherwise the picture is on the host, ready for `to(device)`. With `recall`, the values of
    `max_side` that give the decoder the same reduction share one decoding. The result is the same.
    """
    no_memory = str(unreadable(source, NO_MEMORY))
    with _opened(source, max_side, admit) as (stored, is_file), out_of_memory_as(no_memory):
        if is_file and (pixels := _decode_on_gpu(stored, device, max_side)) is not None:
            scale = max(pixels.shape[:2]) / max(stored.size)
            return Picture(pixels, info=_Tags.of(stored, {}, keep_metadata).scaled(scale))
        image = _read(stored, is_file, max_side, keep_metadata, recall)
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


def is_in_memory(source: object) -> bool:
    """Says whether this is an `ImageLike` other than a path."""
    return isinstance(source, Image.Image | np.ndarray | torch.Tensor) or hasattr(source, "read")


def check_room_to_decode(source: object, size: Size) -> None:
    if not has_room(torch.device("cpu"), DECODING_BYTES_PER_PIXEL * area(size)):
        raise unreadable(source, NO_MEMORY, Exhausted)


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


class _Tags(NamedTuple):
    dpi: metadata.Dpi | None
    credits: bytes | None

    @classmethod
    def of(cls, stored: Image.Image, tiff: dict[int, Any], keep_metadata: bool) -> "_Tags":
        exif = tiff | metadata.exif_of(stored)
        dpi = metadata.dpi_of(stored, exif)
        if dpi and exif.get(ExifTags.Base.Orientation) in SIDEWAYS:
            dpi = dpi[1], dpi[0]
        return cls(dpi, metadata.credits_of(stored, exif) if keep_metadata else None)

    def scaled(self, scale: float) -> dict[Any, Any]:
        dpi = (self.dpi[0] * scale, self.dpi[1] * scale) if self.dpi else None
        return metadata.result_info(dpi, self.credits)


class _Decoded(NamedTuple):
    """An sRGB picture that is not yet shrunk, although its decoder may have reduced it."""

    image: Image.Image
    whole: Size
    """Its size without that reduction."""
    box: _Box | None = None
    """The picture's extent in `image`, since its edge may fall inside a reduced pixel."""
    turn: Image.Transpose | None = None
    """The orientation that is still to be applied, which costs less after shrinking."""
    tags: _Tags = _Tags(None, None)

    @property
    def nbytes(self) -> int:
        return 4 * area(self.image.size)  # Pillow stores RGB in four bytes too.

    def shrunk(self, max_side: int | None) -> Image.Image:
        size = within(self.whole, max_side)
        image = self.image if size == self.whole else _resize(self.image, size, self.box)
        image = image if self.turn is None else image.transpose(self.turn)
        image.info = self.tags.scaled(max(size) / max(self.whole))
        return image


def _read(
    stored: Image.Image,
    is_file: bool,
    max_side: int | None,
    keep_metadata: bool,
    recall: Recall | None = None,
) -> Image.Image:
    colours, whole = stated_colours(stored), stored.size
    tiff = dict(getattr(stored, "tag_v2", {}))  # Pillow drops its orientation as it decodes.
    box = _draft(stored, max_side) if is_file else None  # The caller's image must stay as it is.

    def decode() -> _Decoded:
        if is_file:
            skip_poster(stored)
        if is_file and (data := _jpeg_bytes(stored)):
            image = _decode_jpeg(stored, data, colours, max_side)
            decoded = _Decoded(image, whole, box, orientation_of(stored))
        else:
            image = as_shown(stored, colours)
            decoded = _Decoded(image, whole if box else image.size, box)
        return decoded._replace(tags=_Tags.of(stored, tiff, keep_metadata))

    decoded = recall((stored.size, keep_metadata), decode) if recall else decode()
    return decoded.shrunk(max_side)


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


def _decode_jpeg(
    stored: Image.Image, data: bytes, colours: ColourSpace | bytes, max_side: int | None
) -> Image.Image:
    """Returns it in sRGB. It must have all of its picture data, but may lack its end marker."""

    def decode(copy: bytes) -> Image.Image:
        _draft(opened := Image.open(io.BytesIO(copy), formats=["JPEG"]), max_side)
        return to_srgb(opened, colours)

    if copy := jpeg.without_end_marker(data):
        return decode(copy)
    with contextlib.suppress(OSError):
        return to_srgb(stored, colours)
    one, other = map(decode, jpeg.padded_copies(data, "progressive" in stored.info))
    if one.tobytes() != other.tobytes():
        raise EOFError
    return one


def _draft(stored: Image.Image, max_side: int | None) -> _Box | None:
    """Lets the decoder reduce the picture: a JPEG to 1/2, 1/4 or 1/8, and a HEIC to a thumbnail."""
    size = within(stored.size, max_side)
    least = round(DRAFT_GAP * size[0]), round(DRAFT_GAP * size[1])
    drafted = stored.draft(None, least) if size != stored.size else None
    return drafted[1] if drafted else None


def shrink(image: Image.Image, max_side: int | None) -> Image.Image:
    size = within(image.size, max_side)
    return image if size == image.size else _resize(image, size)


def _resize(image: Image.Image, size: Size, box: _Box | None = None) -> Image.Image:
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
