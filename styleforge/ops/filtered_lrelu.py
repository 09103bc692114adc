"""filtered_lrelu: a leaky ReLU at a higher sampling rate, so that it does not alias.

From Karras et al., "Alias-Free Generative Adversarial Networks".
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.errors import StyleForgeError
from styleforge.ops import checks
from styleforge.ops.cpu import filters
from styleforge.ops.cpu.operator import with_gradients_of
from styleforge.ops.filtered_lrelu_kernels import fused
from styleforge.ops.resampling import axes
from styleforge.ops.tensors import dense, is_channels_last, nothing, real_type
from styleforge.runtime.backends import runs_fused

GAIN = math.sqrt(2)


def filtered_lrelu(
    x: Tensor,
    fu: Tensor | None = None,
    fd: Tensor | None = None,
    b: Tensor | None = None,
    up: int = 1,
    down: int = 1,
    padding: int | Sequence[int] = 0,
    gain: float = GAIN,
    slope: float = 0.2,
    clamp: float | None = None,
    flip_filter: bool = False,
    *,
    backend: str = "auto",
) -> Tensor:
    """Add b (C) to x (N, C, H, W), upsample through fu, rectify, and downsample through fd.

    A filter is float32: (height, width), or (taps) for both axes in turn. It is convolved, or with
    `flip_filter` correlated. `padding` is p, [x, y] or [left, right, top, bottom] in upsampled
    pixels, and crops where it is negative.
    """
    sides = _four_sides(padding)
    _check(x, fu, fd, b, up, down, gain, slope, clamp)
    up, down = int(up), int(down)
    shape = _output_shape(x, fu, fd, up, down, sides)
    run = (_on_cpu if x.is_cpu else fused) if runs_fused(backend, x, b) else reference
    if x.numel() == 0:
        return nothing(shape, x, b)
    b = None if b is None else b.to(x.dtype)
    limit = math.inf if clamp is None else clamp
    return run(x, fu, fd, b, up, down, sides, gain, slope, limit, bool(flip_filter))


def reference(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, up: int, down: int,
    padding: list[int], gain: float, slope: float, clamp: float, flip_filter: bool,
) -> Tensor:  # fmt: skip
    samples, channels, height, width = x.shape

    def convolve(planes: Tensor, taps: Tensor | None, stride: int) -> Tensor:
        if taps is None:
            return planes[:, :, ::stride, ::stride]
        taps = taps.to(planes.dtype)
        taps = taps if flip_filter else taps.flip(list(range(taps.ndim)))
        passes = [(taps, (stride, stride))]
        if taps.ndim == 1:
            passes = [(taps[None], (1, stride)), (taps[:, None], (stride, 1))]
        for each, strides in passes:
            planes = F.conv2d(
                planes, each.repeat(channels, 1, 1, 1), None, strides, groups=channels
            )
        return planes

    with torch.autocast(x.device.type, enabled=False):
        s = x.to(real_type(x.dtype))
        s = s if b is None else s + b[:, None, None]
        s = F.pad(s[:, :, :, None, :, None], [0, up - 1, 0, 0, 0, up - 1])
        s = s.reshape(samples, channels, height * up, width * up)
        s = F.pad(F.pad(s, [max(p, 0) for p in padding]), [min(p, 0) for p in padding])
        t = gain * F.leaky_relu(up**2 * convolve(s, fu, 1), slope)
        y = convolve(t.clamp(-clamp, clamp), fd, down)
    return dense(y.to(x.dtype), is_channels_last(x))


_on_cpu = with_gradients_of(reference)(filters.filtered_lrelu)


def _four_sides(padding: int | Sequence[int]) -> list[int]:
    given: list[Any] = list(padding) if isinstance(padding, Sequence) else [padding, padding]
    if len(given) not in (2, 4) or not all(isinstance(side, Integral) for side in given):
        raise StyleForgeError(
            f"padding must be a whole number, or 2 or 4 of them, not {padding!r}."
        )
    sides = [int(side) for side in given]
    return sides if len(sides) == 4 else [sides[0], sides[0], sides[1], sides[1]]


def _output_shape(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, up: int, down: int, padding: list[int]
) -> tuple[int, ...]:
    (vertical, horizontal), (height, width) = axes(fu, fd, up, down, padding), x.shape[2:]
    if height == 0 or width == 0:
        raise StyleForgeError(f"x needs at least one pixel in a plane, not {tuple(x.shape)}.")
    if vertical.outputs(height) < 1 or horizontal.outputs(width) < 1:
        raise StyleForgeError(
            f"x is too small for this padding and these filters: at {height}×{width}, fu and fd "
            f"would leave {max(vertical.outputs(height), 0)}×{max(horizontal.outputs(width), 0)}."
        )
    return *x.shape[:2], vertical.outputs(height), horizontal.outputs(width)


def _check(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, up: int, down: int,
    gain: float, slope: float, clamp: float | None,
) -> None:  # fmt: skip
    checks.check_input(x, 4)
    for name, taps in (("fu", fu), ("fd", fd)):
        if taps is None:
            continue
        if not isinstance(taps, Tensor):
            raise StyleForgeError(f"{name} must be a float32 tensor, not {type(taps).__name__}.")
        checks.check_tensor(name, taps, x)
        if taps.dtype != torch.float32 or taps.ndim not in (1, 2) or taps.numel() == 0:
            raise StyleForgeError(
                f"{name} must be a float32 filter of shape (taps) or (height, width), "
                f"not {taps.dtype} {tuple(taps.shape)}."
            )
        if taps.requires_grad and torch.is_grad_enabled():
            raise StyleForgeError(f"{name} is a constant and gets no gradient; detach it.")
    if b is not None:
        checks.check_parameter("b", b, x, x.shape[1:2])
    checks.check_count("up", up)
    checks.check_count("down", down)
    checks.check_number("gain", gain, positive=True)
    checks.check_number("slope", slope)
    if clamp is not None:
        checks.check_number("clamp", clamp)
