"""The Hopper path, for the H100 and H200: our own convolutions on wgmma and TMA."""

import torch

from styleforge.engine.cuda.engine import GpuEngine
from styleforge.engine.cuda.steps import CudaSteps
from styleforge.engine.path import EnginePath
from styleforge.engine.sm90.conv import ARCH, HopperConv, pack_conv
from styleforge.networks.base import Network
from styleforge.runtime import cache
from styleforge.runtime.devices import gpu_limits
from styleforge.runtime.dry_run import kernels_of


def _engine(path: EnginePath, network: Network, device: torch.device) -> GpuEngine:
    """Each convolution takes over a second to compile, so a cold cache is filled on all cores.

    The first layer's kernel stands for the rest, since listing them takes two seconds itself.
    """
    engine = GpuEngine(path, network, device)
    first = engine.plan.stages[0].conv
    if isinstance(first, HopperConv) and cache.lookup(first.pixel_input_kernel, ARCH) is None:
        kernels = kernels_of(path.launches(type(network), gpu_limits(device)))
        list(cache.fetch_all((kernel, ARCH) for kernel in kernels))
    return engine


PATH = EnginePath(
    name="hopper",
    summary="our own convolutions. STYLEFORGE_PORTABLE=1 would choose cuDNN's",
    device_type="cuda",
    supports=lambda arch: arch == ARCH,
    dtype=torch.float16,
    steps=CudaSteps(),
    conv_backend=pack_conv,
    engine=_engine,
)
