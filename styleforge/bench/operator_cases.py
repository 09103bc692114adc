"""The operators' rows in the benchmark: shapes from real networks."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge import ops
from styleforge.ops._common.tensors import empty, is_channels_last


class Call(NamedTuple):
    """One computation, fused and stock. Both functions take `inputs`, which all get gradients."""

    fused: Callable[..., Tensor]
    stock: Callable[..., Tensor]
    inputs: list[Tensor]


class Case(NamedTuple):
    operator: str
    shape: tuple[int, int, int, int]
    bind: Callable[[Tensor], Call]

    def call(self, channels_last: bool, device: torch.device) -> Call:
        layout = torch.channels_last if channels_last else torch.contiguous_format
        dtype = torch.float16 if device.type == "cuda" else torch.float32
        x = torch.empty(self.shape, dtype=dtype, device=device, memory_format=layout)
        return self.bind(x.normal_())


def _instance_norm(x: Tensor) -> Call:
    return Call(
        partial(ops.instance_norm, activation="relu", backend="fused"),
        lambda x, weight, bias: F.relu(F.instance_norm(x, weight=weight, bias=bias)),
        [x, *_affine_params(x)],
    )


def _group_norm(x: Tensor) -> Call:
    return Call(
        lambda x, *affine: ops.group_norm(x, 32, *affine, activation="silu", backend="fused"),
        lambda x, *affine: F.silu(F.group_norm(x, 32, *affine)),
        [x, *_affine_params(x)],
    )


def _switch_norm(x: Tensor) -> Call:
    """Runs in training mode, the most work, which pools the batch and tracks its statistics."""
    running = {name: x.new_zeros(x.shape[1]) for name in ("running_mean", "running_var")}
    inputs = [x, *_affine_params(x), _random(x, 3), _random(x, 3)]
    return _beside_reference(ops.switch_norm, inputs, **running, training=True)


def _ska(x: Tensor) -> Call:
    """Lays the weights out as in LSNet, where they come from a convolution in x's layout."""
    samples, channels, height, width = x.shape
    w = empty(x, is_channels_last(x), (samples, channels // 8 * 9, height, width))
    return _beside_reference(ops.ska, [x, w.normal_().view(samples, -1, 9, height, width)])


def _filtered_lrelu(up: int, padding: tuple[int, int], x: Tensor) -> Call:
    fu, fd = (torch.hann_window(n + 2, False, device=x.device)[1:-1] * 2 / n for n in (6 * up, 12))

    def layer(x: Tensor, b: Tensor, backend: str) -> Tensor:
        return ops.filtered_lrelu(x, fu, fd, b, up, 2, padding * 2, clamp=256, backend=backend)

    return _beside_reference(layer, [x, _random(x, x.shape[1])])


def _beside_reference(
    operator: Callable[..., Tensor], inputs: list[Tensor], **options: Any
) -> Call:
    """Uses our reference as the stock side, for an operator that PyTorch does not have."""
    fused, stock = (partial(operator, **options, backend=name) for name in ("fused", "torch"))
    return Call(fused, stock, inputs)


def _affine_params(x: Tensor) -> list[Tensor]:
    return [_random(x, x.shape[1]) for _ in range(2)]


def _random(x: Tensor, size: int) -> Tensor:
    return x.new_empty(size).normal_()


_NORMS = [
    Case("InstanceNorm + ReLU", (1, 32, 1080, 1920), _instance_norm),
    Case("InstanceNorm + ReLU", (16, 128, 64, 64), _instance_norm),
    Case("GroupNorm(32) + SiLU", (1, 128, 1024, 1024), _group_norm),
    Case("GroupNorm(32) + SiLU", (2, 320, 64, 64), _group_norm),
]
CASES = [
    *_NORMS,
    *(Case("SwitchableNorm", case.shape, _switch_norm) for case in _NORMS),
    Case("SKA 3×3", (1, 128, 270, 480), _ska),
    Case("SKA 3×3", (256, 256, 14, 14), _ska),
    Case("filtered_lrelu ↑2 ↓2", (1, 128, 270, 480), partial(_filtered_lrelu, 2, (11, 10))),
    Case("filtered_lrelu ↑2 ↓2", (4, 128, 278, 278), partial(_filtered_lrelu, 2, (9, 8))),
    Case("filtered_lrelu ↑4 ↓2", (4, 128, 278, 278), partial(_filtered_lrelu, 4, (-6, -9))),
]
ONE_OF_EACH = [
    next(cases) for _, cases in itertools.groupby(CASES, lambda c: c.operator.split()[0])
]
CPU_SHAPES = [(1, 32, 384, 384), (2, 320, 64, 64), (1, 32, 384, 384), *[(1, 128, 64, 64)] * 2]
CPU_CASES = [case._replace(shape=s) for case, s in zip(ONE_OF_EACH, CPU_SHAPES, strict=True)]


def cases_for(device: torch.device, one_of_each: bool = False) -> list[Case]:
    if device.type != "cuda":
        return CPU_CASES
    return ONE_OF_EACH if one_of_each else CASES
