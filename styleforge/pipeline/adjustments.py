"""Applies the controls: everything that happens to a picture before and after the network."""

import numpy as np
import torch
from PIL import Image, ImageChops, ImageFilter, ImageOps
from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.media.pixels import from_batch, on_white
from styleforge.media.reading import ImageLike, Size, read_image
from styleforge.pipeline.controls import Controls


class Adjustments:
    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._mask = read_mask(controls.mask, controls.invert_mask)
        self._feathered: Image.Image | None = None
        """The mask at the last picture's size, which every frame of a video needs again."""

    def painted_size(self, size: Size) -> Size:
        """Returns the size at which the network works. Its strokes have a fixed size in pixels."""
        width, height = (max(1, round(side / self._controls.stroke)) for side in size)
        return width, height

    def before_network(self, photo: Image.Image) -> Image.Image:
        return _resize(on_white(photo), self.painted_size(photo.size))

    def after_network(self, pixels: Tensor, photo: Image.Image) -> Image.Image:
        """Makes the result from the network's output and the photo that was prepared for it."""
        controls = self._controls
        if controls.strength == 0:
            return photo.copy()
        result = _resize(from_batch(pixels), photo.size)
        if controls.keep_colors:
            result = _relight(_visible(photo), result)
        if controls.strength < 1:
            result = Image.blend(_visible(photo), result, controls.strength)
        if self._mask is not None:
            result = Image.composite(result, _visible(photo), self._feather(self._mask, photo.size))
        if photo.mode == "RGBA":
            result.putalpha(photo.getchannel("A"))
        return result

    def _feather(self, mask: Image.Image, size: Size) -> Image.Image:
        if (feathered := self._feathered) is None or feathered.size != size:
            stretched = mask.resize(size, Image.Resampling.BILINEAR)
            # Most of a blurred edge lies within a standard deviation on either side.
            blur = ImageFilter.GaussianBlur(self._controls.feather * max(size) / 2)
            self._feathered = feathered = stretched.filter(blur)
        return feathered


def read_mask(source: ImageLike | None, invert: bool = False) -> Image.Image | None:
    """Returns a grey image that is white where to paint: the alpha if any, else the brightness."""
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


def _resize(image: Image.Image, size: Size) -> Image.Image:
    return image if size == image.size else image.resize(size, Image.Resampling.LANCZOS)


def _visible(photo: Image.Image) -> Image.Image:
    """Returns the photo as RGB, and white where the photo is fully transparent."""
    if photo.mode == "RGB":
        return photo
    rgb = photo.convert("RGB")
    rgb.paste("white", mask=photo.getchannel("A").point(lambda alpha: 0 if alpha else 255))
    return rgb


def _relight(photo: Image.Image, painting: Image.Image) -> Image.Image:
    """Gives the photo's chroma the painting's luma, by adding the difference to every channel."""
    have, want = photo.convert("L"), painting.convert("L")
    lighter = ImageChops.subtract(want, have).convert("RGB")
    darker = ImageChops.subtract(have, want).convert("RGB")
    return ImageChops.subtract(ImageChops.add(photo, lighter), darker)
