"""filtered_lrelu on kernels/cpu/filtered_lrelu.cpp, which runs a chain of up to four filters."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from styleforge.ops._common import cpu
from styleforge.ops._common.cpu_operator import cpu_operator
from styleforge.ops._common.tensors import compute_dtype, dense, empty, is_channels_last
from styleforge.ops._filtered_lrelu import reference
from styleforge.ops._filtered_lrelu.geometry import Options, axes, is_pointwise, output_shape
from styleforge.runtime.arguments import Argument
from styleforge.runtime.cpu import launch

MAX_FILTERS = 4
IDENTITY = 1, 1, 1, 0
"""The kernel's `Axis` (taps, up, down, padding before) for an axis that a filter leaves alone."""


def filtered_lrelu(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, options: Options
) -> Tensor:
    return _operator(x, fu, fd, b, *options)


def launch_filters(
    source: Argument, border: int, fu: Tensor | None, fd: Tensor | None, options: Options, y: Tensor
) -> None:
    """Fills y from `source`, which carries the activation and is first reflected by `border`."""

    def chain(given: Tensor | None, up: int, down: int, top: int, left: int) -> list[Argument]:
        taps = y.new_ones(1, 1) if given is None else given.to(y.dtype)
        taps = (taps if options.flip else torch.flip(taps, list(range(taps.ndim)))).contiguous()
        rows, columns = (len(taps), up, down, top), (taps.shape[-1], up, down, left)
        if taps.ndim == 2:
            return [(up**2 * taps, rows, columns)]
        # The horizontal pass comes first, so that only a few rows are kept at the higher rate.
        return [(up * taps, IDENTITY, columns), (up * taps, rows, IDENTITY)]

    up, down, (left, _, top, _) = options[:3]
    before = chain(fu, up, 1, top, left)
    filters = before + ([] if fd is None and down == 1 else chain(fd, 1, down, 0, 0))
    unused = [(None, IDENTITY, IDENTITY)] * (MAX_FILTERS - len(filters))
    counts = border, len(filters), len(before)
    launch(cpu.typed("filtered_lrelu", y), source, cpu.view(y), *counts, *filters, *unused)


def _forward(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, options: Options
) -> Tensor:
    last = is_channels_last(x)
    activation = cpu.ActivationStruct("leaky_relu", options.gain, options.slope, options.clamp)
    wide = x.to(compute_dtype(x.dtype))
    table = cpu.coefficients(wide, shift=b)
    y = empty(wide, last, output_shape(x, *axes(fu, fd, options)))
    if is_pointwise(fu, fd, options):
        source = cpu.source(cpu.flat(dense(wide, last), last), table, activation)
        cpu.write(source, cpu.flat(y, last))
    else:
        launch_filters(cpu.source(wide, table, activation), 0, fu, fd, options, y)
    return y.to(x.dtype)


def _flattened(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """An operator's schema cannot hold a record, so it takes the options one by one."""

    def call(*arguments: Any) -> Tensor:
        return function(*arguments[:4], Options(*arguments[4:]))

    return call


_operator = cpu_operator(
    "styleforge::cpu_filtered_lrelu",
    _flattened(reference.filtered_lrelu),
    schema="(Tensor x, Tensor? fu, Tensor? fd, Tensor? b, SymInt up, SymInt down, "
    "SymInt[] padding, float gain, float slope, float clamp, bool flip) -> Tensor",
)(_flattened(_forward))
