"""Runs each operator and `fuse` where only the operators' own dependencies are installed.

It takes a device, and prints the name of each thing that has worked.
"""

import importlib.util
import sys
from functools import partial

import torch

import styleforge
from styleforge import ops
from styleforge.runtime.cache import fetch
from styleforge.runtime.compiler import Kernel

ABSENT = "PIL", "cachetools", "psutil", "pytest", "safetensors", "torchvision"
assert not any(map(importlib.util.find_spec, ABSENT))

randn = partial(torch.randn, device=sys.argv[1])
x = randn(2, 8, 6, 6, requires_grad=True)
dy, channel, taps = randn(x.shape), randn(8), randn(3)
ARGUMENTS = {
    "filtered_lrelu": (taps, taps, channel, 1, 1, 2),
    "group_norm": (2, channel, channel),
    "instance_norm": (channel, channel),
    "ska": (randn(2, 2, 9, 6, 6),),
    "switch_norm": (channel, channel, taps, taps, channel, channel.exp()),
    "switch_norm_abs": (*[channel] * 6, channel.exp()),
}


def check(name, fused, stock):
    found, wanted = ((y, *torch.autograd.grad(y, x, dy)) for y in (fused, stock))
    torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-3)
    print(name)


for name, arguments in ARGUMENTS.items():
    check(name, *(getattr(ops, name)(x, *arguments, backend=each) for each in ("fused", "torch")))

model = torch.nn.Sequential(torch.nn.GroupNorm(2, 8), torch.nn.SiLU()).to(x.device)
fused = styleforge.fuse(model, backend="fused")
assert styleforge.nn.fuse_report(fused).swapped == {"0": "silu"}
check("fuse", fused(x), model(x))

assert fetch(Kernel("ska.cu", "correlate<__half, 1, false, 3, false>", ("THREADS=128",)), 80).cubin
print("nvrtc")
