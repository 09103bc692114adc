"""Convolutions rewritten, exactly, into shapes that suit the tensor cores.

Each reads a padded map and so pads nothing itself. Biases are left out: a norm removes them.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.networks.layers import Conv
from styleforge.ops.conv_weights import upsampled
from styleforge.ops.layout import Layout

RGB_BLOCK = 4
"""Turns 3 channels into 48, and the reach of a 9×9 filter into exactly one block each way."""


class Reindexed(NamedTuple):
    weight: Tensor
    stride: int
    up: int
    reads: Layout
    writes: Layout

    def output_side(self, side: int) -> int:
        return -(-side * self.up // self.stride)


def reindex(conv: Conv, dtype: torch.dtype, device: torch.device, gain: float = 1) -> Reindexed:
    weight = gain * conv.conv2d.weight.detach().double()
    pad = weight.shape[2] // 2
    if conv.up == 2:
        # Reflecting the upsampled map by a pixel is replicating the small map's edge. Block i of
        # the result holds pixels 2i − 1 and 2i, which is a layout with a border of one.
        weight = upsampled(weight).flip(0, 1).flatten(0, 2)
        reads, writes = Layout(1, 1, "replicate"), Layout(2, 1)
    elif 3 in weight.shape[:2]:
        weight, reads, writes = _on_blocks(weight), Layout(RGB_BLOCK, pad), Layout(RGB_BLOCK)
    elif pad == 0:  # around SKA, whose maps have a border; cropping it would cost a copy
        reads = writes = Layout(1, 1)
    else:
        reads, writes = Layout(1, pad), Layout()
    weight = weight.to(dtype).contiguous(memory_format=torch.channels_last).to(device)
    return Reindexed(weight, conv.conv2d.stride[0], conv.up, reads, writes)


def _on_blocks(weight: Tensor) -> Tensor:
    """9×9 on pixels as 3×3 on 4×4 blocks, or 5×5 as 2×2.

    Each place in a block gets the filter, shifted to it.
    """
    outputs, inputs, size = weight.shape[:3]
    b = RGB_BLOCK
    k = size // b + 1
    shifted = [F.pad(weight, [x, b - 1 - x, y, b - 1 - y]) for y in range(b) for x in range(b)]
    taps = torch.cat(shifted).reshape(b * b * outputs, inputs, k, b, k, b)
    return taps.permute(0, 3, 5, 1, 2, 4).reshape(b * b * outputs, b * b * inputs, k, k)
