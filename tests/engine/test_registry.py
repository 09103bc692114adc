import math
import re

import pytest
import torch

from styleforge import StyleForgeError, networks, paths
from styleforge.engine import registry, tuning
from styleforge.pipeline.launches import all_launches
from styleforge.runtime import cache
from styleforge.runtime.arguments import Signature
from styleforge.runtime.devices import Limits
from styleforge.runtime.dry_run import kernels_of

GPU = torch.device("cuda", 0)


@pytest.fixture
def choose(monkeypatch):
    """Chooses for an architecture, on a GPU where the paths take these times."""

    def choose(arch, times=None, **variables):
        monkeypatch.setattr(registry, "architecture", lambda device: arch)
        monkeypatch.setattr(tuning, "path_times", lambda paths, device: times)
        for name in ("PATH", "PORTABLE"):
            monkeypatch.setenv(f"STYLEFORGE_{name}", variables.get(name, ""))
        assert registry.choose_path(torch.device("cpu")).name == "cpu"
        return registry.choose(GPU)

    return choose


@pytest.mark.parametrize(
    ("arch", "variables", "name"),
    [
        (90, {}, "hopper"),
        (90, {"PORTABLE": "0"}, "hopper"),
        (90, {"PORTABLE": "1"}, "portable"),
        (90, {"PORTABLE": "1", "PATH": "portable"}, "portable"),
        (90, {"PATH": "mma"}, "mma"),
        (75, {"PATH": "mma"}, "mma"),
        (120, {"PATH": "portable"}, "portable"),
    ],
)
def test_hopper_and_a_forced_path_need_no_timing(choose, arch, variables, name):
    assert choose(arch, **variables).path.name == name


@pytest.mark.parametrize(
    ("arch", "variables"), [(75, {}), (89, {}), (120, {}), (90, {"PATH": "portable, mma"})]
)
@pytest.mark.parametrize(("fast", "slow"), [("mma", "portable"), ("portable", "mma")])
def test_any_other_gpu_takes_the_faster_path_and_says_so(choose, arch, variables, fast, slow):
    path, reason, (other,) = choose(arch, {slow: 7.25, fast: 6.5}, **variables)
    assert (path.name, other.name) == (fast, slow)
    assert reason.endswith(f"at 1080p: {fast} 6.50 ms, {slow} 7.25 ms")


@pytest.mark.parametrize(
    ("times", "words"),
    [(None, "too little free memory"), ({"mma": math.inf, "portable": 9}, "mma painted wrongly")],
)
def test_the_portable_path_serves_where_mma_cannot_be_vouched_for(choose, times, words):
    path, reason, _ = choose(89, times)
    assert path.name == "portable"
    assert words in reason


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"PORTABLE": "no"}, "must be 0 or 1, not 'no'"),
        ({"PATH": "hopper"}, "must be mma or portable on this GPU, not 'hopper'"),
        ({"PATH": "mma,cpu"}, "must be mma or portable on this GPU, not 'mma,cpu'"),
        ({"PORTABLE": "1", "PATH": "mma"}, "contradicts STYLEFORGE_PATH=mma"),
    ],
)
def test_an_unclear_setting_is_refused(choose, variables, message):
    with pytest.raises(StyleForgeError, match=message):
        choose(89, **variables)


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
    network, limits = networks.network_class(networks.DEFAULT), Limits.of(90)
    check_against_the_compiler(registry.gpu_paths(90)[0].launches(network, limits), 90)


@pytest.mark.slow
@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 80, 90, 120])
def test_every_kernel_compiles_and_gets_the_right_arguments(arch):
    check_against_the_compiler(all_launches(arch), arch)
