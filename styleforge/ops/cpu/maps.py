"""The engine's maps on the CPU: float32, channels-last, and never in blocks."""

from torch import Tensor

from styleforge.ops.cpu import arguments
from styleforge.ops.layout import Layout, Map
from styleforge.ops.sources import Pending
from styleforge.runtime import host_maps
from styleforge.runtime.arguments import Argument


def blank(samples: int, channels: int, height: int, width: int, pad: int = 0) -> Map:
    data = host_maps.empty(samples, height + 2 * pad, width + 2 * pad, channels)
    return Map(data.permute(0, 3, 1, 2), height, width, Layout(1, pad))


def source(x: Pending, leak: tuple[float, float, float] = (0, 0, 0)) -> Argument:
    """The kernels' `Source`."""
    assert x.skip is None or isinstance(x.skip, Map)
    count, mean, squares = _by_channel(x.moments, x.x.channels).unbind(2)
    scale = x.weight * (squares / count + x.eps).rsqrt()
    table = arguments.coefficients(x.x.data, mean, scale, x.bias)
    return arguments.source(x.x.inside, table, x.activation, x.skip and x.skip.inside, leak)


def as_it_is(x: Tensor) -> Argument:
    return arguments.source(x, arguments.coefficients(x))


def _by_channel(moments: Tensor, channels: int) -> Tensor:
    return moments.repeat_interleave(channels // moments.shape[1], 1)
