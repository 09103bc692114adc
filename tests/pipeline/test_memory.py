"""What cannot fit is refused from its header: these files have nothing else."""

import io

import pytest
import torch

from styleforge import StyleForgeError, compare, stylize
from styleforge.runtime import cgroups, memory

CPU = torch.device("cpu")


@pytest.fixture
def big(tmp_path):
    (tmp_path / "big.ppm").write_bytes(b"P6 8000 6000 255 ")
    return tmp_path / "big.ppm"


@pytest.fixture
def container(tmp_path, monkeypatch):
    """container(limit): a control group of 1 GB in use, on a machine with 64 GB free."""
    (tmp_path / "meminfo").write_text("MemTotal: 99000000 kB\nMemAvailable: 62500000 kB\n")
    (tmp_path / "memory.stat").write_text("anon 1000000000\nfile 7000000000\n")
    monkeypatch.setattr(memory, "_MEMINFO", tmp_path / "meminfo")
    monkeypatch.setattr(cgroups, "folders", lambda controller: [tmp_path])
    return lambda limit: (tmp_path / "memory.max").write_text(f"{limit}\n")


@pytest.mark.parametrize(("limit", "free"), [("max", 64e9), (5 * 10**9, 4e9)])
def test_a_containers_limit_counts(container, limit, free):
    container(limit)
    assert memory.free_memory(CPU) == free


def test_the_file_the_limit_and_the_way_out_are_named(container, big):
    container(5 * 10**9)
    with pytest.raises(StyleForgeError) as raised:
        stylize(big, "kiss", backend="torch", device="cpu")
    assert str(raised.value) == (
        "Cannot paint big.ppm: there is not enough memory on cpu to paint 8000×6000, only about "
        "4.2 megapixels; choose a smaller output size or larger strokes."
    )


@pytest.mark.parametrize("way_out", [{"max_side": 2000}, {"stroke": 4}, {"strength": 0}])
def test_each_way_out_lets_it_be_decoded(container, big, way_out):
    container(5 * 10**9)
    with pytest.raises(StyleForgeError, match="cut short"):
        stylize(big, "kiss", backend="torch", device="cpu", **way_out)


def test_the_fine_pass_must_fit_too(container, big):
    container(5 * 10**9)
    with pytest.raises(StyleForgeError, match=r"to paint 8000×6000.* sharp takes a pass at full"):
        stylize(big, "kiss", backend="torch", device="cpu", stroke=4, sharp=True)


@pytest.mark.cxx
def test_the_fused_backend_is_a_way_out_too(container, big):
    container(5 * 10**9)
    with pytest.raises(StyleForgeError, match="cut short"):
        stylize(big, "kiss", device="cpu")


@pytest.mark.gpu
def test_stock_pytorchs_limit_on_a_gpu(big):
    for refused in (lambda: stylize(big, "kiss", backend="torch"), lambda: compare(big, "kiss")):
        with pytest.raises(StyleForgeError, match="33 megapixels at most on a GPU"):
            refused()
    whole = io.BytesIO(big.read_bytes() + bytes(8000 * 6000 * 3))
    assert stylize(whole, "kiss", backend="fused").size == (8000, 6000)
