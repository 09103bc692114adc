"""Feature maps in the layouts that convolutions read: padded, and in space-to-depth blocks.

kernels/cuda/common/layout.cuh is the device side. `pack` and `unpack` define the same layouts in
stock PyTorch. A slot is one stored pixel, whether it is inside the map or in its border.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.runtime.arguments import Divisor

MAX_SLOTS = 2**30
"""Kernels count a sample's pixels in an int, and step past the last one before they stop."""


class Layout(NamedTuple):
    """The default is plain channels-last."""

    block: int = 1
    """A square of this side is stored as one pixel with block² × the channels."""
    pad: int = 0
    border: str = "reflect"
    """The padding mode, "reflect" or "replicate"."""

    def blocks(self, length: int) -> int:
        return -(-(length + 2 * self.pad) // self.block)


BORDERED = Layout(1, 1)


class FeatureMap(NamedTuple):
    """A batch of height × width maps, and the channels-last tensor that stores them."""

    data: Tensor
    """(samples, block² × channels, rows of blocks, columns of blocks)."""
    height: int
    width: int
    layout: Layout

    @property
    def samples(self) -> int:
        return self.data.shape[0]

    @property
    def channels(self) -> int:
        return self.data.shape[1] // self.layout.block**2

    @property
    def slots(self) -> int:
        """The pixels stored for one sample, border and spare ones included."""
        return self.data.shape[2] * self.data.shape[3] * self.layout.block**2

    @property
    def inside(self) -> Tensor:
        """A view without the border, of a map that is not in blocks."""
        pad = self.layout.pad
        return self.data[:, :, pad : pad + self.height, pad : pad + self.width]

    def rows(self, top: int, bottom: int) -> "FeatureMap":
        """Views rows of one sample, whose neighbours serve as the border. `top` begins a block."""
        first, height = top // self.layout.block, bottom - top
        data = self.data[:, :, first : first + self.layout.blocks(height)]
        return self._replace(data=data, height=height)

    def as_map(self) -> "FeatureMap":
        """A map can serve as a `Skip` just as it is."""
        return self

    @property
    def struct(self) -> tuple[int, ...]:
        """The fields of the kernels' `Layout`."""
        _, pad, border = self.layout
        reflects = int(border == "reflect")
        return self.height, self.width, pad, reflects, self.slots, Divisor(self.data.shape[3])


def empty_map(
    shape: tuple[int, int, int, int], layout: Layout, dtype: torch.dtype, device: torch.device
) -> FeatureMap:
    """Allocates a map whose `shape` is (samples, channels, height, width)."""
    samples, channels, height, width = shape
    stored = (samples, channels * layout.block**2, layout.blocks(height), layout.blocks(width))
    data = torch.empty(stored, dtype=dtype, device=device, memory_format=torch.channels_last)
    return FeatureMap(data, height, width, layout)


def pack(x: Tensor, layout: Layout) -> FeatureMap:
    samples, channels, height, width = x.shape
    block, pad, border = layout
    rows, columns = layout.blocks(height), layout.blocks(width)
    x = F.pad(x, [pad] * 4, mode=border)
    x = F.pad(x, [0, columns * block - x.shape[3], 0, rows * block - x.shape[2]])
    x = x.reshape(samples, channels, rows, block, columns, block).permute(0, 2, 4, 3, 5, 1)
    data = x.reshape(samples, rows, columns, -1).contiguous().permute(0, 3, 1, 2)
    return FeatureMap(data, height, width, layout)


def unpack(x: FeatureMap) -> Tensor:
    samples, _, rows, columns = x.data.shape
    block, pad, _ = x.layout
    blocks = x.data.permute(0, 2, 3, 1).reshape(samples, rows, columns, block, block, -1)
    padded = blocks.transpose(2, 3).reshape(samples, rows * block, columns * block, -1)
    return padded[:, pad : pad + x.height, pad : pad + x.width].permute(0, 3, 1, 2)
