"""Lists a sample of the operators' CUDA launches by a dry run, to compile them ahead of time.

Any other type, alignment, activation or filter is compiled when it is first met. Every kernel,
every storage type and every branch of a kernel's template is in the sample at least once.
"""

import torch
from torch import Tensor

from styleforge.ops._common.activations import ACTIVATIONS
from styleforge.ops._common.tensors import compute_dtype, empty, is_channels_last
from styleforge.ops._filtered_lrelu import cuda as filtered_lrelu
from styleforge.ops._filtered_lrelu.geometry import GAIN, Options
from styleforge.ops._norm import cuda_core, cuda_group, cuda_switch
from styleforge.ops._ska import cuda as ska
from styleforge.runtime.devices import Limits
from styleforge.runtime.dry_run import META, Launch, record_launches

VARIANTS = [
    (torch.float16, torch.channels_last),
    (torch.float16, torch.contiguous_format),
    (torch.bfloat16, torch.channels_last),
    (torch.float32, torch.contiguous_format),
    (torch.float64, torch.channels_last),
    (torch.float32, torch.channels_last),
]


def operator_launches(arch: int) -> list[Launch]:
    with record_launches(Limits.of(arch)) as launches:
        for index, ((dtype, layout), activation) in enumerate(
            zip(VARIANTS, ACTIVATIONS, strict=True)
        ):
            small, large = (
                torch.empty(1, 32, side, side, dtype=dtype, device=META, memory_format=layout)
                for side in (16, 1024)
            )
            for x in (small, large):
                _group_norm(x, activation)
            _switch_norm(large, is_abs=index % 2 == 1)
            _ska(small, 3, weights_like_x=dtype == torch.float16)
            _filtered_lrelu(small, index % 3)
        _ska(torch.empty(1, 8, 9, 9, device=META), 9, weights_like_x=False)
    return launches


def _group_norm(x: Tensor, activation: str) -> None:
    weight = bias = x.new_empty(x.shape[1], dtype=compute_dtype(x.dtype))
    y, moments = cuda_group.launch_forward(x, 8, weight, bias, 1e-5, activation)
    cuda_group.launch_backward(y, x, moments, weight, bias, 1e-5, activation)


def _switch_norm(x: Tensor, is_abs: bool) -> None:
    weight = bias = cuda_core.empty_states(x, x.shape[1])
    mixing = [weight] * 3 if is_abs else [weight[:3]] * 2
    y, batch, planes, pooled = cuda_switch.launch_forward(x, weight, bias, mixing, None, None, 1e-5)
    cuda_switch.launch_update(x.new_empty(x.shape[1]), weight, batch, 0.9)
    cuda_switch.launch_backward(y, x, weight, bias, planes, pooled, mixing, True, 1e-5)


def _ska(x: Tensor, size: int, weights_like_x: bool) -> None:
    samples, _, height, width = x.shape
    last = is_channels_last(x)
    w = empty(x, last == weights_like_x, (samples, 8 * size**2, height, width))
    w = w.unflatten(1, (8, -1))
    for transposed in (False, True):
        ska.launch_aggregate(x, w, last, transposed)
    ska.launch_correlate(x, x, w, last)


def _filtered_lrelu(x: Tensor, mode: int) -> None:
    """Mode 0 has no signs, 1 writes them and 2 reads them. Wider types get a 2-D filter."""
    short, square, long = (torch.empty(shape, device=META) for shape in ((12,), (12, 12), (400,)))
    fu, fd = (short if x.dtype == torch.float16 or mode != m else square for m in (2, 1))
    tiled = fu, fd, Options(2, 2, [11, 10] * 2, GAIN, 0.2)
    direct = long, None, Options(1, 1, [200] * 4, GAIN, 0.2)
    pointwise = None, None, Options(1, 1, [0] * 4, GAIN, 0.2)
    for up, down, options in (tiled, direct, pointwise):
        call = filtered_lrelu.Call(x, up, down, options, is_channels_last(x))
        if mode == 2:
            filtered_lrelu.launch_replay(call, call.empty_signs(wanted=True), [0, 0])
        else:
            filtered_lrelu.launch_forward(call, None, write_signs=mode == 1)
