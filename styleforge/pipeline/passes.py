"""Runs the network's passes over a picture: one, or for `sharp` a fine pass after it.

Large strokes are painted small and then enlarged, which blurs them. The fine pass paints the
enlargement again. Only the detail that the small painting could not hold is taken from it, so the
shapes stay, and the added detail fades away as the stroke nears 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.stylizer import Painter
from styleforge.media.picture import CPU
from styleforge.media.reading import Size
from styleforge.media.resampling import in_bands, resize


class NetworkInput(NamedTuple):
    pixels: Tensor
    """The first pass's input, uint8 (1, H, W, 3)."""
    passes: tuple[Size, ...]
    """The size of each pass. The network's output has the last."""

    def to(self, device: torch.device) -> "NetworkInput":
        return self._replace(pixels=self.pixels.to(device))


def paint_passes(first: Painter, fine: Painter, passes: tuple[Size, ...], pixels: Tensor) -> Tensor:
    """Paints uint8 (1, H, W, 3), which must be on the painters' device."""
    painted = first(pixels)
    if len(passes) == 1:
        return painted
    small, full = passes
    # As in the rest of the pipeline, the CPU resamples for any device but an NVIDIA GPU.
    resampler = pixels.device if pixels.is_cuda else CPU
    enlarged = resize(painted[0].to(resampler), full)
    repainted = fine(enlarged[None].to(pixels.device))[0].to(resampler)
    blurred = resize(resize(repainted, small), full)
    return in_bands(_add_detail, enlarged, repainted, blurred)[None].to(pixels.device)


def _add_detail(enlarged: Tensor, repainted: Tensor, blurred: Tensor) -> Tensor:
    return enlarged.short().add_(repainted).sub_(blurred).clamp_(0, 255).byte()
