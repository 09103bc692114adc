"""The CPU path: Winograd convolutions in float32, for x86-64 and Arm."""

import torch

from styleforge.engine.cpu.conv import pack_conv
from styleforge.engine.cpu.engine import CpuEngine
from styleforge.engine.cpu.steps import CpuSteps
from styleforge.engine.path import EnginePath

PATH = EnginePath(
    name="cpu",
    summary="our own convolutions",
    device_type="cpu",
    dtype=torch.float32,
    steps=CpuSteps(),
    conv_backend=pack_conv,
    engine=CpuEngine,
)
