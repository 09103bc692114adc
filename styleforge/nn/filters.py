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
    """`ops.filtered_lrelu`, with its filters as buffers. Given `channels`, it learns a bias."""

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
        """The filters follow the module to a device, but stay float32 and unrounded."""

        def convert(tensor: Tensor) -> Tensor:
            converted = fn(tensor)
            is_filter = tensor is self.fu or tensor is self.fd
            keep = is_filter and converted.dtype != tensor.dtype
            return tensor.to(converted.device) if keep else converted

        return super()._apply(convert, recurse)


class SKA(nn.Module):
    """`ops.ska`. It has no parameters: the weights are its second input."""

    def __init__(self, *, backend: str = "auto") -> None:
        check_backend(backend)
        super().__init__()
        self.backend = backend

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        return ops.ska(x, w, backend=self.backend)
