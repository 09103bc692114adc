import pytest
import torch

from styleforge.engine import registry
from styleforge.media.pixels import psnr
from styleforge.runtime.cpu import CPU
from styleforge.timing import contenders, runtimes


@pytest.mark.parametrize(
    ("arch", "portable", "names"),
    [(90, "0", ["fused-portable", "fused"]), (90, "1", ["fused"]), (80, "0", ["fused"])],
)
def test_a_gpu_also_times_the_paths_that_it_passes_over(monkeypatch, arch, portable, names):
    monkeypatch.setattr(registry, "architecture", lambda device: arch)
    monkeypatch.setattr(contenders, "unavailable_reason", lambda device: None)
    monkeypatch.setenv("STYLEFORGE_PORTABLE", portable)
    found = contenders.available_contenders(torch.device("cuda", 0), False, False)
    assert [name for name in found if name.startswith("fused")] == names


@pytest.mark.slow
def test_the_other_runtimes_paint_the_same_picture(network, batch, monkeypatch):
    if not all(map(runtimes.is_installed, runtimes.NEEDS)):
        pytest.skip("They come with styleforge[bench].")
    names, pixels, model = ["torch", *runtimes.NEEDS], batch(45, 38), []

    def export_once(stock, pixels, real=runtimes._export):
        model[:] = model or [real(stock, pixels)]
        return model[0]

    monkeypatch.setattr(runtimes, "_export", export_once)
    painters = contenders.build_contenders(names, "kiss", network, CPU)
    for name in runtimes.NEEDS:
        assert psnr(painters[name](pixels), painters["torch"](pixels)) >= 50, name
