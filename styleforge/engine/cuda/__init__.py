"""The portable path, for every GPU from sm_75 on: cuDNN's convolutions between our own kernels.

The other GPU paths reuse its steps and its engine.
"""

import torch

from styleforge.engine.cuda.engine import GpuEngine
from styleforge.engine.cuda.steps import CudaSteps
from styleforge.engine.path import EnginePath

PATH = EnginePath(
    name="portable",
    summary="cuDNN's convolutions, between our own norms",
    device_type="cuda",
    dtype=torch.float16,
    steps=CudaSteps(),
    engine=GpuEngine,
)
