"""Which kernels there are, known without a GPU, so that they can be compiled ahead of time."""

import itertools

import torch
from torch import Tensor

from styleforge import networks
from styleforge.engine.plan import Plan
from styleforge.engine.steps import StockSteps
from styleforge.networks.layers import TAPS, Filter
from styleforge.ops import conv, map_norm, moments, norm, pixels
from styleforge.ops.catalogue import SHARED_BYTES, operator_kernels
from styleforge.ops.conv_weights import Tiled
from styleforge.ops.layout import Layout, Map, empty_map
from styleforge.ops.resampling import Axis, choose_tile
from styleforge.ops.ska import kernel as ska_kernel
from styleforge.ops.sources import Pending, Source
from styleforge.ops.tensors import VECTOR_BYTES
from styleforge.runtime.compiler import Kernel

DTYPE, META = torch.float16, torch.device("meta")
WIDTH = VECTOR_BYTES // DTYPE.itemsize
ROOMY_BYTES = 99 * 1024
"""The shared memory that a block may have from sm_80 on. More would change no tile."""


def engine_kernels(
    network: str = "classic", shared_bytes: int = ROOMY_BYTES, path: str = "portable"
) -> list[Kernel]:
    """Those that painting a photo launches, on a GPU where a block may have `shared_bytes`.

    The picture's size plays no part.
    """
    blank, notes = networks.blank(network), _Notes(shared_bytes)
    plan = Plan(blank, notes, DTYPE, META, notes if path == "hopper" else None)
    plan(torch.empty(1, 32, 32, 3, device=META), plan.pack_style(blank.state_dict()))
    return list(dict.fromkeys(notes.kernels))


def painting_kernels(arch: int) -> list[Kernel]:
    """Those of any photo or clip, on either network, on any GPU of this architecture."""
    paths = ["portable", "hopper"] if arch == conv.ARCH else ["portable"]
    forms = itertools.product(networks.NETWORKS, (ROOMY_BYTES, SHARED_BYTES), paths)
    for_photos = [kernel for form in forms for kernel in engine_kernels(*form)]
    return list(dict.fromkeys([*for_photos, moments.REMEMBER]))


def all_kernels(arch: int) -> list[Kernel]:
    return list(dict.fromkeys([*painting_kernels(arch), *operator_kernels()]))


class _Notes(StockSteps):
    """Steps and tiles that note which kernel each would launch, and give only a result's shape."""

    prepare = staticmethod(conv.prepare)

    def __init__(self, shared_bytes: int) -> None:
        self.kernels: list[Kernel] = []
        self._shared_bytes = shared_bytes

    def load(self, photo: Tensor, grain: Tensor, centre: float, layout: Layout) -> Map:
        self.kernels.append(pixels.load_kernel(layout.block))
        return empty_map((1, 3, photo.shape[1], photo.shape[2]), layout, DTYPE, META)

    def gather(self, x: Map, groups: int) -> Tensor:
        self.kernels.append(map_norm.gather_kernel(DTYPE, WIDTH, x.layout.block))
        return self.merge(x.data, groups)

    def merge(self, partials: Tensor, groups: int) -> Tensor:
        self.kernels.append(norm.merge_kernel(torch.float32, norm.MOMENTS))
        return partials

    def blend(self, planes: Tensor, scopes: Tensor) -> Tensor:
        self.kernels.append(moments.BLEND)
        return planes

    def normalise(
        self, x: Map, by: Tensor, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout,
    ) -> Map:  # fmt: skip
        form = activation, x.layout.block, layout.block, skip is not None
        self.kernels.append(map_norm.normalise_kernel(DTYPE, WIDTH, *form))
        return empty_map((1, x.channels, x.height, x.width), layout, DTYPE, META)

    def filter(self, layer: Filter, padded: Tensor) -> Tensor:
        up_taps, down_taps = (TAPS if factor > 1 else 1 for factor in (layer.up, layer.down))
        axis = Axis(layer.up, up_taps, layer.down, down_taps, *layer.padding[:2])
        tile = choose_tile(DTYPE, "kForget", axis, axis, False, False, True, self._shared_bytes)
        assert tile
        self.kernels.append(tile.kernel)
        return layer.stock(padded)

    def aggregate(self, x: Map, weights: Map) -> Map:
        self.kernels.append(ska_kernel("aggregate", DTYPE, WIDTH, True, 3, True, False))
        return x

    def store(self, x: Map, bias: Tensor, height: int, width: int) -> Tensor:
        self.kernels.append(pixels.store_kernel(x.layout.block))
        return x.data

    def to_map(self, source: Source, tiled: Tiled, keeps: bool, backwards: bool) -> conv.Convolved:
        self.kernels.append(conv.kernel(source, tiled.shape, keeps))
        y, kept = conv.results(source, tiled.shape, keeps)
        return conv.Convolved(y, y.data, kept)

    def to_pixels(
        self, source: Pending, tiled: Tiled, bias: Tensor, height: int, width: int, backwards: bool
    ) -> Tensor:
        self.kernels.append(conv.kernel(source, tiled.shape))
        return source.x.data
