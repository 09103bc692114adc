"""Makes the GPU at hand stand in for a smaller one."""

import contextlib
import functools
import types

import pytest

from styleforge.engine import registry
from styleforge.engine.gemm import engine
from styleforge.runtime import compiler, launch
from styleforge.runtime.devices import Limits, architecture, choose_device

SMALLER = {"T4": (75, 40), "A100": (80, 108), "L4": (89, 58), "ZeroGPU": (120, 94)}
"""Each card's architecture and SMs."""


@contextlib.contextmanager
def imposed(card):
    """Imposes a card's limits. A T4's kernels are also compiled for sm_75, and run from PTX."""
    arch, processors = SMALLER[card]
    limits, own = Limits.of(arch, processors), architecture(choose_device(None))
    if limits.shared_bytes > Limits.of(own).shared_bytes or limits.has_pdl > (own >= 90):
        pytest.skip(f"This GPU is smaller than {card}.")
    with pytest.MonkeyPatch.context() as patch:
        for module in (launch, engine):
            patch.setattr(module, "gpu_limits", lambda device: limits)
        if arch == 75:
            patch.setattr(launch, "cache", types.SimpleNamespace(fetch=_turing_ptx))
            patch.setattr(engine, "kernels_of", lambda launches: [])
        _forget_kernels()
        yield
    _forget_kernels()


def _forget_kernels():
    launch.load.cache_clear()
    registry.shared_engine.cache_clear()


@functools.cache
def _turing_ptx(kernel, arch):
    nvrtc = compiler.toolchain().api
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nvrtc, "nvrtcGetCUBINSize", nvrtc.nvrtcGetPTXSize)
        patch.setattr(nvrtc, "nvrtcGetCUBIN", nvrtc.nvrtcGetPTX)
        binary = compiler.compile_kernel(kernel, 75)
    assert b".target sm_75" in binary.cubin
    return binary
