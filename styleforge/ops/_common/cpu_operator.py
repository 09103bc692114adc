"""Registers a forward pass on the CPU's kernels as an operator with its reference's gradients."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

F = TypeVar("F", bound=Callable[..., Tensor])


def cpu_operator(
    name: str, reference: Callable[..., Tensor], schema: str | None = None
) -> Callable[[F], F]:
    """Returns a decorator. `reference` takes the same arguments, and lays its result out alike."""

    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in inputs))
        ctx.options = [None if isinstance(each, Tensor) else each for each in inputs]

    def gradients(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        wanted, again = ctx.needs_input_grad, torch.is_grad_enabled()
        with torch.enable_grad():
            # The views keep an input that was computed from another from adding to its gradient.
            inputs = [
                option if tensor is None else tensor.view_as(tensor)
                for tensor, option in zip(ctx.saved_tensors, ctx.options, strict=True)
            ]
            leaves = list(itertools.compress(inputs, wanted))
            found = torch.autograd.grad(reference(*inputs), leaves, dy, create_graph=again)
        laid_out = map(_laid_out, found, leaves)
        return tuple(next(laid_out) if is_wanted else None for is_wanted in wanted)

    def register(forward: F) -> F:
        operator = torch.library.custom_op(
            name, forward, mutates_args=(), device_types="cpu", schema=schema
        )
        operator.register_fake(reference)
        operator.register_autograd(gradients, setup_context=save)
        return cast(F, operator)

    return register


def _laid_out(gradient: Tensor, like: Tensor) -> Tensor:
    return (
        gradient if gradient.stride() == like.stride() else torch.empty_like(like).copy_(gradient)
    )
