"""Writes a `Filter` as sums of shifted slices, which torch.compile fuses into kernels of its own.

Given depthwise convolutions, it would only hand them on to cuDNN.
"""

from torch import Tensor
from torch.nn import functional as F

from styleforge.networks.layers import SLOPE, TAPS, Filter
from styleforge.ops._filtered_lrelu.geometry import GAIN


def unrolled_filter(layer: Filter, padded: Tensor) -> Tensor:
    x, taps = padded.permute(0, 2, 3, 1), layer.taps.to(padded.dtype)  # Channels stay last.
    x = _up(_up(x, taps, 1), taps, 2) if layer.up > 1 else x[:, 1:, 1:]
    x = GAIN * F.leaky_relu(x, SLOPE)
    if layer.down > 1:
        x = _correlate(_correlate(x, taps, 1, 2), taps, 2, 2)
    return x.permute(0, 3, 1, 2)


def _up(x: Tensor, taps: Tensor, axis: int) -> Tensor:
    """Each of the two phases meets every other tap."""
    phases = 2 * taps.view(TAPS // 2, 2, *[1] * (3 - axis)).flip(1)
    return _correlate(x.unsqueeze(axis + 1), phases, axis, 1).flatten(axis, axis + 1)


def _correlate(x: Tensor, taps: Tensor, axis: int, stride: int) -> Tensor:
    span = x.shape[axis] - len(taps) + 1
    first, *others = (
        tap * x[(*[slice(None)] * axis, slice(at, at + span, stride))]
        for at, tap in enumerate(taps)
    )
    return sum(others, first)
