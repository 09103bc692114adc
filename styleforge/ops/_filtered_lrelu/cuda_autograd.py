"""Registers the CUDA kernels of filtered_lrelu as operators, with derivatives of every order."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from styleforge.ops._common.tensors import is_channels_last
from styleforge.ops._filtered_lrelu.cuda import Call, launch_forward, launch_replay
from styleforge.ops._filtered_lrelu.geometry import Options, axes
from styleforge.runtime.operators import Derivative, cuda_operator

_SHARED = (
    "Tensor x, Tensor? fu, Tensor? fd, SymInt up, SymInt down, SymInt[] padding, float gain, "
    "float slope, bool flip, bool channels_last"
)
"""A schema cannot hold a record, so both operators begin with the fields of a `Call`."""


def filtered_lrelu(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, options: Options
) -> Tensor:
    write_signs = torch.is_grad_enabled() and (
        x.requires_grad or (b is not None and b.requires_grad)
    )
    shared = _flatten(options, is_channels_last(x))
    return _forward(x, fu, fd, *shared, b, options.clamp, write_signs)[0]


def _flatten(options: Options, channels_last: bool) -> tuple[Any, ...]:
    up, down, padding, gain, slope, _, flip = options
    return up, down, padding, gain, slope, flip, channels_last


def _unflatten(shared: Sequence[Any], clamp: float = math.inf) -> Call:
    x, fu, fd, up, down, padding, gain, slope, flip, channels_last = shared
    return Call(x, fu, fd, Options(up, down, padding, gain, slope, clamp, flip), channels_last)


def _launch_forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    *shared, b, clamp, write_signs = arguments
    return launch_forward(_unflatten(shared, clamp), b, write_signs)


def _launch_replay(*arguments: Any) -> Tensor:
    *shared, signs, corner = arguments
    return launch_replay(_unflatten(shared), signs, corner)


def _forward_outputs(*arguments: Any) -> tuple[Tensor, Tensor]:
    call = _unflatten(arguments[:-3])
    return call.empty_output(), call.empty_signs(wanted=arguments[-1])


def _replay_output(*arguments: Any) -> Tensor:
    return _unflatten(arguments[:-2]).empty_output()


def _save_transpose(ctx: Any, call: Call, signs: Tensor, corner: list[int]) -> None:
    x, fu, fd, options, channels_last = call
    both = vertical, horizontal = axes(fu, fd, options)
    transposed = options._replace(
        up=options.down,
        down=options.up,
        padding=horizontal.transposed_padding(x.shape[3]) + vertical.transposed_padding(x.shape[2]),
        gain=options.gain * (options.up / options.down) ** 2,
        flip=not options.flip,
    )
    ctx.save_for_backward(fd, fu, signs)
    ctx.options = _flatten(transposed, channels_last)
    ctx.corner = [at + a.before - a.up_taps + 1 for at, a in zip(corner, both, strict=True)]


def _transpose(ctx: Any, dy: Tensor) -> Tensor:
    fu, fd, signs = ctx.saved_tensors
    return _replay(dy, fu, fd, *ctx.options, signs, ctx.corner)


def _save_forward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _save_transpose(ctx, _unflatten(inputs[:-3]), output[1], [0, 0])
    ctx.set_materialize_grads(False)  # A zero gradient for the signs would cost a kernel.


def _save_replay(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save_transpose(ctx, _unflatten(inputs[:-2]), *inputs[-2:])


def _forward_gradients(ctx: Any, dy: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    dx = None if dy is None else _transpose(ctx, dy)
    db = dx.sum((0, 2, 3)) if dx is not None and ctx.needs_input_grad[10] else None
    return dx, *[None] * 9, db, None, None


def _replay_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    return _transpose(ctx, dy), *[None] * 11


_forward = cuda_operator(
    "filtered_lrelu",
    _launch_forward,
    _forward_outputs,
    Derivative(_save_forward, _forward_gradients),
    schema=f"({_SHARED}, Tensor? b, float clamp, bool record) -> (Tensor, Tensor)",
)
_replay = cuda_operator(
    "filtered_lrelu_replay",
    _launch_replay,
    _replay_output,
    Derivative(_save_replay, _replay_gradients),
    schema=f"({_SHARED}, Tensor signs, SymInt[] corner) -> Tensor",
)
