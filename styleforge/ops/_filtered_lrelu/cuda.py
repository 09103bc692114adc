"""Launches the kernels of kernels/cuda/filtered_lrelu.

The forward pass can write two bits for each upsampled pixel, which say whether it was negative and
whether it was clamped. Given these signs the operator is linear, and its transpose is the same
kernel with the filters exchanged, which reads them.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops._common.tensors import dense, empty, scalar, template, vector_width
from styleforge.ops._filtered_lrelu.geometry import Options, axes, is_pointwise, output_shape
from styleforge.ops._filtered_lrelu.tiling import SIGNS_PER_WORD, Variant, choose_tile
from styleforge.runtime.arguments import Argument, Long
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import limits, load
from styleforge.runtime.plans import allocated

THREADS = 256
"""The block size of the pointwise and the direct kernel, whose threads share nothing."""


class Call(NamedTuple):
    """The arguments that the forward pass and its transpose share."""

    x: Tensor
    fu: Tensor | None
    fd: Tensor | None
    options: Options
    channels_last: bool

    @property
    def is_pointwise(self) -> bool:
        return is_pointwise(self.fu, self.fd, self.options)

    def empty_output(self) -> Tensor:
        shape = output_shape(self.x, *axes(self.fu, self.fd, self.options))
        return empty(self.x, self.channels_last, shape)

    def empty_signs(self, wanted: bool) -> Tensor:
        if not wanted:
            return allocated(self.x.new_empty((0, 0, 0), dtype=torch.int32))
        samples, channels, height, width = self.x.shape
        vertical, horizontal = axes(self.fu, self.fd, self.options)
        if self.is_pointwise:
            shape = 1, _words(self.x.numel()), 1
        else:
            shape = samples * channels, _words(horizontal.used_z(width)), vertical.used_z(height)
        return allocated(self.x.new_empty(shape, dtype=torch.int32))


class _Signs(NamedTuple):
    mode: str
    """Says whether the kernel writes them, reads them or does neither."""
    data: Tensor
    corner: list[int]


def launch_forward(call: Call, b: Tensor | None, write_signs: bool) -> tuple[Tensor, Tensor]:
    """Returns y, and the signs, which are empty unless they are asked for."""
    signs = _Signs(
        "kWriteSigns" if write_signs else "kNoSigns", call.empty_signs(write_signs), [0, 0]
    )
    return _launch(call, b, signs), signs.data


def launch_replay(call: Call, signs: Tensor, corner: list[int]) -> Tensor:
    """Applies stored signs. This upsampled map begins at their row and column `corner`."""
    return _launch(call, None, _Signs("kReadSigns", signs, corner))


def _launch(call: Call, b: Tensor | None, signs: _Signs) -> Tensor:
    x, y, options = dense(call.x, call.channels_last), call.empty_output(), call.options
    samples, channels, height, width = y.shape
    b = None if b is None else dense(b, False)
    activation = tuple(scalar(v, x.dtype) for v in (options.gain, options.slope, options.clamp))
    if call.is_pointwise:
        count, channel_run = Long(x.numel()), Long(1 if call.channels_last else height * width)
        kernel = _kernel("activation", "bias_lrelu", x.dtype, vector_width(count, x), signs.mode)
        blocks = math.ceil(count / (SIGNS_PER_WORD * THREADS))
        load(kernel, x.device).launch(
            blocks, THREADS, x, b, count, channel_run, channels, activation, signs.data, y
        )
        return y

    vertical, horizontal = axes(call.fu, call.fd, options)
    filters = (filter_struct(taps, options.flip) for taps in (call.fu, call.fd))
    stored = signs.data, *signs.data.shape[1:], *signs.corner
    padding = vertical.before, horizontal.before
    struct = (view_struct(x), b), view_struct(y), *filters, stored, activation, channels, *padding
    up_is_2d, down_is_2d = (taps is not None and taps.ndim == 2 for taps in (call.fu, call.fd))
    reads = template("BiasedInput", x.dtype), x.itemsize
    variant = Variant(*reads, signs.mode, up_is_2d, down_is_2d, call.channels_last)
    if tile := choose_tile(variant, vertical, horizontal, limits(x.device)):
        load(tile.kernel, x.device).launch(tile.blocks(*y.shape), tile.threads, struct)
    else:
        up = vertical.up, vertical.up_taps, horizontal.up_taps, not up_is_2d
        down = vertical.down, vertical.down_taps, horizontal.down_taps, not down_is_2d
        threads = y.numel() + (signs.data.numel() if signs.mode == "kWriteSigns" else 0)
        load(_kernel("direct", "filter_directly", x.dtype, signs.mode), x.device).launch(
            math.ceil(threads / THREADS), THREADS, struct, up, down, Long(samples * channels)
        )
    return y


@functools.cache
def _kernel(file: str, name: str, *arguments: torch.dtype | int | str) -> Kernel:
    return Kernel(f"filtered_lrelu/{file}.cu", template(name, *arguments), (f"THREADS={THREADS}",))


def _words(signs: int) -> int:
    return (signs + SIGNS_PER_WORD - 1) // SIGNS_PER_WORD


def filter_struct(taps: Tensor | None, flip: bool) -> Argument:
    if taps is None:
        return None, 0, 0
    taps = dense(taps, False)
    return (taps, 0, 1) if flip else (taps, taps.numel() - 1, -1)


def view_struct(x: Tensor) -> Argument:
    sample, channel, row, column = x.stride()
    return x, Long(sample), Long(channel), row, column, *x.shape[2:]
