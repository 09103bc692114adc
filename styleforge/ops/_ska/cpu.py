"""SKA on kernels/cpu/ska.cpp."""

from torch import Tensor

from styleforge.ops._common.cpu import sizes, typed, view
from styleforge.ops._common.cpu_operator import cpu_operator
from styleforge.ops._common.tensors import compute_dtype, dense, empty, is_channels_last
from styleforge.ops._ska import reference
from styleforge.runtime.cpu import launch


def launch_forward(x: Tensor, w: Tensor) -> Tensor:
    last, dtype = is_channels_last(x), compute_dtype(x.dtype)
    wide, w = dense(x, last).to(dtype), w.to(dtype)
    y, taps = empty(wide, last), sizes(w.stride(2), reference.kernel_size(w))
    launch(typed("ska", y), view(wide), view(w[:, :, 0]), *taps, view(y), last)
    return y.to(x.dtype)


ska = cpu_operator("styleforge::cpu_ska", reference.ska)(launch_forward)
