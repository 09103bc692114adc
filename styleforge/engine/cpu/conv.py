"""Launches kernels/cpu/conv/convolve.cpp, a Winograd convolution in float32.

Its input transform applies the previous norm, and its output transform computes the next one's
moments.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.cpu import maps, winograd
from styleforge.engine.ir.conv import RGB, ConvResult, ConvShape
from styleforge.engine.ir.layout import FeatureMap, Layout
from styleforge.engine.ir.reindex import RGB_BLOCK
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, Source, extent
from styleforge.ops._common import cpu
from styleforge.ops._common.cpu import MAX_PARTS, view
from styleforge.ops._norm.cpu import zero_partials
from styleforge.runtime import host_pool
from styleforge.runtime.arguments import Argument
from styleforge.runtime.cpu import launch


def pack_conv(shape: ConvShape, weight: Tensor, device: torch.device) -> "WinogradConv | None":
    if (config := winograd.config_for(shape)) is None:
        return None
    transformed = winograd.transform_weights(config, weight)
    packed = host_pool.empty(*transformed.shape).copy_(transformed)
    return WinogradConv(shape, config, packed, weight.detach().double().sum((2, 3)).T)


class WinogradConv(NamedTuple):
    """Implements `PackedConv`."""

    shape: ConvShape
    config: winograd.Config
    weight: Tensor
    tap_sums: Tensor
    """The weights summed over their taps, as float64 (inputs, outputs)."""

    def to_map(
        self, source: Source, totals: Tensor, *, save_input: bool = False, reverse: bool = False
    ) -> ConvResult:
        shape, border, bias = self.shape, 0, None
        if isinstance(source, PixelInput):
            read, bias = self._centred(_space_to_depth(source, shape.size // 2))
        elif isinstance(source, FeatureMap):
            read = maps.plain_source(source.data)
        else:
            read, border = maps.norm_source(source), shape.size // 2
        samples, height, width = extent(source)
        y = maps.empty(samples, shape.outputs, shape.output_side(height), shape.output_side(width))
        saved = maps.empty(samples, shape.inputs, height, width) if save_input else None
        return ConvResult(y, self._launch(read, border, y.data, saved, bias), saved)

    def to_pixels(
        self, source: DeferredNorm, bias: Tensor, height: int, width: int, *, reverse: bool = False
    ) -> Tensor:
        blocks = _empty_blocks(source.x.samples, height, width, 0)
        self._launch(maps.norm_source(source), self.shape.size // 2, blocks)
        pixels = blocks.new_empty((len(blocks), height, width, RGB), dtype=torch.uint8)
        launch("store_pixels", view(blocks), bias, view(pixels.permute(0, 3, 1, 2)))
        return pixels

    def _launch(
        self,
        source: Argument,
        border: int,
        y: Tensor,
        saved: FeatureMap | None = None,
        bias: Tensor | None = None,
    ) -> Tensor:
        """Fills y and `saved`, and returns the partial moments of y."""
        scheme, block, *chunks = self.config
        # The RGB side is stored in blocks. The kernel indexes the other side as if it were.
        blocks = (1 if channels == RGB else block for channels in self.shape[:2])
        partials = zero_partials(y, MAX_PARTS)
        bias = y.new_zeros(y.shape[:2]) if bias is None else bias
        tensors = source, view(y), view(saved and saved.data), self.weight, bias, partials
        launch(f"convolve_{scheme}", *tensors, MAX_PARTS, border, *blocks, *chunks)
        return partials

    def _centred(self, blocks: Tensor) -> tuple[Argument, Tensor]:
        """Subtracts the photo's first pixel from it, and returns the bias that makes up for that.

        Each pixel of a block sums its taps in another order. On a blank frame the norms would
        magnify those rounding errors to a pattern, unless every term is zero.
        """
        colour = blocks[:, :RGB, 0, 0]
        table = cpu.coefficients(blocks, colour.repeat(1, RGB_BLOCK**2))
        return cpu.source(blocks, table), (colour.double() @ self.tap_sums).float()


def _space_to_depth(source: PixelInput, border: int) -> Tensor:
    pixels, grain, centre = source
    blocks = _empty_blocks(*extent(source), border)
    planes, sizes = view(pixels.permute(0, 3, 1, 2)), cpu.sizes(len(grain), border)
    launch("load_pixels", planes, grain, *sizes, view(blocks), float(centre))
    return blocks


def _empty_blocks(samples: int, height: int, width: int, border: int) -> Tensor:
    sides = map(Layout(RGB_BLOCK, border).blocks, (height, width))
    return maps.empty(samples, RGB * RGB_BLOCK**2, *sides).data
