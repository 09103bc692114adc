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
@pytest.mark.parametrize("name", runtimes.NEEDS)
def test_another_runtime_paints_the_same_picture(name, network, batch):
    if not runtimes.is_installed(name):
        pytest.skip("It comes with styleforge[bench].")
    stock, other = contenders.build_contenders(["torch", name], "kiss", network, CPU).values()
    assert psnr(other(batch(45, 38)), stock(batch(45, 38))) >= 50
