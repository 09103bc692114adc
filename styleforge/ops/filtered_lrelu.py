"""filtered_lrelu: a leaky ReLU at a higher sampling rate, so that it does not alias.

From Karras et al., "Alias-Free Generative Adversarial Networks".
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.ops._common import checks
from styleforge.ops._common.tensors import cast, empty_result
from styleforge.ops._filtered_lrelu import cpu, cuda_autograd, reference
from styleforge.ops._filtered_lrelu.geometry import GAIN, Options, axes, output_shape
from styleforge.runtime.backends import runs_fused
from styleforge.runtime.plans import planned


@planned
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
    impl: str = "cuda",
    backend: str = "auto",
) -> Tensor:
    """Applies a leaky ReLU between an upsampling filter and a downsampling filter.

        z = up² × convolve(pad(upsample(x + b, up)), fu)
        y = decimate(convolve(clip(gain × leaky_relu(z, slope), ±clamp), fd), down)

    Upsampling puts `up` − 1 zeros after each pixel, and decimating keeps every `down`-th pixel.

    Args:
        x: (N, C, H, W), contiguous or channels-last, in float16, bfloat16, float32 or float64.
        fu: The upsampling filter, a float32 constant: (taps) for both axes in turn, or
            (height, width). None means no filter.
        fd: The downsampling filter, in the same forms.
        b: The bias, (C). None means 0.
        up: The upsampling factor.
        down: The downsampling factor.
        padding: p, [x, y] or [left, right, top, bottom], in upsampled pixels. A negative one crops.
        gain: A factor above 0 on the activation.
        slope: The slope below zero, at least 0.
        clamp: The largest magnitude after the activation. None means no limit.
        flip_filter: Whether to correlate with the filters instead of convolving.
        impl: StyleGAN3's keyword. "ref" means backend="torch", and "cuda" leaves it to `backend`.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Returns:
        (N, C, H_out, W_out) with the type and layout of x. A side of n becomes
        (n × up + its padding − fu's taps − fd's taps + 1) // down + 1.
    """
    sides = _four_sides(padding)
    _check_tensors(x, fu, fd, b)
    checks.check_count("up", up)
    checks.check_count("down", down)
    checks.check_number("gain", gain, positive=True)
    checks.check_number("slope", slope)
    if clamp is not None:
        checks.check_number("clamp", clamp)
    limit = math.inf if clamp is None else clamp
    options = Options(int(up), int(down), sides, gain, slope, limit, bool(flip_filter))
    shape = _checked_output_shape(x, fu, fd, options)
    fused = cpu.filtered_lrelu if x.is_cpu else cuda_autograd.filtered_lrelu
    run = fused if runs_fused(_backend(impl, backend), x, b) else reference.filtered_lrelu
    if x.numel() == 0:
        return empty_result(shape, x, b)
    return run(x, fu, fd, None if b is None else cast(b, x.dtype), options)


def _backend(impl: str, backend: str) -> str:
    if impl not in ("cuda", "ref"):
        raise StyleForgeError(f"impl must be cuda or ref, not {impl!r}.")
    if impl == "ref" and backend == "fused":
        raise StyleForgeError("impl is ref, which rules out the fused backend.")
    return "torch" if impl == "ref" and backend == "auto" else backend


def _four_sides(padding: int | Sequence[int]) -> list[int]:
    given: list[Any] = list(padding) if isinstance(padding, Sequence) else [padding, padding]
    if len(given) not in (2, 4) or not all(isinstance(side, Integral) for side in given):
        raise StyleForgeError(
            f"padding must be a whole number, or 2 or 4 of them, not {padding!r}."
        )
    sides = [int(side) for side in given]
    return sides if len(sides) == 4 else [sides[0], sides[0], sides[1], sides[1]]


def _checked_output_shape(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, options: Options
) -> tuple[int, ...]:
    height, width = x.shape[2:]
    if height == 0 or width == 0:
        raise StyleForgeError(f"x needs at least one pixel in a plane, not {tuple(x.shape)}.")
    shape = output_shape(x, *axes(fu, fd, options))
    if shape[2] < 1 or shape[3] < 1:
        raise StyleForgeError(
            f"x is too small for this padding and these filters: at {height}×{width}, fu and fd "
            f"would leave {max(shape[2], 0)}×{max(shape[3], 0)}."
        )
    return shape


def _check_tensors(x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None) -> None:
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
