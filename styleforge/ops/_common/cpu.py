"""The structs of kernels/cpu/common, and the elementwise kernel that several operators use."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops._common.activations import ACTIVATIONS, NEGATIVE_SLOPE
from styleforge.ops._common.tensors import C_TYPES, scalar
from styleforge.runtime import cpu
from styleforge.runtime.arguments import Argument, Long

MAX_PARTS = 128
"""A sample's work is cut into at most this many jobs: enough for many cores, and cheap to merge."""
PART_ELEMENTS = 2**15
_KINDS = list(ACTIVATIONS)


class ActivationStruct(NamedTuple):
    """The kernels' `Activation`. Its "leaky_relu" is clamp(gain × leaky_relu(z, slope), ±clamp)."""

    name: str
    gain: float = 1
    slope: float = NEGATIVE_SLOPE
    clamp: float = math.inf


_IDENTITY = ActivationStruct("identity")


def typed(kernel: str, x: Tensor) -> str:
    """Returns the exported name of `kernel` for x's type."""
    return f"{kernel}_{C_TYPES[x.dtype]}"


def sizes(*values: int) -> tuple[Long, ...]:
    return tuple(map(Long, values))


def view(x: Tensor | None) -> Argument:
    """Returns the kernels' `TensorView` of an (N, C, H, W) tensor."""
    return (None, *sizes(*[0] * 8)) if x is None else (x, *sizes(*x.shape, *x.stride()))


def source(
    x: Tensor,
    coefficients: Tensor,
    activation: ActivationStruct = _IDENTITY,
    skip: Tensor | None = None,
) -> Argument:
    """Returns the kernels' `DeferredNorm`: activation((x − mean) × scale + shift) + skip."""
    function = _KINDS.index(activation.name), *(scalar(each, x.dtype) for each in activation[1:])
    return view(x), view(skip), coefficients, function


def coefficients(
    x: Tensor, mean: Tensor | None = None, scale: Tensor | None = None, shift: Tensor | None = None
) -> Tensor:
    """Stacks a source's coefficients as (N, 3, C). Each is (C), (N, C), or None for no effect."""
    table = torch.empty(len(x), 3, x.shape[1], dtype=x.dtype, device=x.device)
    for row, (given, neutral) in enumerate([(mean, 0), (scale, 1), (shift, 0)]):
        table[:, row] = neutral if given is None else given
    return table


def flat(x: Tensor, channels_last: bool) -> Tensor:
    """Views a dense (N, C, …) as (N, C, 1, pixels). The kernels tell its layout by its strides."""
    samples, channels = x.shape[:2]
    pixels = x.numel() // (samples * channels)
    steps = (1, channels) if channels_last or pixels == 1 else (pixels, 1)
    return x.as_strided((samples, channels, 1, pixels), (channels * pixels, steps[0], 0, steps[1]))


def part_count(x: Tensor) -> int:
    """Returns the number of jobs for each plane, or for each sample if x is channels-last."""
    pixels = x.shape[2] * x.shape[3]
    elements = pixels * (1 if x.stride(3) == 1 else x.shape[1])
    return min(-(-elements // PART_ELEMENTS), pixels, MAX_PARTS)


def write(source: Argument, y: Tensor) -> None:
    """Evaluates `source` into y, and fills y's border by reflection if y is larger."""
    cpu.launch(typed("normalise", y), source, view(y), Long(part_count(y)))
