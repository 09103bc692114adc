"""filtered_lrelu as the chain of filters that kernels/cpu/filtered_lrelu.cpp takes."""

import torch
from torch import Tensor

from styleforge.ops.cpu import arguments, passes
from styleforge.ops.cpu.arguments import typed, view
from styleforge.ops.resampling import axes
from styleforge.ops.tensors import dense, empty, is_channels_last, real_type
from styleforge.runtime import cpu
from styleforge.runtime.arguments import Argument

MAX_FILTERS = 4
UNCHANGED = 1, 1, 1, 0
"""An `Axis`: taps, up, down and the padding before."""


def filtered_lrelu(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, up: int, down: int,
    padding: list[int], gain: float, slope: float, clamp: float, flip: bool,
) -> Tensor:  # fmt: skip
    last, leak = is_channels_last(x), (gain, slope, clamp)
    wide = x.to(real_type(x.dtype))
    table = arguments.coefficients(wide, shift=b)
    lengths = zip(axes(fu, fd, up, down, padding), x.shape[2:], strict=True)
    y = empty(wide, last, (*x.shape[:2], *(axis.outputs(length) for axis, length in lengths)))
    if fu is None and fd is None and up == down == 1 and not any(padding):
        source = arguments.source(passes.flat(dense(wide, last), last), table, "leaky", leak=leak)
        passes.write(source, passes.flat(y, last))
    else:
        source = arguments.source(wide, table, "leaky", leak=leak)
        run(source, 0, fu, fd, up, down, padding, flip, y)
    return y.to(x.dtype)


def run(
    source: Argument, border: int, fu: Tensor | None, fd: Tensor | None, up: int, down: int,
    padding: list[int], flip: bool, y: Tensor,
) -> None:  # fmt: skip
    """Fill y from the source, which is first reflected by `border`."""

    def chain(given: Tensor | None, up: int, down: int, top: int, left: int) -> list[Argument]:
        taps = y.new_ones(1, 1) if given is None else given.to(y.dtype)
        taps = (taps if flip else torch.flip(taps, list(range(taps.ndim)))).contiguous()
        rows, columns = (len(taps), up, down, top), (taps.shape[-1], up, down, left)
        if taps.ndim == 2:
            return [(up**2 * taps, rows, columns)]
        # Along the rows first, so that only few of them are kept at the higher rate.
        return [(up * taps, UNCHANGED, columns), (up * taps, rows, UNCHANGED)]

    before = chain(fu, up, 1, padding[2], padding[0])
    filters = before + ([] if fd is None and down == 1 else chain(fd, 1, down, 0, 0))
    unused = [(None, UNCHANGED, UNCHANGED)] * (MAX_FILTERS - len(filters))
    counts = border, len(filters), len(before)
    cpu.launch(typed("filtered_lrelu", y), source, view(y), *counts, *filters, *unused)
