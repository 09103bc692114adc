"""Applies the controls before and after the network, as tensor work on the picture's device."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.media import transfers
from styleforge.media.picture import Picture, staged
from styleforge.media.reading import ImageLike, Size, area, read_coverage
from styleforge.media.resampling import BILINEAR, blur, in_bands, resize
from styleforge.pipeline.controls import AUTO_STROKE_SIDE, Controls
from styleforge.pipeline.passes import NetworkInput


class Adjustments:
    def __init__(self, controls: Controls, relative_strokes: bool = False) -> None:
        if controls.mask is None and controls.invert_mask:
            raise StyleForgeError("There is no mask to invert.")
        self._controls, self._relative_strokes = controls, relative_strokes
        self._mask = None if controls.mask is None else read_mask(controls.mask)
        self._feathered: Tensor | None = None
        """The mask at the last picture's size, which every frame of a video needs again."""

    def passes(self, size: Size) -> tuple[Size, ...]:
        """Returns the sizes at which the network works. Its strokes have a fixed size in pixels."""
        width, height = (max(1, round(side / self._stroke(size))) for side in size)
        first = width, height
        return (first, size) if self._controls.sharp and area(first) < area(size) else (first,)

    def before_network(self, photo: Picture) -> NetworkInput:
        passes = self.passes(photo.size)
        return NetworkInput(resize(photo.on_white().rgb, passes[0])[None], passes)

    def after_network(self, output: Tensor, photo: Picture) -> Picture:
        """Makes the result from the network's output and the photo that was prepared for it."""
        controls = self._controls
        if controls.strength == 0:
            return photo
        result = resize(output[0].to(photo.device), photo.size)
        mask = [] if self._mask is None else [self._feather(self._mask, photo)]
        if controls.keep_colors or controls.strength < 1 or mask:
            result = in_bands(self._mix, result, _visible(photo), *mask)
        if photo.has_alpha:
            result = torch.cat([result, photo.pixels[..., 3:]], -1)
        return replace(photo, pixels=result)

    def _stroke(self, size: Size) -> float:
        stroke, automatic = self._controls.stroke, max(1, max(size) / AUTO_STROKE_SIDE)
        if stroke == "auto":
            return automatic
        return stroke * automatic if self._relative_strokes else stroke

    def _mix(self, painting: Tensor, photo: Tensor, mask: Tensor | None = None) -> Tensor:
        old, new = photo.float(), painting.float()
        if self._controls.keep_colors:  # Adding the same to every channel changes only the luma.
            new = (old + _luma(new.sub_(old)).round_()).clamp_(0, 255)
        strength = float(self._controls.strength)
        weight = strength if mask is None else mask.float().mul_(strength / 255)
        return old.lerp_(new, weight).round_().byte()

    def _feather(self, mask: Image.Image, photo: Picture) -> Tensor:
        feathered = self._feathered
        if feathered is None or feathered.shape[:2] != photo.pixels.shape[:2]:
            grey = transfers.upload(staged(mask, photo.device), photo.device)
            grey = resize(255 - grey if self._controls.invert_mask else grey, photo.size, BILINEAR)
            # Most of a blurred edge lies within a standard deviation on either side.
            self._feathered = feathered = blur(grey, self._controls.feather * max(photo.size) / 2)
        return feathered


def read_mask(source: ImageLike) -> Image.Image:
    """Returns a grey image that is white where to paint: the alpha if any, else the brightness."""
    if isinstance(source, torch.Tensor | np.ndarray) and str(source.dtype).endswith("bool"):
        source = np.asarray(source.cpu() if isinstance(source, Tensor) else source) * np.uint8(255)
    return read_coverage(source)


def _visible(photo: Picture) -> Tensor:
    """Returns the photo as RGB, and white where the photo is fully transparent."""
    return photo.rgb.masked_fill(photo.pixels[..., 3:] == 0, 255) if photo.has_alpha else photo.rgb


def _luma(rgb: Tensor) -> Tensor:
    """Weighs the channels as BT.601 does, like JPEG and Pillow."""
    red, green, blue = rgb.split(1, -1)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)
