import pytest
import torch

from styleforge.engine import registry, tuning
from styleforge.media.pixels import psnr
from styleforge.runtime.cpu import CPU
from styleforge.timing import contenders, runtimes


@pytest.mark.parametrize(
    ("arch", "path", "names"),
    [
        (90, "", ["fused-portable", "fused-mma", "fused"]),
        (90, "portable", ["fused"]),
        (80, "mma", ["fused-portable", "fused"]),
        (80, "", ["fused-mma", "fused"]),
    ],
)
def test_a_gpu_also_times_the_paths_that_it_passes_over(monkeypatch, arch, path, names):
    monkeypatch.setattr(registry, "architecture", lambda device: arch)
    monkeypatch.setattr(tuning, "path_times", lambda paths, device: {"mma": 2, "portable": 1})
    monkeypatch.setattr(contenders, "unavailable_reason", lambda device: None)
    monkeypatch.setenv("STYLEFORGE_PATH", path)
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
