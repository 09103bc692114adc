"""SKA, the small-kernel aggregation of LSNet: a convolution with its own weights at every pixel.

The result is linear in x and in w, so the forward pass and its two gradients are also each other's
gradients, to any order. kernels/cuda/ska.cu has the kernels.
"""

import functools
import itertools
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.errors import StyleForgeError
from styleforge.ops import checks
from styleforge.ops.cpu.operator import with_gradients_of
from styleforge.ops.cpu.ska import ska as cpu_ska
from styleforge.ops.tensors import (
    dense,
    empty,
    is_channels_last,
    nothing,
    real_type,
    template,
    vector_width,
)
from styleforge.runtime.arguments import Argument, Divisor, Long
from styleforge.runtime.backends import runs_fused
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import load

THREADS = 128
MAX_ACROSS = 64
"""The rest of a block's threads go down the rows, whose loads they share."""
WEIGHT_BYTES = 300
"""The registers that a thread can spare for its weights."""
RUN_BYTES = 64
"""Channels-last: the threads of a pixel read this much together, even if they share weights."""


def ska(x: Tensor, w: Tensor, *, backend: str = "auto") -> Tensor:
    """Sum each pixel's k×k neighbours in x (N, C, H, W), by weights w (N, Cw, k², H, W).

    Channel c uses weight channel c mod Cw. Pixels outside the image are zero.
    """
    _check(x, w)
    on_kernels = runs_fused(backend, x, w)
    if x.numel() == 0:
        return nothing(x.shape, x, w)
    w = w.to(x.dtype)
    if not on_kernels:
        return reference(x, w)
    return _on_cpu(x, w) if x.is_cpu else _aggregate(x, w, is_channels_last(x), False)


def reference(x: Tensor, w: Tensor) -> Tensor:
    _, channels, height, width = x.shape
    size, dtype = _size(w), real_type(x.dtype)
    padded, shared = F.pad(x.to(dtype), [size // 2] * 4), w.to(dtype)
    copies = -(-channels // w.shape[1])
    y = torch.zeros_like(x, dtype=dtype)
    for a, b in itertools.product(range(size), repeat=2):
        weights = shared[:, :, a * size + b].repeat(1, copies, 1, 1)[:, :channels]
        y = y + padded[:, :, a : a + height, b : b + width] * weights
    return dense(y.to(x.dtype), is_channels_last(x))


_on_cpu = with_gradients_of(reference)(cpu_ska)


@functools.cache
def kernel(name: str, *arguments: torch.dtype | bool | int) -> Kernel:
    return Kernel("ska.cu", template(name, *arguments), (f"THREADS={THREADS}",))


@torch.library.custom_op("styleforge::ska", mutates_args=())
def _aggregate(x: Tensor, w: Tensor, channels_last: bool, transposed: bool) -> Tensor:
    """y; or, transposed and given dy, dx."""
    x, y = dense(x, channels_last), empty(x, channels_last)
    width, packed = _vectors(w, channels_last, x)
    period = w.shape[1]
    if channels_last:
        period *= max(min(RUN_BYTES // x.element_size(), x.shape[1]) // period, 1)
    blocks, block, grid = _launch(x.shape, w.shape[1], period, width, channels_last)
    form = x.dtype, width, channels_last, _size(w), packed, transposed
    load(kernel("aggregate", *form), x.device).launch(blocks, block, grid, x, _weights(w), y)
    return y


@torch.library.custom_op("styleforge::ska_weight_gradient", mutates_args=())
def _correlate(x: Tensor, dy: Tensor, like: Tensor, channels_last: bool) -> Tensor:
    """dw, with the shape and strides of `like`."""
    x, dy, dw = dense(x, channels_last), dense(dy, channels_last), torch.empty_like(like)
    width, packed = _vectors(dw, channels_last, x, dy)
    blocks, block, grid = _launch(x.shape, dw.shape[1], dw.shape[1], width, channels_last)
    form = x.dtype, width, channels_last, _size(dw), packed
    load(kernel("correlate", *form), x.device).launch(blocks, block, grid, x, dy, _weights(dw))
    return dw


def _vectors(w: Tensor, channels_last: bool, x: Tensor, *others: Tensor) -> tuple[int, bool]:
    """The elements in a thread's vector, and whether its weights are whole vectors too."""
    run = math.gcd(x.shape[1], w.shape[1]) if channels_last else x.shape[3]
    width = vector_width(run, x, *others)
    while width > 1 and width * w.shape[2] * real_type(x.dtype).itemsize > WEIGHT_BYTES:
        width //= 2
    in_order = w.permute(0, 3, 4, 1, 2) if channels_last else w
    return width, in_order.is_contiguous() and vector_width(width, w) == width


@functools.lru_cache(maxsize=4096)
def _launch(
    shape: torch.Size, weight_channels: int, period: int, width: int, channels_last: bool
) -> tuple[int, tuple[int, int], Argument]:
    """The number of blocks, their shape, and the kernels' `Grid`."""
    samples, channels, height, columns = shape
    across = columns * (period if channels_last else 1) // width
    rows = samples * height * (1 if channels_last else period)
    tiles = math.ceil(across / MAX_ACROSS)
    block_across = MAX_ACROSS if tiles > 2 else math.ceil(across / tiles)
    block_down = THREADS // block_across
    divisors = map(Divisor, (height, weight_channels, period, tiles))
    grid = channels, columns, *divisors, across, rows
    return tiles * math.ceil(rows / block_down), (block_across, block_down), grid


def _weights(w: Tensor) -> Argument:
    return w, *map(Long, w.stride())


def _size(w: Tensor) -> int:
    return round(int(w.shape[2]) ** 0.5)


def _check(x: Tensor, w: Tensor) -> None:
    checks.check_input(x, 4)
    checks.check_tensor("w", w, x)
    samples, channels, height, width = x.shape
    if w.ndim != 5 or (w.shape[0], *w.shape[3:]) != (samples, height, width):
        raise StyleForgeError(
            f"w must have shape ({samples}, Cw, k², {height}, {width}), not {tuple(w.shape)}."
        )
    if not 1 <= w.shape[1] <= channels:
        raise StyleForgeError(f"w must have 1 to {channels} weight channels, not {w.shape[1]}.")
    if _size(w) ** 2 != w.shape[2] or w.shape[2] % 2 == 0:
        raise StyleForgeError(f"w must have k² taps for an odd k, not {w.shape[2]}.")


@_aggregate.register_fake
def _(x: Tensor, w: Tensor, channels_last: bool, transposed: bool) -> Tensor:
    return empty(x, channels_last)


@_correlate.register_fake
def _(x: Tensor, dy: Tensor, like: Tensor, channels_last: bool) -> Tensor:
    return torch.empty_like(like)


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


_aggregate.register_autograd(_aggregate_gradients, setup_context=_save)
_correlate.register_autograd(_correlate_gradients, setup_context=_save)
