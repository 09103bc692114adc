"""The plan's steps in float16 on an NVIDIA GPU."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.cuda import norm, pixels
from styleforge.engine.cuda.filter import filter_map
from styleforge.engine.ir.layout import FeatureMap
from styleforge.ops._ska.cuda import launch_aggregate


class CudaSteps:
    load_pixels = staticmethod(pixels.load_pixels)
    reduce_moments = staticmethod(norm.reduce_moments)
    merge_moments = staticmethod(norm.merge_moments)
    blend_moments = staticmethod(norm.blend_moments)
    update_running = staticmethod(norm.update_running)
    normalise = staticmethod(norm.normalise)
    filter = staticmethod(filter_map)
    store_pixels = staticmethod(pixels.store_pixels)

    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        if x.is_meta:  # A dry run needs only the shape, which cudnn_convolution cannot give.
            return F.conv2d(x, weight, stride=stride).contiguous(memory_format=torch.channels_last)
        # Under torch.backends.cudnn.benchmark, F.conv2d would tune again for every new size.
        with torch.autocast("cuda", enabled=False):
            y = torch.cudnn_convolution(
                x,
                weight,
                padding=(0, 0),
                stride=(stride, stride),
                dilation=(1, 1),
                groups=1,
                benchmark=False,
                deterministic=False,
                allow_tf32=False,
            )
        return y.contiguous(memory_format=torch.channels_last)

    def aggregate(self, x: FeatureMap, weights: FeatureMap) -> FeatureMap:
        w = weights.data.unflatten(1, (-1, 9))
        return x._replace(data=launch_aggregate(x.data, w, channels_last=True, transposed=False))
