"""The options of filtered_lrelu, and the sizes that follow from them."""

import math
from typing import NamedTuple

from torch import Tensor

GAIN = math.sqrt(2)


class Options(NamedTuple):
    """The arguments of `ops.filtered_lrelu` that are not tensors."""

    up: int
    down: int
    padding: list[int]
    """Left, right, top and bottom."""
    gain: float
    slope: float
    clamp: float = math.inf
    flip: bool = False


class Axis(NamedTuple):
    """The resampling along one axis. z is the upsampled and filtered map."""

    up: int
    up_taps: int
    down: int
    down_taps: int
    before: int
    after: int

    def z(self, inputs: int) -> int:
        return inputs * self.up + self.before + self.after - self.up_taps + 1

    def outputs(self, inputs: int) -> int:
        return (self.z(inputs) - self.down_taps) // self.down + 1

    def used_z(self, inputs: int) -> int:
        return (self.outputs(inputs) - 1) * self.down + self.down_taps

    def transposed_padding(self, inputs: int) -> list[int]:
        """Returns the padding that takes dy to dx, with the filters flipped and exchanged."""
        return [
            self.up_taps + self.down_taps - 2 - self.before,
            inputs * self.up - self.outputs(inputs) * self.down + self.before - self.up + 1,
        ]


def axes(fu: Tensor | None, fd: Tensor | None, options: Options) -> tuple[Axis, Axis]:
    """Returns the vertical axis and the horizontal one."""
    (up_y, up_x), (down_y, down_x) = (
        (1, 1) if f is None else (f.shape[0], f.shape[-1]) for f in (fu, fd)
    )
    up, down, (left, right, top, bottom) = options.up, options.down, options.padding
    return Axis(up, up_y, down, down_y, top, bottom), Axis(up, up_x, down, down_x, left, right)


def output_shape(x: Tensor, vertical: Axis, horizontal: Axis) -> tuple[int, int, int, int]:
    samples, channels, height, width = x.shape
    return samples, channels, vertical.outputs(height), horizontal.outputs(width)


def is_pointwise(fu: Tensor | None, fd: Tensor | None, options: Options) -> bool:
    """Says whether the call is only a bias and an activation."""
    resamples = options.up > 1 or options.down > 1 or any(options.padding)
    return fu is None and fd is None and not resamples
