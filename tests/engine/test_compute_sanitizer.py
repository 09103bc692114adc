"""Every GPU path under NVIDIA's compute-sanitizer, which runs this file as a script."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from torch.nn import functional as F

from styleforge import networks
from styleforge.engine.cuda.steps import CudaSteps
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.registry import choose_path
from styleforge.engine.strips import StripBudget, paint_in_strips
from styleforge.runtime import launch
from styleforge.runtime.devices import choose_device, gpu_limits
from styleforge.styles.store import find_style


@pytest.mark.slow
@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="It needs CUDA's toolkit.")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_the_sanitizer_finds_nothing(root, path, network, tool):
    # cuda-bindings probes for driver functions that may be absent, which is no error of ours.
    options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    done = subprocess.run(
        ["compute-sanitizer", *options, sys.executable, "-m", __name__, network, tool],
        cwd=root,
        # Without the caching allocator, memcheck knows where each tensor ends.
        env=os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[:5000] + done.stderr[-3000:]


def convolve_on_the_cpu(self, x, weight, stride):
    """cuDNN's convolutions fault under racecheck."""
    y = F.conv2d(x.cpu().float(), weight.cpu().float(), stride=stride)
    return y.to(x, memory_format=torch.channels_last)


def paint(network, tool):
    weights, device = find_style("kiss").weights(network), choose_device(None)
    plan = choose_path(device).plan(weights.build(), device)
    style = plan.pack_style(weights.norms)

    def pixels(*size):
        return torch.randint(256, (*size, 3), dtype=torch.uint8, device=device)

    running = RunningMoments.zeros(networks.network_class(network), device)
    plan(pixels(1, 35, 131), style, running).cpu()
    if tool == "memcheck":  # These would take racecheck minutes.
        plan(pixels(3, 77, 141), style)
        paint_in_strips(plan, StripBudget(0, 1e9), pixels(1, plan.reach + 41, 33), style).cpu()


if __name__ == "__main__":
    CudaSteps.convolve = convolve_on_the_cpu
    # With so few SMs, a small picture takes each block several times round its pipeline.
    launch.gpu_limits = lambda device: gpu_limits(device)._replace(processors=2)
    paint(*sys.argv[1:])
