"""What a user can adjust besides the style: all that happens before and after the network."""

import math
import numbers
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image, ImageChops, ImageFilter, ImageOps
from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.media.pixels import from_batch, on_white
from styleforge.media.reading import ImageLike, Size, read_image

FEATHER = 0.01
MIN_STROKE = 0.1


@dataclass(frozen=True)
class Controls:
    """docs/using.md says what each does."""

    strength: float = 1.0
    stroke: float = 1.0
    keep_colors: bool = False
    mask: Image.Image | None = None
    """As `read_mask` returns it."""
    feather: float = FEATHER
    _coverages: dict[Size, Image.Image] = field(default_factory=dict, init=False, repr=False)
    """The last one, since every frame of a video needs the same."""

    def __post_init__(self) -> None:
        _check("strength", self.strength, 0, 1)
        _check("stroke", self.stroke, MIN_STROKE, math.inf)
        _check("feather", self.feather, 0, 1)

    def painted_size(self, size: Size) -> Size:
        """The size at which the network works. Its strokes have a fixed size in pixels."""
        width, height = (max(1, round(side / self.stroke)) for side in size)
        return width, height

    def prepare(self, photo: Image.Image) -> Image.Image:
        """The network's input."""
        return _resize(on_white(photo), self.painted_size(photo.size))

    def finish(self, pixels: Tensor, photo: Image.Image) -> Image.Image:
        """The result, from the network's output and the photo that was prepared for it."""
        if self.strength == 0:
            return photo.copy()
        result = _resize(from_batch(pixels), photo.size)
        if self.keep_colors:
            result = _relight(_visible(photo), result)
        if self.strength < 1:
            result = Image.blend(_visible(photo), result, self.strength)
        if self.mask is not None:
            result = Image.composite(result, _visible(photo), self._coverage(self.mask, photo.size))
        if photo.mode == "RGBA":
            result.putalpha(photo.getchannel("A"))
        return result

    def _coverage(self, mask: Image.Image, size: Size) -> Image.Image:
        if (coverage := self._coverages.get(size)) is None:
            stretched = mask.resize(size, Image.Resampling.BILINEAR)
            # Most of a blurred edge lies within a standard deviation on either side.
            coverage = stretched.filter(ImageFilter.GaussianBlur(self.feather * max(size) / 2))
            self._coverages.clear()
            self._coverages[size] = coverage
        return coverage


def read_mask(source: ImageLike | None, invert: bool = False) -> Image.Image | None:
    """Grey, and white where to paint: a picture's alpha if it has any, or else its brightness."""
    if source is None:
        if invert:
            raise StyleForgeError("There is no mask to invert.")
        return None
    if isinstance(source, torch.Tensor | np.ndarray) and str(source.dtype).endswith("bool"):
        source = torch.as_tensor(source * 255).byte()
    image = read_image(source)
    mask = image.convert("L")
    if image.mode == "RGBA" and (alpha := image.getchannel("A")).getextrema() != (255, 255):
        mask = alpha
    return ImageOps.invert(mask) if invert else mask


def _check(name: str, value: float, low: float, high: float) -> None:
    is_number = isinstance(value, numbers.Real) and math.isfinite(value)
    if not is_number or not low <= value <= high:
        span = f"from {low} to {high}" if math.isfinite(high) else f"of {low} or more"
        raise StyleForgeError(f"{name} must be a number {span}, not {value!r}.")


def _resize(image: Image.Image, size: Size) -> Image.Image:
    return image if size == image.size else image.resize(size, Image.Resampling.LANCZOS)


def _visible(photo: Image.Image) -> Image.Image:
    """RGB, and white where the photo is fully transparent."""
    if photo.mode == "RGB":
        return photo
    rgb = photo.convert("RGB")
    rgb.paste("white", mask=photo.getchannel("A").point(lambda alpha: 0 if alpha else 255))
    return rgb


def _relight(photo: Image.Image, painting: Image.Image) -> Image.Image:
    """The photo's chroma with the painting's luma: the difference is added to every channel."""
    have, want = photo.convert("L"), painting.convert("L")
    lighter = ImageChops.subtract(want, have).convert("RGB")
    darker = ImageChops.subtract(have, want).convert("RGB")
    return ImageChops.subtract(ImageChops.add(photo, lighter), darker)
