"""The launches that all norms share on a GPU, forward and backward.

A first pass reduces each part of each plane to a small state. Merging those states over a plane, a
group, a sample or a batch gives each norm its statistics without reading the tensor again.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from styleforge.ops._common.activations import Activation
from styleforge.ops._common.tensors import cast, compute_dtype, scalar, template
from styleforge.ops._norm import launch_config
from styleforge.ops._norm.launch_config import MAX_PARTS, REGISTER_STEPS, THREADS, Batch
from styleforge.ops._norm.moments import MOMENTS
from styleforge.runtime.arguments import Argument, Divisor, Long
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import load
from styleforge.runtime.plans import allocated, step

SUMS = 2
"""The backward pass's state is Σg and Σg·(x − mean): `Sums` in kernels/cuda/norm/states.cuh."""


class AffineParams:
    """A weight and a bias as the kernels take them. Each is None, (C) or (N, C)."""

    def __init__(self, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> None:
        given = [each for each in (weight, bias) if each is not None]
        self.dtype = given[0].dtype if given else compute_dtype(x.dtype)
        self.per_sample = bool(given) and given[0].ndim == 2
        self.struct = (parameter(weight), parameter(bias), scalar(eps, x.dtype))


@functools.cache
def kernel(file: str, name: str, *arguments: torch.dtype | bool | int | str) -> Kernel:
    defines = (f"THREADS={THREADS}", f"MAX_PARTS={MAX_PARTS}", f"REGISTER_STEPS={REGISTER_STEPS}")
    return Kernel(f"norm/{file}.cu", template(name, *arguments), defines)


def first_pass(kernel: Kernel, batch: Batch, size: int, x: Tensor, *arguments: Argument) -> Tensor:
    """Launches a reduction over x, and returns its states as (N, C, parts, size)."""
    function = load(kernel, x.device)
    config = launch_config.reduction_config(batch, function.resident_blocks(THREADS))
    partials = empty_states(x, batch.samples, batch.channels, config.parts, size)
    function.launch(config.blocks(batch.samples), THREADS, config, x, *arguments, partials)
    return partials


def second_pass(kernel: Kernel, batch: Batch, x: Tensor, *arguments: Argument) -> None:
    """Launches an elementwise pass with PDL.

    It may read x before the previous kernel ends, so that kernel must not be the one that writes x.
    """
    function = load(kernel, x.device)
    config = launch_config.elementwise_config(batch, function.resident_blocks(THREADS))
    function.launch(config.blocks(batch.samples), THREADS, config, x, *arguments, pdl=True)


def reduce_moments(x: Tensor, batch: Batch) -> Tensor:
    reduce = kernel("reduce", "reduce_moments", *batch.template_arguments)
    return first_pass(reduce, batch, MOMENTS, x)


def reduce_grad_sums(
    x: Tensor,
    dy: Tensor,
    batch: Batch,
    moments: Tensor,
    affine: AffineParams,
    activation: Activation,
) -> Tensor:
    arguments = (*batch.template_arguments, affine.dtype, activation.struct_name(x.dtype))
    group = Divisor(batch.channels // moments.shape[1])
    reduce = kernel("reduce", "reduce_grad_sums", *arguments)
    parameters = affine.struct, activation.struct(x.dtype)
    return first_pass(reduce, batch, SUMS, x, dy, moments, group, *parameters)


def merge_partials(partials: Tensor, groups: int) -> Tensor:
    """Merges (N, C, parts, size) over the parts and each group's channels, to (N, groups, size)."""
    samples, channels, parts, size = partials.shape
    merged = empty_states(partials, samples, groups, size)
    reductions, length = samples * groups, channels // groups * parts
    threads, blocks = launch_config.reduce_groups(reductions, length)
    state = template("Moments" if size == MOMENTS else "Sums", partials.dtype)
    load(kernel("reduce", "merge_partials", state), partials.device).launch(
        blocks, THREADS, threads, partials, Long(reductions), length, merged, pdl=True
    )
    return merged


def empty_states(x: Tensor, *shape: int) -> Tensor:
    return allocated(x.new_empty(shape, dtype=compute_dtype(x.dtype)))


def parameter(tensor: Tensor | None) -> Argument:
    """Returns the kernels' `Parameter`."""
    if tensor is None or tensor.numel() == 0:
        return None, 0, 0
    return (tensor, *tensor.stride()) if tensor.ndim == 2 else (tensor, 0, tensor.stride(0))


def gradient_like(tensor: Tensor | None, x: Tensor) -> Tensor:
    """An operator cannot return None, so an absent parameter gets an empty gradient."""
    return allocated(x.new_empty(0) if tensor is None else tensor.new_empty(tensor.shape))


def none_if_empty(gradients: Sequence[Tensor]) -> list[Tensor | None]:
    return [each if each.numel() else None for each in gradients]


def unify_parameters(x: Tensor, *parameters: Tensor | None) -> list[Tensor | None]:
    """Gives all parameters one type, and the first two, the weight and the bias, one shape.

    They are nearly always so already, and then nothing is copied.
    """
    given = [each for each in parameters if each is not None]
    weight, bias, *others = parameters
    unlike = weight is not None and bias is not None and weight.ndim != bias.ndim
    if not unlike and all(each.dtype == given[0].dtype for each in given):
        return list(parameters)
    wide = compute_dtype(x.dtype)
    weight, bias, *others = [p if p is None else cast(p, wide) for p in parameters]
    if weight is not None and bias is not None:
        weight, bias = step(torch.broadcast_tensors, weight, bias)
    return [weight, bias, *others]


def differentiable_gradients(
    y: Tensor, inputs: Sequence[Tensor | None], dy: Tensor
) -> list[Tensor | None]:
    """Differentiates the reference's y for `create_graph=True`, as there is no double backward."""
    wanted = [each is not None and each.requires_grad for each in inputs]
    leaves: list[Any] = list(itertools.compress(inputs, wanted))
    found = iter(torch.autograd.grad(y, leaves, dy, create_graph=True))
    return [next(found) if each else None for each in wanted]
