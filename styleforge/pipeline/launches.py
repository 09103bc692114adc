"""Lists every CUDA kernel's launches, so that all can be compiled ahead and checked."""

import itertools
from collections.abc import Iterable

import torch

from styleforge import networks
from styleforge.engine.reference.stock import Stock, stock_layout, to_planes
from styleforge.engine.registry import painting_launches
from styleforge.media.nvjpeg import decoding_launches
from styleforge.media.reading import Size
from styleforge.media.video.yuv import conversion_launches
from styleforge.ops._samples import operator_launches
from styleforge.runtime.devices import Limits
from styleforge.runtime.dry_run import META, Launch, record_launches

LAYER_SWAP_SIZES = [
    (side + more, side + 1) for side in (32, 4096) for more in (1, 2, 4, 8, 16, 24, 32)
]
"""No picture needs a kernel that none of these needs. A norm takes one pass over the small ones and
two over the large. Their heights stay odd when halved twice, so that their widths give each layer
every vector width that it can have."""


def all_launches(arch: int) -> list[Launch]:
    media = decoding_launches, conversion_launches
    listings = painting_launches, *media, operator_launches, layer_swap_launches
    return [launch for listing in listings for launch in listing(arch)]


def layer_swap_launches(arch: int) -> list[Launch]:
    """Lists the launches of any network in fp16 after `fuse()`, at any size, on these GPUs."""
    return layer_swap_launches_at(LAYER_SWAP_SIZES, Limits.of(arch))


def layer_swap_launches_at(sizes: Iterable[Size], limits: Limits) -> list[Launch]:
    swapped = [networks.blank(name).eval().use_operators("fused") for name in networks.NAMES]
    stocks = [Stock(each, META, torch.float16, stock_layout(each.spec, META)) for each in swapped]
    with record_launches(limits) as launches, torch.no_grad():
        for stock, size in itertools.product(stocks, sizes):
            width, height = (max(side, stock.network.spec.min_side) for side in size)
            pixels = torch.empty(1, height, width, 3, dtype=torch.uint8, device=META)
            stock.network(to_planes(pixels, stock.dtype, stock.memory_format))
    return list(dict.fromkeys(launches))
