"""Any picture to upright 8-bit sRGB, or one sentence on why not."""

import contextlib
import functools
import io
import os
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from styleforge.errors import StyleForgeError
from styleforge.files import cause

ImageLike = str | os.PathLike[str] | IO[bytes] | Image.Image | np.ndarray | torch.Tensor

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")
"""Told apart by content. Pillow knows more, but hands some of them to other programs."""
SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .mpo .png .webp .avif .heic .heif .tif .tiff .gif .bmp .jp2 .ppm .pgm".split()  # noqa: SIM905
)


def read_image(source: ImageLike, max_side: int | None = None) -> Image.Image:
    """A new RGB or RGBA image without metadata, shrunk if its longer side is over `max_side`."""
    if max_side is not None and (not isinstance(max_side, int | np.integer) or max_side < 1):
        raise StyleForgeError(f"max_side must be a whole number above 0, not {max_side!r}.")
    if isinstance(source, np.ndarray | torch.Tensor):
        source = _from_array(source)
    image = _decode(source)
    if max_side is not None and max(image.size) > max_side:
        width, height = (max(1, round(side * max_side / max(image.size))) for side in image.size)
        image = image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    return image


def find_images(folder: Path) -> list[Path]:
    """The files under `folder` that are named as pictures, in order, hidden ones left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _from_array(array: np.ndarray | torch.Tensor) -> Image.Image:
    is_tensor = isinstance(array, torch.Tensor)
    is_bytes = array.dtype == (torch.uint8 if is_tensor else np.uint8)
    if not is_bytes or array.ndim < 2 or tuple(array.shape[2:]) not in ((), (3,), (4,)):
        raise StyleForgeError(
            "An array must be uint8 (H, W), (H, W, 3) or (H, W, 4), "
            f"not {array.dtype} {tuple(array.shape)}."
        )
    return Image.fromarray(array.cpu().numpy() if isinstance(array, torch.Tensor) else array)


def _decode(source: str | os.PathLike[str] | IO[bytes] | Image.Image) -> Image.Image:
    if not isinstance(source, str | os.PathLike | Image.Image) and not hasattr(source, "read"):
        raise StyleForgeError(
            f"An image is a path, a file, a PIL image or an array, not {type(source).__name__}."
        )
    _register_heif()
    try:
        if isinstance(source, Image.Image):
            return _as_shown(source)
        with Image.open(source, formats=FORMATS) as opened:
            return _as_shown(opened)
    except UnidentifiedImageError:
        why = "it is empty" if _is_empty(source) else "it is not a picture in a known format"
    except Image.DecompressionBombError:
        why = f"it has more than {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} megapixels"
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
    ) as error:  # each decoder's own
        why = (
            cause(error)
            if isinstance(error, OSError) and error.errno
            else "it is cut short or damaged"
        )
    raise StyleForgeError(f"Cannot read {_name(source)}: {why}.")


def _as_shown(image: Image.Image) -> Image.Image:
    if 0 in image.size:
        raise StyleForgeError("The picture has no pixels.")
    image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits instead of scaling them
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode == "LA" else "RGB")
    if profile:
        with contextlib.suppress(ImageCms.PyCMSError):  # a viewer ignores a broken profile too
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            image = converted or image
    image = image.convert("RGB")
    if alpha is not None:
        image.putalpha(alpha)
    image.info = {}
    return image


def _name(source: object) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name).name or str(name) if isinstance(name, str | os.PathLike) else "the picture"


def _is_empty(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).stat().st_size == 0


@functools.cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener()
