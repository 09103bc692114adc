"""filtered_lrelu in stock PyTorch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.ops._common.tensors import compute_dtype, dense, is_channels_last
from styleforge.ops._filtered_lrelu.geometry import Options


def filtered_lrelu(
    x: Tensor, fu: Tensor | None, fd: Tensor | None, b: Tensor | None, options: Options
) -> Tensor:
    samples, channels, height, width = x.shape
    up, down, padding, gain, slope, clamp, flip = options

    def convolve(planes: Tensor, taps: Tensor | None, stride: int) -> Tensor:
        if taps is None:
            return planes[:, :, ::stride, ::stride]
        taps = taps.to(planes.dtype)
        taps = taps if flip else taps.flip(list(range(taps.ndim)))
        passes = [(taps, (stride, stride))]
        if taps.ndim == 1:
            passes = [(taps[None], (1, stride)), (taps[:, None], (stride, 1))]
        for each, strides in passes:
            planes = F.conv2d(
                planes, each.repeat(channels, 1, 1, 1), None, strides, groups=channels
            )
        return planes

    with torch.autocast(x.device.type, enabled=False):
        s = x.to(compute_dtype(x.dtype))
        s = s if b is None else s + b[:, None, None]
        s = F.pad(s[:, :, :, None, :, None], [0, up - 1, 0, 0, 0, up - 1])
        s = s.reshape(samples, channels, height * up, width * up)
        s = F.pad(F.pad(s, [max(p, 0) for p in padding]), [min(p, 0) for p in padding])
        t = gain * F.leaky_relu(up**2 * convolve(s, fu, 1), slope)
        y = convolve(t.clamp(-clamp, clamp), fd, down)
    return dense(y.to(x.dtype), is_channels_last(x))
