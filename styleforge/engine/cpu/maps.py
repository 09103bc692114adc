"""The engine's feature maps on a CPU, which are float32, channels-last and never in blocks."""

from torch import Tensor

from styleforge.engine.ir.layout import FeatureMap, Layout
from styleforge.engine.ir.sources import DeferredNorm
from styleforge.ops._common import cpu
from styleforge.runtime import host_pool
from styleforge.runtime.arguments import Argument


def empty(samples: int, channels: int, height: int, width: int, pad: int = 0) -> FeatureMap:
    data = host_pool.empty(samples, height + 2 * pad, width + 2 * pad, channels)
    return FeatureMap(data.permute(0, 3, 1, 2), height, width, Layout(1, pad))


def norm_source(norm: DeferredNorm, activation: cpu.ActivationStruct | None = None) -> Argument:
    """Returns the kernels' `DeferredNorm`. `activation` replaces the norm's own."""
    x, moments = norm.x, norm.moments
    count, mean, squares = moments.repeat_interleave(x.channels // moments.shape[1], 1).unbind(2)
    scale = norm.weight * (squares / count + norm.eps).rsqrt()
    table = cpu.coefficients(x.data, mean, scale, norm.bias)
    skip = norm.skip.as_map().inside if norm.skip else None
    return cpu.source(x.inside, table, activation or cpu.ActivationStruct(norm.activation), skip)


def plain_source(x: Tensor) -> Argument:
    """Returns a `DeferredNorm` that reads x unchanged."""
    return cpu.source(x, cpu.coefficients(x))
