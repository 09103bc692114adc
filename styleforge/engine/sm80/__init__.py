"""The mma path, for every GPU from sm_75 on: our own convolutions on mma.sync and cp.async."""

import torch

from styleforge.engine.cuda.steps import CudaSteps
from styleforge.engine.gemm.engine import gemm_engine
from styleforge.engine.path import EnginePath
from styleforge.engine.sm80.conv import pack_conv

PATH = EnginePath(
    name="mma",
    summary="our own convolutions, on mma.sync",
    device_type="cuda",
    dtype=torch.float16,
    steps=CudaSteps(),
    conv_backend=pack_conv,
    engine=gemm_engine,
)
