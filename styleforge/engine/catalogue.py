"""Which kernels there are, known without a GPU, so that they can be compiled ahead of time."""

import itertools

import torch

from styleforge import networks
from styleforge.engine.plan import Plan
from styleforge.engine.steps import FusedSteps
from styleforge.networks.layers import TAPS, Filter
from styleforge.ops import map_norm, moments, norm, pixels
from styleforge.ops.catalogue import SHARED_BYTES, operator_kernels
from styleforge.ops.resampling import Axis, choose_tile
from styleforge.ops.ska import kernel as ska_kernel
from styleforge.ops.tensors import VECTOR_BYTES
from styleforge.runtime.compiler import Kernel

DTYPE = torch.float16
WIDTH = VECTOR_BYTES // DTYPE.itemsize
ROOMY_BYTES = 99 * 1024
"""The shared memory that a block may have from sm_80 on. More would change no tile."""


def engine_kernels(network: str = "classic", shared_bytes: int = ROOMY_BYTES) -> list[Kernel]:
    """Those that painting a photo launches, on a GPU where a block may have `shared_bytes`.

    The picture's size plays no part.
    """
    plan = Plan(networks.blank(network), FusedSteps(), DTYPE, torch.device("meta"))
    kernels = [pixels.load_kernel(plan.stages[0].conv.reads.block)]
    for stage, weigh, conv, statistics, layout, filter in plan.stages:
        if weigh:
            kernels.append(ska_kernel("aggregate", DTYPE, WIDTH, True, 3, True, False))
        kernels.append(map_norm.gather_kernel(DTYPE, WIDTH, conv.writes.block))
        kernels.append(norm.merge_kernel(torch.float32, norm.MOMENTS))
        if statistics.scopes is not None:
            kernels.append(moments.BLEND)
        form = stage.activation, conv.writes.block, layout.block, stage.closes_block
        kernels.append(map_norm.normalise_kernel(DTYPE, WIDTH, *form))
        if filter:
            kernels.append(_filter_kernel(filter, shared_bytes))
    kernels.append(pixels.store_kernel(plan.last.writes.block))
    return list(dict.fromkeys(kernels))


def all_kernels() -> list[Kernel]:
    forms = itertools.product(networks.NETWORKS, (ROOMY_BYTES, SHARED_BYTES))
    for_photos = [kernel for form in forms for kernel in engine_kernels(*form)]
    return list(dict.fromkeys([*for_photos, moments.REMEMBER, *operator_kernels()]))


def _filter_kernel(filter: Filter, shared_bytes: int) -> Kernel:
    up_taps, down_taps = (TAPS if factor > 1 else 1 for factor in (filter.up, filter.down))
    axis = Axis(filter.up, up_taps, filter.down, down_taps, *filter.padding[:2])
    tile = choose_tile(DTYPE, "kForget", axis, axis, False, False, True, shared_bytes)
    assert tile
    return tile.kernel
