"""Converts FFmpeg's frames to upright 8-bit sRGB pictures of one size."""

import errno
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from av.video.reformatter import Interpolation
from PIL import Image, ImageOps

from styleforge.media import colour
from styleforge.media.opening import unreadable
from styleforge.media.picture import Picture
from styleforge.media.pixels import on_white
from styleforge.media.reading import Size
from styleforge.media.video import yuv
from styleforge.media.video.clip import Staged
from styleforge.media.video.container import translate_errors

HD_WIDTH, SD_HEIGHT = 1280, 576
"""Players take unlabelled colours for BT.709 from this width on, and above this height."""
RESAMPLING = Interpolation.BICUBIC | 0x40000 | 0x2000
"""The two numbers are ACCURATE_RND and FULL_CHR_H_INT, which PyAV 17 has no names for. Without them
the picture comes out dark."""
SHAPE_TOLERANCE = 0.03
"""A frame whose aspect ratio is this near to the clip's is stretched, rather than given bars."""

_ORIENTATIONS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
}
"""The keys are the signs of the top left 2×2 entries of a display matrix."""


class Converter:
    """Converts a clip's frames to `size`, and then turns them as its first frame asks."""

    def __init__(self, path: Path, first: av.VideoFrame, size: Size) -> None:
        self._path, self._size = path, size
        # Only the first frame's `side_data` is read, as that keeps a frame alive until the next GC.
        profile = first.side_data.get("ICC_PROFILE")
        self._profile = None if profile is None else bytes(profile)
        self._orientation = None
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.sign(np.frombuffer(bytes(matrix), np.int32)[:5]).tolist()
            self._orientation = _ORIENTATIONS.get((a, b, c, d))

    def __call__(self, frame: av.VideoFrame, shown: Size, device: torch.device) -> Staged:
        """Takes a frame, and its size in square pixels. Any thread may call this.

        A GPU converts the usual kinds of frame. FFmpeg converts the rest, and is quicker on a CPU.
        """
        _assume_matrix(frame)
        size = _fitted(shown, self._size)
        stated = self._profile or colour.ColourSpace.of(frame.color_primaries, frame.color_trc)
        is_usual = frame.format.name in yuv.SUBSAMPLINGS and frame.colorspace in yuv.MATRICES
        if yuv.has_kernels(device) and is_usual and stated == colour.SRGB and size == self._size:
            return yuv.Planes.of(frame, device, size, self._orientation)
        return Picture.of(self._on_host(frame, size, stated), device)

    def _on_host(
        self, frame: av.VideoFrame, size: Size, stated: colour.ColourSpace | bytes
    ) -> Image.Image:
        picture = self._to_rgb(frame, size)
        if stated != colour.SRGB:
            picture = colour.to_srgb(picture, stated)
        if (picture := on_white(picture)).size != self._size:
            picture = ImageOps.pad(picture, self._size, color="black")
        return picture if self._orientation is None else picture.transpose(self._orientation)

    def _to_rgb(self, frame: av.VideoFrame, size: Size) -> Image.Image:
        has_alpha = frame.format.has_palette or any(c.is_alpha for c in frame.format.components)
        mode, format = ("RGBA", "rgba") if has_alpha else ("RGB", "rgb24")
        with translate_errors(self._path):
            try:
                plane = frame.reformat(*size, format, interpolation=RESAMPLING, threads=1).planes[0]
            except OSError as error:
                if error.errno != errno.ENOTSUP:
                    raise
                why = (
                    "its colours are coded in a rare way, such as YCgCo or ICtCp; convert it first"
                )
                raise unreadable(self._path, why) from None
        return Image.frombytes(mode, size, memoryview(plane), "raw", mode, plane.line_size)


def square_pixels(width: int, height: int, pixel_aspect: Fraction) -> Size:
    return max(round(width * (pixel_aspect or 1)), 1), height


def _assume_matrix(frame: av.VideoFrame) -> None:
    """H.273 gives the YUV matrices of BT.709 and BT.2020 the same numbers as their primaries."""
    if frame.colorspace == colour.UNSPECIFIED:
        if frame.color_primaries == colour.BT2020:
            frame.colorspace = colour.BT2020
        elif frame.width >= HD_WIDTH or frame.height > SD_HEIGHT:
            frame.colorspace = colour.BT709


def _fitted(shown: Size, box: Size) -> Size:
    """Returns the largest size with the shape of `shown` that fits in `box`."""
    scale = min(box[0] / shown[0], box[1] / shown[1])
    width, height = (
        side if abs(side - scale * own) < max(1, SHAPE_TOLERANCE * side) else round(scale * own)
        for own, side in zip(shown, box, strict=True)
    )
    return max(width, 1), max(height, 1)
