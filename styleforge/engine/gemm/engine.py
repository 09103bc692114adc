"""Makes the engine of a path whose convolutions are an implicit GEMM."""

import torch

from styleforge.engine.cuda.engine import GpuEngine
from styleforge.engine.gemm.conv import GemmConv
from styleforge.engine.path import EnginePath
from styleforge.networks.base import Network
from styleforge.runtime import cache
from styleforge.runtime.devices import architecture, gpu_limits
from styleforge.runtime.dry_run import kernels_of


def gemm_engine(path: EnginePath, network: Network, device: torch.device) -> GpuEngine:
    """Each convolution takes over a second to compile, so a cold cache is filled on all cores.

    Only the first layer's kernel is looked up, since listing them all takes two seconds.
    """
    engine, arch = GpuEngine(path, network, device), architecture(device)
    first = engine.plan.stages[0].conv
    if isinstance(first, GemmConv) and cache.lookup(first.kernel("PixelLoader"), arch) is None:
        kernels = kernels_of(path.launches(type(network), gpu_limits(device)))
        list(cache.fetch_all((kernel, arch) for kernel in kernels))
    return engine
