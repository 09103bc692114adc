"""SKA on kernels/cuda/ska.cu.

The result is linear in x and in w, so the forward pass and its two gradients are also each other's
gradients, to any order.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from styleforge.ops._common.tensors import (
    compute_dtype,
    dense,
    empty,
    is_channels_last,
    template,
    vector_width,
)
from styleforge.ops._ska.reference import kernel_size
from styleforge.runtime.arguments import Argument, Divisor, Long
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import load
from styleforge.runtime.operators import Derivative, cuda_operator
from styleforge.runtime.plans import allocated

THREADS = 128
MAX_BLOCK_WIDTH = 64
"""A block's other threads go down the rows, whose loads they share."""
WEIGHT_BYTES = 300
"""A thread can spare this many bytes of registers for its weights."""
COALESCED_BYTES = 64
"""In channels-last, the threads of a pixel read this much together, even if they share weights."""


def ska(x: Tensor, w: Tensor) -> Tensor:
    return _aggregate(x, w, is_channels_last(x), False)


def launch_aggregate(x: Tensor, w: Tensor, channels_last: bool, transposed: bool) -> Tensor:
    """Returns y. If it is `transposed` and given dy for x, it returns dx."""
    x, y = dense(x, channels_last), empty(x, channels_last)
    width, packed = _vectorisation(w, channels_last, x)
    channel_step = w.shape[1]
    if channels_last:
        channel_step *= max(min(COALESCED_BYTES // x.element_size(), x.shape[1]) // channel_step, 1)
    blocks, block, grid = _launch_config(x.shape, w.shape[1], channel_step, width, channels_last)
    kernel = _kernel("aggregate", x.dtype, width, channels_last, kernel_size(w), packed, transposed)
    load(kernel, x.device).launch(blocks, block, grid, x, _weights(w), y)
    return y


def launch_correlate(x: Tensor, dy: Tensor, like: Tensor, channels_last: bool) -> Tensor:
    """Returns dw, with the shape and strides of `like`."""
    x, dy = dense(x, channels_last), dense(dy, channels_last)
    dw = allocated(torch.empty_like(like))
    width, packed = _vectorisation(dw, channels_last, x, dy)
    blocks, block, grid = _launch_config(x.shape, dw.shape[1], dw.shape[1], width, channels_last)
    kernel = _kernel("correlate", x.dtype, width, channels_last, kernel_size(dw), packed)
    load(kernel, x.device).launch(blocks, block, grid, x, dy, _weights(dw))
    return dw


@functools.cache
def _kernel(name: str, *arguments: torch.dtype | bool | int) -> Kernel:
    return Kernel("ska.cu", template(name, *arguments), (f"THREADS={THREADS}",))


def _vectorisation(w: Tensor, channels_last: bool, x: Tensor, *others: Tensor) -> tuple[int, bool]:
    """Returns the elements in a thread's vector, and whether its weights load as vectors too."""
    run = math.gcd(x.shape[1], w.shape[1]) if channels_last else x.shape[3]
    width = vector_width(run, x, *others)
    while width > 1 and width * w.shape[2] * compute_dtype(x.dtype).itemsize > WEIGHT_BYTES:
        width //= 2
    in_order = w.permute(0, 3, 4, 1, 2) if channels_last else w
    return width, in_order.is_contiguous() and vector_width(width, w) == width


@functools.lru_cache(maxsize=4096)
def _launch_config(
    shape: torch.Size, weight_channels: int, channel_step: int, width: int, channels_last: bool
) -> tuple[int, tuple[int, int], Argument]:
    """Returns the number of blocks, their shape, and the kernels' `Geometry`."""
    samples, channels, height, columns = shape
    across = columns * (channel_step if channels_last else 1) // width
    rows = samples * height * (1 if channels_last else channel_step)
    tiles = math.ceil(across / MAX_BLOCK_WIDTH)
    block_across = MAX_BLOCK_WIDTH if tiles > 2 else math.ceil(across / tiles)
    block_down = THREADS // block_across
    divisors = map(Divisor, (height, weight_channels, channel_step, tiles))
    grid = channels, columns, *divisors, across, rows
    return tiles * math.ceil(rows / block_down), (block_across, block_down), grid


def _weights(w: Tensor) -> Argument:
    return w, *map(Long, w.stride())


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = [each for each in inputs if isinstance(each, bool)]


def _aggregate_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    (x, w), (channels_last, transposed) = ctx.saved_tensors, ctx.options
    needs_x, needs_w = ctx.needs_input_grad[:2]
    pair = (dy, x) if transposed else (x, dy)
    dx = _aggregate(dy, w, channels_last, not transposed) if needs_x else None
    dw = _correlate(*pair, w.detach(), channels_last) if needs_w else None
    return dx, dw, None, None


def _correlate_gradients(ctx: Any, ddw: Tensor) -> tuple[Tensor | None, ...]:
    (x, dy), (channels_last,) = ctx.saved_tensors, ctx.options
    needs_x, needs_dy = ctx.needs_input_grad[:2]
    dx = _aggregate(dy, ddw, channels_last, True) if needs_x else None
    ddy = _aggregate(x, ddw, channels_last, False) if needs_dy else None
    return dx, ddy, None, None


_aggregate = cuda_operator(
    "ska",
    launch_aggregate,
    lambda x, w, channels_last, transposed: empty(x, channels_last),
    Derivative(_save, _aggregate_gradients),
)
_correlate = cuda_operator(
    "ska_weight_gradient",
    launch_correlate,
    lambda x, dy, like, channels_last: torch.empty_like(like),
    Derivative(_save, _correlate_gradients),
)
