"""The two operators that filter a map, as modules."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from styleforge import ops
from styleforge.ops._common import checks
from styleforge.ops._filtered_lrelu.geometry import GAIN
from styleforge.runtime.backends import check_backend


class FilteredLeakyReLU(nn.Module):
    """A leaky ReLU at a higher sampling rate, which does not alias. It runs `ops.filtered_lrelu`.

        z = up² × convolve(pad(upsample(x + bias, up)), fu)
        y = decimate(convolve(clip(gain × leaky_relu(z, slope), ±clamp), fd), down)

    The filters are copied into buffers, which stay float32 when the module changes its type.

    Args:
        fu: The upsampling filter: (taps) for both axes in turn, or (height, width). None means no
            filter.
        fd: The downsampling filter, in the same forms.
        up: The upsampling factor.
        down: The downsampling factor.
        padding: p, [x, y] or [left, right, top, bottom], in upsampled pixels. A negative one crops.
        gain: A factor above 0 on the activation.
        slope: The slope below zero, at least 0.
        clamp: The largest magnitude after the activation. None means no limit.
        flip_filter: Whether to correlate with the filters instead of convolving.
        channels: C, to learn a bias (C) that starts at 0. None means no bias.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Shape:
        x is (N, C, H, W). The result is (N, C, H_out, W_out), with the type and layout of x. A side
        of n becomes (n × up + its padding − fu's taps − fd's taps + 1) // down + 1.
    """

    fu: Tensor | None
    fd: Tensor | None

    def __init__(
        self,
        fu: Tensor | None = None,
        fd: Tensor | None = None,
        up: int = 1,
        down: int = 1,
        padding: int | Sequence[int] = 0,
        gain: float = GAIN,
        slope: float = 0.2,
        clamp: float | None = None,
        flip_filter: bool = False,
        *,
        channels: int | None = None,
        backend: str = "auto",
    ) -> None:
        check_backend(backend)
        if channels is not None:
            checks.check_count("channels", channels)
        super().__init__()
        for name, taps in (("fu", fu), ("fd", fd)):
            if taps is not None:
                checks.check_tensor(name, taps)
                taps = taps.detach().to(torch.float32, copy=True)
            self.register_buffer(name, taps)
        self.bias = None if channels is None else nn.Parameter(torch.zeros(channels))
        self.up, self.down, self.padding, self.flip_filter = up, down, padding, flip_filter
        self.gain, self.slope, self.clamp, self.backend = gain, slope, clamp, backend

    def forward(self, x: Tensor) -> Tensor:
        return ops.filtered_lrelu(
            x,
            self.fu,
            self.fd,
            self.bias,
            self.up,
            self.down,
            self.padding,
            self.gain,
            self.slope,
            self.clamp,
            self.flip_filter,
            backend=self.backend,
        )

    def extra_repr(self) -> str:
        return f"up={self.up}, down={self.down}, padding={self.padding}, clamp={self.clamp}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Moves the filters to the module's device, but keeps them in float32 and unrounded."""

        def convert(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            is_filter = tensor is self.fu or tensor is self.fd
            keep = is_filter and converted.dtype != tensor.dtype
            return tensor.to(converted.device) if keep else converted

        return super()._apply(convert, recurse)


class SKA(nn.Module):
    """Sums each pixel's k×k neighbourhood with that pixel's own weights. It runs `ops.ska`.

        y[n, c, i, j] = Σ w[n, c mod Cw, a·k + b, i, j] × x[n, c, i + a − r, j + b − r]

    The sum is over 0 ≤ a, b < k, and r is (k − 1) / 2. Pixels outside the image are zero. The
    module has no parameters, since the weights are its second input.

    Args:
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Shape:
        x is (N, C, H, W), and w is (N, Cw, k², H, W) for an odd k and 1 ≤ Cw ≤ C. The result has
        the shape, type and layout of x.
    """

    def __init__(self, *, backend: str = "auto") -> None:
        check_backend(backend)
        super().__init__()
        self.backend = backend

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        return ops.ska(x, w, backend=self.backend)
