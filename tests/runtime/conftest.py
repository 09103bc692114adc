import pytest

from styleforge import paths
from styleforge.runtime.compiler import Kernel

SOURCE = """
#include "step.cuh"
struct Pair { int a, b; };
template <typename T> __global__ void fill(T* out, const T* absent, int n, float x, Pair pair) {
  if (threadIdx.x < n) out[threadIdx.x] += x + pair.a - pair.b + (absent ? 1000 : kStep);
}
"""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """A small kernel in a source tree and a cache of its own."""
    sources = tmp_path / "cuda sources"
    sources.mkdir()
    (sources / "fill.cu").write_text(SOURCE)
    (sources / "step.cuh").write_text("constexpr int kStep = 1;")
    monkeypatch.setattr(paths, "CUDA_SOURCES", sources)
    monkeypatch.setenv("STYLEFORGE_CACHE", str(tmp_path / "cache"))
    return Kernel("fill.cu", "fill<float>")
