"""SKA on kernels/cpu/ska.cpp."""

import math

from torch import Tensor

from styleforge.ops.cpu.arguments import sizes, typed, view
from styleforge.ops.tensors import dense, empty, is_channels_last, real_type
from styleforge.runtime import cpu


def ska(x: Tensor, w: Tensor) -> Tensor:
    last, dtype = is_channels_last(x), real_type(x.dtype)
    wide, w = dense(x, last).to(dtype), w.to(dtype)
    y, taps = empty(wide, last), sizes(w.stride(2), math.isqrt(w.shape[2]))
    cpu.launch(typed("ska", y), view(wide), view(w[:, :, 0]), *taps, view(y), last)
    return y.to(x.dtype)
