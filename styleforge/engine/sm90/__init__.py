"""The Hopper path, for the H100 and H200: our own convolutions on wgmma and TMA."""

import torch

from styleforge.engine.cuda.steps import CudaSteps
from styleforge.engine.gemm.engine import gemm_engine
from styleforge.engine.path import EnginePath
from styleforge.engine.sm90.conv import ARCH, pack_conv

PATH = EnginePath(
    name="hopper",
    summary="our own convolutions, on wgmma and TMA",
    device_type="cuda",
    supports=lambda arch: arch == ARCH,
    dtype=torch.float16,
    steps=CudaSteps(),
    conv_backend=pack_conv,
    engine=gemm_engine,
)
