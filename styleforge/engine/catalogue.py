"""Which kernels there are, known without a GPU, so that they can be compiled ahead of time."""

import torch

from styleforge import networks
from styleforge.engine.plan import Plan
from styleforge.engine.steps import FusedSteps
from styleforge.ops import map_norm, norm, pixels
from styleforge.ops.catalogue import operator_kernels
from styleforge.ops.tensors import VECTOR_BYTES
from styleforge.runtime.compiler import Kernel


def engine_kernels() -> list[Kernel]:
    """Those that painting launches. The picture's size plays no part."""
    dtype = torch.float16
    width = VECTOR_BYTES // dtype.itemsize
    plan = Plan(networks.blank("classic"), FusedSteps(), dtype, torch.device("meta"))
    kernels = [pixels.load_kernel(plan.stages[0].conv.reads.block)]
    for stage, layout in plan.handovers():
        block = stage.conv.writes.block
        kernels += [
            map_norm.gather_kernel(dtype, width, block),
            norm.merge_kernel(torch.float32, norm.MOMENTS),
            map_norm.normalise_kernel(
                dtype, width, stage.activation, block, layout.block, stage.closes_block
            ),
        ]
    kernels.append(pixels.store_kernel(plan.last.writes.block))
    return list(dict.fromkeys(kernels))


def all_kernels() -> list[Kernel]:
    return list(dict.fromkeys([*engine_kernels(), *operator_kernels()]))
