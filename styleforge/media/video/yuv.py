"""Converts between a frame's 8-bit Y'CbCr planes and RGB, on any device."""

from dataclasses import dataclass

import av
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from styleforge.media import resampling, transfers
from styleforge.media.picture import Picture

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
BLACK, LUMA_RANGE, CHROMA_RANGE = 16, 219, 224
"""These are the levels of limited range."""


@dataclass(frozen=True)
class Planes:
    """A decoded frame on the host, which becomes RGB on its way to a device."""

    luma: Tensor
    chroma: Tensor
    subsampling: tuple[int, int]
    matrix: tuple[float, float]
    is_full_range: bool
    size: tuple[int, int]
    turn: Image.Transpose | None
    """The picture is resized to `size`, and then turned."""

    @classmethod
    def of(
        cls,
        frame: av.VideoFrame,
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
        is_full_range = "j" in name or frame.color_range == av.video.reformatter.ColorRange.JPEG
        matrix = MATRICES[frame.colorspace]
        return cls(luma, chroma, SUBSAMPLINGS[name], matrix, is_full_range, size, turn)

    def to(self, device: torch.device) -> Picture:
        light, chroma = (transfers.upload(x, device).float() for x in (self.luma, self.chroma))
        chroma -= 128
        if not self.is_full_range:
            light.sub_(BLACK).mul_(255 / LUMA_RANGE)
            chroma.mul_(255 / CHROMA_RANGE)
        chroma = F.interpolate(chroma[None], scale_factor=self.subsampling, mode="bicubic")
        cb, cr = chroma[0, :, : light.shape[0], : light.shape[1]]
        kr, kb = self.matrix
        red, blue = light.add(cr, alpha=2 - 2 * kr), light.add(cb, alpha=2 - 2 * kb)
        green = light.sub_(red, alpha=kr).sub_(blue, alpha=kb).div_(1 - kr - kb)
        rgb = torch.stack([red, green, blue]).clamp_(0, 255).round_().byte().permute(1, 2, 0)
        return Picture(resampling.turn(resampling.resize(rgb, self.size), self.turn))


def to_yuv420(rgb: Tensor) -> Tensor:
    """Returns the planes of (H, W, 3) in BT.709 at limited range, as uint8 (3H / 2, W).

    An odd side gains a copy of its last pixels, since 4:2:0 needs even ones.
    """
    planes = rgb.permute(2, 0, 1).to(torch.float32, memory_format=torch.contiguous_format)
    if any(odd := (0, rgb.shape[1] % 2, 0, rgb.shape[0] % 2)):
        planes = F.pad(planes, odd, "replicate")
    (red, green, blue), (kr, kb) = planes, BT709
    light = (kr * red).add_(green, alpha=1 - kr - kb).add_(blue, alpha=kb)
    cb, cr = (
        F.avg_pool2d(colour.sub_(light)[None], 2).mul_(CHROMA_RANGE / 255 / (2 - 2 * k)).add_(128)
        for colour, k in ((blue, kb), (red, kr))
    )
    light.mul_(LUMA_RANGE / 255).add_(BLACK)
    packed = torch.cat([light.flatten(), cb.flatten(), cr.flatten()])
    return packed.round_().byte().view(-1, light.shape[1])
