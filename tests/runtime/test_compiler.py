import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from styleforge import StyleForgeError, paths
from styleforge.engine.catalogue import all_kernels
from styleforge.runtime.compiler import Kernel, compile_kernel


def test_the_catalogue_has_every_kernel_in_the_sources():
    declared = {
        (file.relative_to(paths.CUDA_SOURCES).as_posix(), name)
        for file in paths.CUDA_SOURCES.rglob("*.cu")
        for name in re.findall(
            r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", file.read_text("utf-8")
        )
    }
    assert declared == {(kernel.source, kernel.name.split("<")[0]) for kernel in all_kernels(90)}


@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 80, 90, 120])
def test_every_kernel_compiles(arch):
    with ThreadPoolExecutor(4) as pool:
        for symbol, cubin in pool.map(lambda each: compile_kernel(each, arch), all_kernels(arch)):
            assert cubin.startswith(b"\x7fELF")
            assert symbol in cubin


@pytest.mark.nvrtc
def test_a_compile_error_shows_the_compilers_words(kernel):
    with pytest.raises(RuntimeError, match=r"(?s)does not compile for sm_90.*missing"):
        compile_kernel(Kernel(kernel.source, "fill<missing>"), 90)


@pytest.mark.nvrtc
def test_an_old_gpu_is_refused(kernel):
    with pytest.raises(StyleForgeError, match="cannot be built for sm_61, only for sm_75"):
        compile_kernel(kernel, 61)
