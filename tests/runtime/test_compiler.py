import pytest

from styleforge import StyleForgeError
from styleforge.runtime.compiler import Kernel, compile_kernel


@pytest.mark.nvrtc
@pytest.mark.parametrize("arch", [75, 120])
def test_the_parameters_sizes_come_from_the_compiler(kernel, arch):
    assert compile_kernel(kernel, arch).parameter_sizes == (8, 8, 4, 4, 8)


@pytest.mark.nvrtc
def test_a_compile_error_shows_the_compilers_words(kernel):
    with pytest.raises(RuntimeError, match=r"(?s)does not compile for sm_90.*missing"):
        compile_kernel(Kernel(kernel.source, "fill<missing>"), 90)


@pytest.mark.nvrtc
def test_an_old_gpu_is_refused(kernel):
    with pytest.raises(StyleForgeError, match="cannot be built for sm_61, only for sm_75"):
        compile_kernel(kernel, 61)
