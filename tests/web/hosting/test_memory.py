"""Running out of memory fails one request, and no more."""

import gradio as gr
import pytest
import torch

from styleforge import StyleForgeError, stylize
from styleforge.engine.reference.stock import Stock
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.runtime.devices import choose_device
from styleforge.web import service
from styleforge.web.endpoints import as_messages
from styleforge.web.hosting.isolation import open_isolated
from styleforge.web.hosting.runner import Runner


def paint(runner, file, pipeline):
    return service.Request(service.Visit(runner), str(file)).paint(pipeline, [])


def test_on_a_mig_slice(photo_file, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("NVML_SUCCESS == r INTERNAL ASSERT FAILED at CUDACachingAllocator.cpp")

    monkeypatch.setattr(Stock, "forward", fail)
    with pytest.raises(StyleForgeError, match="not enough memory on cpu to paint 70×45"):
        stylize(photo_file, "kiss", backend="torch", device="cpu")


def test_on_the_host(photo_file):
    runner = Runner(torch.device("cpu"))
    with pytest.raises(gr.Error, match="ran out of memory"), as_messages():
        runner.run(1, bytearray, 2**60)
    pipeline = ImagePipeline("kiss", PaintOptions(device="cpu"))
    assert paint(runner, photo_file, pipeline).photo.size == (70, 45)


@pytest.mark.gpu
def test_on_a_gpu(photo, photo_file, tmp_path):
    runner = Runner(choose_device(None))
    pipeline = ImagePipeline("kiss", PaintOptions(backend="torch"))
    photo(4000, 3000).save(large := tmp_path / "large.jpg")
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2**31
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(gr.Error, match="not enough memory"), as_messages():
            paint(runner, large, pipeline)
        painted = paint(runner, photo_file, pipeline).pictures["torch"].image()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert painted == stylize(photo_file, "kiss", backend="torch")


class Glutton:
    def __reduce__(self):
        return bytearray, (2**31,)


def test_a_checkpoint_cannot_fill_the_servers_memory(tmp_path):
    """Without the memory limit, the file would load and be refused for its contents instead."""
    torch.save({"weight": Glutton()}, tmp_path / "glutton.pth")
    with pytest.raises(StyleForgeError, match=r"^glutton\.pth is not a StyleForge style file"):
        open_isolated(tmp_path / "glutton.pth")
