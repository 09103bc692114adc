"""Running out of memory fails one request, and no more."""

import gradio as gr
import pytest
import torch

from styleforge import StyleForgeError, stylize
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.runtime.devices import choose_device
from styleforge.web import service
from styleforge.web.hosting.isolation import open_isolated
from styleforge.web.hosting.runner import Runner


def test_on_the_host(photo_file):
    runner = Runner(torch.device("cpu"))
    with pytest.raises(gr.Error, match="ran out of memory"), service.as_messages():
        runner.run(1, bytearray, 2**60)
    pipeline = ImagePipeline("kiss", PaintOptions(device="cpu"))
    assert service.paint(runner, str(photo_file), pipeline).photo.size == (70, 45)


@pytest.mark.gpu
def test_on_a_gpu(photo, photo_file, tmp_path):
    runner = Runner(choose_device(None))
    pipeline = ImagePipeline("kiss", PaintOptions(backend="torch"))
    photo(4000, 3000).save(large := tmp_path / "large.jpg")
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2**31
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(gr.Error, match="not enough memory"), service.as_messages():
            service.paint(runner, str(large), pipeline)
        painted = service.paint(runner, str(photo_file), pipeline).comparison.images["torch"]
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
