"""Rewrites convolutions, exactly, into shapes that keep the tensor cores busy.

Each reads a padded map and so pads nothing itself. Biases are left out, since a norm removes them.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.ir.conv import RGB
from styleforge.engine.ir.layout import Layout
from styleforge.networks.layers import Conv

RGB_BLOCK = 4
"""Space-to-depth by 4 turns 3 channels into 48, and a 9×9 filter into exactly 3×3 blocks."""


class ReindexedConv(NamedTuple):
    """A convolution for `Steps.convolve`, with the layouts of its input and its output."""

    weight: Tensor
    stride: int
    up: int
    reads: Layout
    writes: Layout

    def output_side(self, side: int) -> int:
        return -(-side * self.up // self.stride)


def reindex(conv: Conv, dtype: torch.dtype, device: torch.device, gain: float = 1) -> ReindexedConv:
    weight = gain * conv.conv2d.weight.detach().double()
    pad = weight.shape[2] // 2
    if conv.up == 2:
        # Reflecting the upsampled map by a pixel is replicating the small map's edge. Block i of
        # the result holds pixels 2i − 1 and 2i, which is a layout with a border of one.
        weight = subpixel_weights(weight).flip(0, 1).flatten(0, 2)
        reads, writes = Layout(1, 1, "replicate"), Layout(2, 1)
    elif RGB in weight.shape[:2]:
        weight = space_to_depth_weights(weight)
        reads, writes = Layout(RGB_BLOCK, pad), Layout(RGB_BLOCK)
    elif pad == 0:  # The 1×1 layers are next to SKA, whose border would cost a copy to crop.
        reads = writes = Layout(1, 1)
    else:
        reads, writes = Layout(1, pad), Layout()
    weight = weight.to(dtype).contiguous(memory_format=torch.channels_last).to(device)
    return ReindexedConv(weight, conv.conv2d.stride[0], conv.up, reads, writes)


def subpixel_weights(weight: Tensor) -> Tensor:
    """Rewrites upsampling by 2 and a 3×3 filter as four 2×2 filters on the small map.

    The result is (row phase, column phase, outputs, inputs, 2, 2). Taps that meet the same pixel
    are added up. An even row also reads the row above it, and an odd one the row below.
    """
    # The axes are the phase, the small map's pixel and the tap.
    meets = weight.new_tensor([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]])
    return torch.einsum("pia,qjb,ocab->pqocij", meets, meets, weight)


def space_to_depth_weights(weight: Tensor) -> Tensor:
    """Rewrites 9×9 on pixels as 3×3 on 4×4 blocks, or 5×5 as 2×2.

    Each position in a block gets a copy of the filter that is shifted to it.
    """
    outputs, inputs, size = weight.shape[:3]
    b = RGB_BLOCK
    k = size // b + 1
    shifted = [F.pad(weight, [x, b - 1 - x, y, b - 1 - y]) for y in range(b) for x in range(b)]
    taps = torch.cat(shifted).reshape(b * b * outputs, inputs, k, b, k, b)
    return taps.permute(0, 3, 5, 1, 2, 4).reshape(b * b * outputs, b * b * inputs, k, k)
