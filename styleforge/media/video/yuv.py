"""Converts between a frame's 8-bit Y'CbCr planes and RGB, on a GPU by kernels/cuda/yuv.cu."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from styleforge.media import resampling, transfers
from styleforge.media.picture import Picture
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import Limits
from styleforge.runtime.dry_run import META, Launch, record_launches
from styleforge.runtime.launch import load

if TYPE_CHECKING:  # Listing the kernels needs no PyAV.
    import av

THREADS = 256
BT709, BT601 = (0.2126, 0.0722), (0.299, 0.114)
"""The weights of red and blue in luma."""
MATRICES = {1: BT709, 2: BT601, 5: BT601, 6: BT601}
"""The keys are the code points of H.273. Players take unlabelled small frames for BT.601."""
SUBSAMPLINGS = {
    f"yuv{kind}{name}p": subsampling
    for kind in ("", "j")
    for name, subsampling in (("420", (2, 2)), ("422", (1, 2)), ("444", (1, 1)))
}
"""For each of FFmpeg's pixel formats, the rows and the columns that share a chroma sample."""
_FULL_RANGE = 2
"""This is FFmpeg's AVCOL_RANGE_JPEG."""


class Range(NamedTuple):
    """The level of black, and the levels that luma and chroma span."""

    black: float
    luma: float
    chroma: float


LIMITED, FULL = Range(16.0, 219.0, 224.0), Range(0.0, 255.0, 255.0)


@dataclass(frozen=True)
class Planes:
    """A decoded frame that has been copied to a GPU, where `to` turns it into RGB."""

    luma: Tensor
    chroma: Tensor
    subsampling: tuple[int, int]
    matrix: tuple[float, float]
    range: Range
    size: tuple[int, int]
    turn: Image.Transpose | None
    """The picture is resized to `size`, and then turned."""

    @classmethod
    def of(
        cls,
        frame: "av.VideoFrame",
        bound_for: torch.device,
        size: tuple[int, int],
        turn: Image.Transpose | None,
    ) -> "Planes":
        """Takes a frame whose format is in `SUBSAMPLINGS`, and whose matrix is in `MATRICES`."""
        luma = transfers.staging(frame.height, frame.width, device=bound_for)
        first = frame.planes[1]
        chroma = transfers.staging(2, first.height, first.width, device=bound_for)
        for staged, plane in zip([luma.numpy(), *chroma.numpy()], frame.planes, strict=True):
            rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)  # type: ignore[call-overload]
            staged[:] = rows[:, : plane.width]
        name = frame.format.name
        levels = FULL if "j" in name or frame.color_range == _FULL_RANGE else LIMITED
        matrix = MATRICES[frame.colorspace]
        luma, chroma = transfers.upload_ahead(bound_for, luma, chroma)
        return cls(luma, chroma, SUBSAMPLINGS[name], matrix, levels, size, turn)

    def to(self, device: torch.device) -> Picture:
        luma, chroma = (transfers.upload(x, device) for x in (self.luma, self.chroma))
        rgb = _launch_to_rgb(luma, chroma, self.subsampling, self.matrix, self.range)
        return Picture(resampling.turn(resampling.resize(rgb, self.size), self.turn))


def has_kernels(device: torch.device) -> bool:
    return device.type == "cuda" and not unavailable_reason(device)


def conversion_launches(arch: int) -> list[Launch]:
    with record_launches(Limits.of(arch)) as launches:
        plane = torch.empty(2, 2, dtype=torch.uint8, device=META)
        _launch_to_yuv420(_launch_to_rgb(plane, plane, (2, 2), BT709, LIMITED))
    return launches


def to_yuv420(rgb: Tensor) -> Tensor:
    """Returns the planes of (H, W, 3) in BT.709 at limited range, as uint8 (3H / 2, W).

    An odd side gains a copy of its last pixels, since 4:2:0 needs even ones.
    """
    if has_kernels(rgb.device):
        return _launch_to_yuv420(rgb)
    planes = rgb.permute(2, 0, 1).to(torch.float32, memory_format=torch.contiguous_format)
    if any(odd := (0, rgb.shape[1] % 2, 0, rgb.shape[0] % 2)):
        planes = F.pad(planes, odd, "replicate")
    (red, green, blue), (kr, kb) = planes, BT709
    light = (kr * red).add_(green, alpha=1 - kr - kb).add_(blue, alpha=kb)
    cb, cr = (
        F.avg_pool2d(colour.sub_(light)[None], 2).mul_(LIMITED.chroma / 255 / (2 - 2 * k)).add_(128)
        for colour, k in ((blue, kb), (red, kr))
    )
    light.mul_(LIMITED.luma / 255).add_(LIMITED.black)
    packed = torch.cat([light.flatten(), cb.flatten(), cr.flatten()])
    return packed.round_().byte().view(-1, light.shape[1])


def _launch_to_rgb(
    luma: Tensor,
    chroma: Tensor,
    subsampling: tuple[int, int],
    matrix: tuple[float, float],
    levels: Range,
) -> Tensor:
    rgb = luma.new_empty(*luma.shape, 3)
    load(Kernel("yuv.cu", "yuv_to_rgb"), luma.device).launch(
        math.ceil(luma.numel() / THREADS),
        THREADS,
        luma,
        chroma,
        *luma.shape,
        *subsampling,
        matrix,
        levels,
        rgb,
    )
    return rgb


def _launch_to_yuv420(rgb: Tensor) -> Tensor:
    rows, columns = (math.ceil(side / 2) for side in rgb.shape[:2])
    planes = rgb.new_empty(3 * rows, 2 * columns)
    load(Kernel("yuv.cu", "rgb_to_yuv420"), rgb.device).launch(
        math.ceil(rows * columns / THREADS),
        THREADS,
        rgb.contiguous(),
        *rgb.shape[:2],
        BT709,
        LIMITED,
        planes,
    )
    return planes
