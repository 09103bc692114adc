"""Convolutions rewritten, exactly, into shapes that suit the tensor cores.

Each reads a padded map and so pads nothing itself. Biases are left out: a norm removes them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.networks.layers import Conv
from styleforge.ops.conv_weights import RGB_BLOCK, on_blocks, upsampled
from styleforge.ops.layout import Layout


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
        weight, reads, writes = on_blocks(weight), Layout(RGB_BLOCK, pad), Layout(RGB_BLOCK)
    elif pad == 0:  # around SKA, whose maps have a border; cropping it would cost a copy
        reads = writes = Layout(1, 1)
    else:
        reads, writes = Layout(1, pad), Layout()
    weight = weight.to(dtype).contiguous(memory_format=torch.channels_last).to(device)
    return Reindexed(weight, conv.conv2d.stride[0], conv.up, reads, writes)
