import re

import pytest
import torch

from styleforge import StyleForgeError, networks, paths
from styleforge.engine import registry
from styleforge.pipeline.launches import all_launches
from styleforge.runtime import cache
from styleforge.runtime.arguments import Signature
from styleforge.runtime.devices import SM80_SHARED_BYTES, Limits
from styleforge.runtime.dry_run import kernels_of

GPU = torch.device("cuda", 0)


@pytest.mark.parametrize(
    ("arch", "portable", "name"),
    [(90, "", "hopper"), (90, "1", "portable"), (75, "0", "portable"), (120, "", "portable")],
)
def test_a_gpu_takes_its_best_path(monkeypatch, arch, portable, name):
    monkeypatch.setattr(registry, "architecture", lambda device: arch)
    monkeypatch.setenv("STYLEFORGE_PORTABLE", portable)
    assert registry.choose_path(GPU).name == name
    assert registry.choose_path(torch.device("cpu")).name == "cpu"


def test_an_unclear_setting_is_refused(monkeypatch):
    monkeypatch.setenv("STYLEFORGE_PORTABLE", "no")
    with pytest.raises(StyleForgeError, match="must be 0 or 1, not 'no'"):
        registry.choose_path(GPU)


def test_the_dry_runs_reach_every_kernel_in_the_sources():
    declared = {
        (file.relative_to(paths.CUDA_SOURCES).as_posix(), name)
        for file in paths.CUDA_SOURCES.rglob("*.cu")
        for name in re.findall(
            r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", file.read_text("utf-8")
        )
    }
    launched = kernels_of(all_launches(90))
    assert declared == {(kernel.source, kernel.name.split("<")[0]) for kernel in launched}


def check_against_the_compiler(launches, arch):
    kernels = kernels_of(launches)
    binaries = dict(zip(kernels, cache.fetch_all((each, arch) for each in kernels), strict=True))
    for kernel, argument_sizes in launches:
        symbol, parameter_sizes, cubin = binaries[kernel]
        assert cubin.startswith(b"\x7fELF")
        assert symbol in cubin
        Signature(kernel.name, parameter_sizes).check(argument_sizes)


@pytest.mark.nvrtc
def test_the_default_network_compiles_for_hopper_and_gets_the_right_arguments():
    network, limits = networks.network_class(networks.DEFAULT), Limits.of(90, SM80_SHARED_BYTES)
    check_against_the_compiler(registry.gpu_paths(90)[0].launches(network, limits), 90)


@pytest.mark.slow
@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 80, 90, 120])
def test_every_kernel_compiles_and_gets_the_right_arguments(arch):
    check_against_the_compiler(all_launches(arch), arch)
