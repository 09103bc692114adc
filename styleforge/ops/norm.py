"""The core that the norms share: the first pass over a tensor, forward and backward.

It leaves a small state for each part of each plane. Merging those over a plane, a group, a sample
or a batch makes each norm, without another look at the tensor.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from styleforge.ops import sweep
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.sweep import THREADS, Batch
from styleforge.ops.tensors import real, real_type, template
from styleforge.runtime.arguments import Argument, Divisor, Long
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import load

MOMENTS, SUMS = 3, 2
"""The numbers in each state of kernels/cuda/norm/states.cuh."""


@functools.cache
def kernel(file: str, name: str, *arguments: torch.dtype | bool | int | str) -> Kernel:
    defines = (f"THREADS={THREADS}", f"MAX_PARTS={sweep.MAX_PARTS}", f"HELD={sweep.HELD}")
    return Kernel(f"norm/{file}.cu", template(name, *arguments), defines)


def merge_kernel(dtype: torch.dtype, size: int) -> Kernel:
    return kernel("gather", "merge_runs", template("Moments" if size == MOMENTS else "Sums", dtype))


def second_pass(kernel: Kernel, batch: Batch, x: Tensor, *arguments: Argument) -> None:
    """Launch early. The first pass over x must have come between x's making and this."""
    function = load(kernel, x.device)
    plan = sweep.streaming(batch, function.resident_blocks(THREADS))
    function.launch(plan.blocks(batch.samples), THREADS, plan, x, *arguments, early=True)


def first_pass(kernel: Kernel, batch: Batch, size: int, x: Tensor, *arguments: Argument) -> Tensor:
    """The kernel's states, as (samples, channels, parts, size)."""
    function = load(kernel, x.device)
    plan = sweep.gathering(batch, function.resident_blocks(THREADS))
    partials = states(x, batch.samples, batch.channels, plan.parts, size)
    function.launch(plan.blocks(batch.samples), THREADS, plan, x, *arguments, partials)
    return partials


def gather_moments(x: Tensor, batch: Batch) -> Tensor:
    return first_pass(kernel("gather", "gather_moments", *batch.form), batch, MOMENTS, x)


def gather_sums(
    x: Tensor, dy: Tensor, batch: Batch, moments: Tensor, style: "Style", activation: str
) -> Tensor:
    arguments = (*batch.form, style.dtype, ACTIVATIONS[activation].struct)
    group = Divisor(batch.channels // moments.shape[1])
    gather = kernel("gather", "gather_sums", *arguments)
    return first_pass(gather, batch, SUMS, x, dy, moments, group, style.struct)


def merge(partials: Tensor, groups: int) -> Tensor:
    """The states of each group of adjacent planes, merged: (samples, groups, size)."""
    samples, channels, parts, size = partials.shape
    merged = partials.new_empty((samples, groups, size))
    runs, length = samples * groups, channels // groups * parts
    team, blocks = sweep.teams(runs, length)
    load(merge_kernel(partials.dtype, size), partials.device).launch(
        blocks, THREADS, team, partials, Long(runs), length, merged, early=True
    )
    return merged


def states(x: Tensor, *shape: int) -> Tensor:
    return x.new_empty(shape, dtype=real_type(x.dtype))


class Style:
    """A weight and a bias as the kernels take them: None, (channels) or (samples, channels)."""

    def __init__(self, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> None:
        given = [each for each in (weight, bias) if each is not None]
        self.dtype = given[0].dtype if given else real_type(x.dtype)
        self.per_sample = bool(given) and given[0].ndim == 2
        self.struct = (parameter(weight), parameter(bias), real(eps, x.dtype))


def parameter(tensor: Tensor | None) -> Argument:
    """The kernels' `Parameter`."""
    if tensor is None or tensor.numel() == 0:
        return None, 0, 0
    return (tensor, *tensor.stride()) if tensor.ndim == 2 else (tensor, 0, tensor.stride(0))


def gradient_like(tensor: Tensor | None, x: Tensor) -> Tensor:
    """An operator cannot return None, so an absent parameter's gradient is empty."""
    return x.new_empty(0) if tensor is None else tensor.new_empty(tensor.shape)


def present(gradients: Sequence[Tensor]) -> list[Tensor | None]:
    return [each if each.numel() else None for each in gradients]


def in_one_form(x: Tensor, *parameters: Tensor | None) -> list[Tensor | None]:
    """A weight, a bias and any others in one type, and the first two in one shape.

    They are nearly always so already, and then nothing is copied.
    """
    given = [each for each in parameters if each is not None]
    weight, bias, *others = parameters
    unlike = weight is not None and bias is not None and weight.ndim != bias.ndim
    if not unlike and all(each.dtype == given[0].dtype for each in given):
        return list(parameters)
    weight, bias, *others = [p if p is None else p.to(real_type(x.dtype)) for p in parameters]
    if weight is not None and bias is not None:
        weight, bias = torch.broadcast_tensors(weight, bias)
    return [weight, bias, *others]


def differentiable_gradients(
    y: Tensor, inputs: Sequence[Tensor | None], dy: Tensor
) -> list[Tensor | None]:
    """For `create_graph=True`, given the reference's y. No kernel is the gradient of ours."""
    wanted = [each is not None and each.requires_grad for each in inputs]
    leaves: list[Any] = list(itertools.compress(inputs, wanted))
    found = iter(torch.autograd.grad(y, leaves, dy, create_graph=True))
    return [next(found) if each else None for each in wanted]
