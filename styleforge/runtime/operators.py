"""Registers a function that launches CUDA kernels as a PyTorch operator.

A plain eager call needs none of the dispatcher's layers except autograd, so it skips them. The
compiler, tracers, modes and tensor subclasses get the registered operator.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from styleforge.runtime import dry_run
from styleforge.runtime.plans import planned, recorder, step

T = TypeVar("T")


class Derivative(NamedTuple):
    """The two functions that `torch.library.register_autograd` takes."""

    setup_context: Callable[..., None]
    backward: Callable[..., tuple[Any, ...]]


def cuda_operator(
    name: str,
    launch: Callable[..., T],
    fake: Callable[..., T] | None,
    derivative: Derivative | None = None,
    *,
    schema: str | None = None,
    mutates: Sequence[str] = (),
) -> Callable[..., T]:
    """Registers `styleforge::<name>`, and returns a function that takes all arguments by position.

    `launch` must keep the rules of a `planned` function. `fake` returns uninitialised results.
    """
    planned_launch = planned(launch)
    registered = torch.library.custom_op(
        f"styleforge::{name}", planned_launch, mutates_args=mutates, schema=schema
    )
    if fake:
        registered.register_fake(fake)
    differentiable: Callable[..., T] = registered
    if derivative:
        registered.register_autograd(derivative.backward, setup_context=derivative.setup_context)
        differentiable = _with_autograd(name, planned_launch, derivative)
    declared = registered._opoverload._schema.arguments
    mutated = [index for index, each in enumerate(declared) if each.name in mutates]

    def call(*arguments: Any) -> T:
        if not recorder():  # Only plain eager calls are recorded.
            return launch(*arguments) if dry_run.is_active() else registered(*arguments)
        tensors = [each for each in _flatten(arguments) if isinstance(each, Tensor)]
        if torch.is_grad_enabled() and any(each.requires_grad for each in tensors):
            return step(differentiable, *arguments)
        for index in mutated:
            step(torch.autograd.graph.increment_version, arguments[index])
        return launch(*arguments)

    call.__name__ = name  # A profile shows this.
    return planned(call)


def _with_autograd(name: str, launch: Callable[..., T], derivative: Derivative) -> Callable[..., T]:
    """Autograd looks for tensors only among the arguments themselves, so lists are spliced in."""

    def forward(ctx: Any, *flat: Any) -> T:
        output = launch(*flat[-1])
        derivative.setup_context(ctx, flat[-1], output)
        return output

    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Any, ...]:
        return *_flatten(derivative.backward(ctx, *gradients)), None

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name.title().replace("_", ""), (torch.autograd.Function,), methods)
    return lambda *arguments: function.apply(*_flatten(arguments), arguments)


def _flatten(values: Iterable[Any]) -> list[Any]:
    """Splices in each list of tensors or of their gradients. A list of numbers stays one value."""
    flat = []
    for value in values:
        if type(value) is list and not isinstance(value[0], int):
            flat += value
        else:
            flat.append(value)
    return flat
