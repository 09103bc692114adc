"""The engine's kernels fit the cards that no test can run on."""

import re
import subprocess

import pytest

from styleforge import networks
from styleforge.engine import cuda, sm80
from styleforge.runtime import cache
from styleforge.runtime.devices import Limits
from styleforge.runtime.dry_run import kernels_of

SHARED_KIB = {75: (64, 64), 80: (163, 164), 86: (99, 100), 89: (99, 100), 90: (227, 228)}
SHARED_KIB |= {100: (227, 228), 120: (99, 100)}
"""For a block and for an SM, from the CUDA programming guide."""
REGISTERS = 2**16
MAX_SPILLED_BYTES = 96
"""A thread may spill a few values, and twice as many on sm_75, which loads through registers."""


def launched(path, arch, function):
    classes = map(networks.network_class, networks.NAMES)
    launches = [launch for each in classes for launch in path.launches(each, Limits.of(arch))]
    return [kernel for kernel in kernels_of(launches) if kernel.name.startswith(function)]


def blocks_that_fit(kernel, arch):
    block, sm = (1024 * kib for kib in SHARED_KIB[arch])
    return sm // (kernel.shared_bytes + sm - block)


@pytest.mark.parametrize("arch", SHARED_KIB)
def test_an_sm_holds_two_tiles_of_every_filter(arch):
    assert Limits.of(arch)[1:3] == tuple(1024 * kib for kib in SHARED_KIB[arch])
    filters = launched(cuda.PATH, arch, "filter_tiles")
    assert len(filters) == 4
    assert min(blocks_that_fit(kernel, arch) for kernel in filters) >= 2


@pytest.mark.slow
@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", SHARED_KIB)
def test_the_mma_kernels_fit_the_registers_and_the_shared_memory(arch, tmp_path):
    from triton import knobs  # It comes with PyTorch's CUDA build, and brings cuobjdump.

    kernels = launched(sm80.PATH, arch, "convolve")
    assert len(kernels) == 19
    for kernel, binary in zip(kernels, cache.fetch_all((k, arch) for k in kernels), strict=True):
        (file := tmp_path / "kernel.cubin").write_bytes(binary.cubin)
        report = subprocess.check_output([knobs.nvidia.cuobjdump.path, "-res-usage", file])
        used = {name: int(n) for name, n in re.findall(r"([A-Z]+):(\d+)", report.decode())}
        macros = dict(define.split("=") for define in kernel.defines)
        threads, blocks = int(macros["THREADS"]), int(macros["BLOCKS_PER_SM"])
        assert used["REG"] * threads * blocks <= REGISTERS, kernel
        assert used["STACK"] + used["LOCAL"] <= MAX_SPILLED_BYTES * (1 + (arch == 75)), kernel
        assert blocks_that_fit(kernel, arch) >= blocks, kernel
        assert threads * blocks == 256 or arch == 75, kernel
