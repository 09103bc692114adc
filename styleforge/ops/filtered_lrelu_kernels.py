"""filtered_lrelu on kernels/cuda/filtered_lrelu, with derivatives of every order.

The forward pass records two bits for each upsampled pixel. Given those the pipeline is linear, and
its transpose is the same pipeline with its parts exchanged, which replays them.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from styleforge.ops.resampling import PER_WORD, Axis, axes, choose_tile
from styleforge.ops.tensors import dense, empty, is_channels_last, real, template, vector_width
from styleforge.runtime.arguments import Argument, Long
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import limits
from styleforge.runtime.launch import load

THREADS = 256
"""Of the two kernels whose threads share nothing."""
UNCHANGED = Axis(up=1, up_taps=1, down=1, down_taps=1, before=0, after=0)


def fused(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, up: int, down: int,
    padding: list[int], gain: float, slope: float, clamp: float, flip: bool,
) -> Tensor:  # fmt: skip
    record = torch.is_grad_enabled() and (x.requires_grad or (b is not None and b.requires_grad))
    options = up, down, padding, gain, slope, flip, is_channels_last(x)
    return _forward(x, fu, fd, *options, b, clamp, record)[0]


@functools.cache
def kernel(file: str, name: str, *arguments: torch.dtype | int | str) -> Kernel:
    return Kernel(f"filtered_lrelu/{file}.cu", template(name, *arguments), (f"THREADS={THREADS}",))


@torch.library.custom_op("styleforge::filtered_lrelu", mutates_args=())
def _forward(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, up: int, down: int, padding: list[int],
    gain: float, slope: float, flip: bool, channels_last: bool,
    b: Tensor | None, clamp: float, record: bool,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """y, and the signs if they are to be recorded."""
    pipeline = _Pipeline(x, fu, fd, up, down, padding, gain, slope, flip, channels_last)
    signs = pipeline.empty_signs(record)
    return pipeline.run("kRecord" if record else "kForget", b, clamp, signs, [0, 0]), signs


@torch.library.custom_op("styleforge::filtered_lrelu_replay", mutates_args=())
def _replay(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, up: int, down: int, padding: list[int],
    gain: float, slope: float, flip: bool, channels_last: bool,
    signs: Tensor, corner: list[int],
) -> Tensor:  # fmt: skip
    """`corner` is the row and column of the signs at which this upsampled map begins."""
    pipeline = _Pipeline(x, fu, fd, up, down, padding, gain, slope, flip, channels_last)
    return pipeline.run("kReplay", None, math.inf, signs, corner)


class _Pipeline:
    """The arguments that the two operators share."""

    def __init__(
        self, x: Tensor, fu: Tensor | None, fd: Tensor | None, up: int, down: int,
        padding: list[int], gain: float, slope: float, flip: bool, channels_last: bool,
    ) -> None:  # fmt: skip
        self.x, self.filters, self.axes = x, (fu, fd), axes(fu, fd, up, down, padding)
        self.gain, self.slope, self.flip, self.channels_last = gain, slope, flip, channels_last
        self.only_rectifies = fu is None and fd is None and self.axes == (UNCHANGED, UNCHANGED)

    def empty_output(self) -> Tensor:
        size = (axis.outputs(n) for axis, n in zip(self.axes, self.x.shape[2:], strict=True))
        return empty(self.x, self.channels_last, (*self.x.shape[:2], *size))

    def empty_signs(self, record: bool) -> Tensor:
        (vertical, horizontal), (samples, channels, height, width) = self.axes, self.x.shape
        words = self.x.numel() if self.only_rectifies else horizontal.used_z(width)
        words = (words + PER_WORD - 1) // PER_WORD
        shape = (samples * channels, words, vertical.used_z(height))
        return self.x.new_empty(
            (1, words, 1) if self.only_rectifies and record else shape if record else (0, 0, 0),
            dtype=torch.int32,
        )

    def run(
        self, mode: str, b: Tensor | None, clamp: float, signs: Tensor, corner: list[int]
    ) -> Tensor:
        x, y = dense(self.x, self.channels_last), self.empty_output()
        samples, channels, height, width = y.shape
        b = None if b is None else b.contiguous()
        rectifier = tuple(real(value, x.dtype) for value in (self.gain, self.slope, clamp))
        if self.only_rectifies:
            run, count = 1 if self.channels_last else height * width, x.numel()
            rectify = kernel("activation", "rectify", x.dtype, vector_width(count, x), mode)
            load(rectify, x.device).launch(
                math.ceil(count / (PER_WORD * THREADS)), THREADS,
                x, b, Long(count), Long(run), channels, rectifier, signs, y,
            )  # fmt: skip
            return y

        struct = (
            _image(x), _image(y), b, *map(self._filter, self.filters),
            (signs, *signs.shape[1:], *corner), rectifier, channels, *(a.before for a in self.axes),
        )  # fmt: skip
        up_is_2d, down_is_2d = (f is not None and f.ndim == 2 for f in self.filters)
        form = up_is_2d, down_is_2d, self.channels_last, limits(x.device).shared_bytes
        if tile := choose_tile(x.dtype, mode, *self.axes, *form):
            counts = map(
                math.ceil, (channels / tile.channels, height / tile.height, width / tile.width)
            )
            load(tile.kernel, x.device).launch(samples * math.prod(counts), tile.threads, struct)
        else:
            vertical, horizontal = self.axes
            threads = y.numel() + (signs.numel() if mode == "kRecord" else 0)
            load(kernel("direct", "filter_directly", x.dtype, mode), x.device).launch(
                math.ceil(threads / THREADS), THREADS, struct,
                (vertical.up, vertical.up_taps, horizontal.up_taps, not up_is_2d),
                (vertical.down, vertical.down_taps, horizontal.down_taps, not down_is_2d),
                Long(samples * channels),
            )  # fmt: skip
        return y

    def _filter(self, taps: Tensor | None) -> Argument:
        if taps is None:
            return None, 0, 0
        return (taps.contiguous(), 0, 1) if self.flip else (taps.contiguous(), taps.numel() - 1, -1)


def _image(x: Tensor) -> Argument:
    sample, channel, row, column = x.stride()
    return x, Long(sample), Long(channel), row, column, *x.shape[2:]


@_forward.register_fake
def _(*arguments: Any) -> tuple[Tensor, Tensor]:
    pipeline = _Pipeline(*arguments[:-3])
    return pipeline.empty_output(), pipeline.empty_signs(record=arguments[-1])


@_replay.register_fake
def _(*arguments: Any) -> Tensor:
    return _Pipeline(*arguments[:-2]).empty_output()


def _save_transpose(ctx: Any, inputs: tuple[Any, ...], signs: Tensor, corner: list[int]) -> None:
    x, fu, fd, up, down, padding, gain, slope, flip, channels_last = inputs[:10]
    both = vertical, horizontal = axes(fu, fd, up, down, padding)
    padding = horizontal.transposed_padding(x.shape[3]) + vertical.transposed_padding(x.shape[2])
    ctx.save_for_backward(fd, fu, signs)
    ctx.options = down, up, padding, gain * (up / down) ** 2, slope, not flip, channels_last
    ctx.corner = [at + a.before - a.up_taps + 1 for at, a in zip(corner, both, strict=True)]


def _transpose(ctx: Any, dy: Tensor) -> Tensor:
    fu, fd, signs = ctx.saved_tensors
    return _replay(dy, fu, fd, *ctx.options, signs, ctx.corner)


def _save_forward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _save_transpose(ctx, inputs, output[1], [0, 0])
    ctx.set_materialize_grads(False)  # or the signs' gradient costs a kernel that writes zeros


def _save_replay(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save_transpose(ctx, inputs, *inputs[-2:])


def _forward_gradients(ctx: Any, dy: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    dx = None if dy is None else _transpose(ctx, dy)
    db = dx.sum((0, 2, 3)) if dx is not None and ctx.needs_input_grad[10] else None
    return dx, *[None] * 9, db, None, None


def _replay_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    return _transpose(ctx, dy), *[None] * 11


_forward.register_autograd(_forward_gradients, setup_context=_save_forward)
_replay.register_autograd(_replay_gradients, setup_context=_save_replay)
