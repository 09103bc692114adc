import io
import os

import huggingface_hub.constants
import pytest
import safetensors.torch
import torch

from styleforge.training import pretrained
from styleforge.training.features import ResNet18, Vgg16
from styleforge.training.pretrained import extract_tensors, load_loss_network

TENSORS = {
    "wanted": torch.arange(5.0),
    "classifier": torch.zeros(100_000),
    "also": torch.arange(3).half(),
}


class CountingFile(io.BytesIO):
    count = 0

    def read(self, size):
        self.count += size
        return super().read(size)


def test_only_the_wanted_tensors_are_read():
    file = CountingFile(safetensors.torch.save(TENSORS))
    kept = safetensors.torch.load(extract_tensors(file, ["also", "wanted"]))
    torch.testing.assert_close(kept, {name: TENSORS[name] for name in ("also", "wanted")})
    assert file.count < 1000


def test_a_cut_download_is_refused():
    file = io.BytesIO(safetensors.torch.save(TENSORS)[:-2])
    with pytest.raises(safetensors.SafetensorError):
        extract_tensors(file, TENSORS)


def test_the_file_decides_which_network_it_is(vgg_file, tmp_path):
    """A whole model has further layers, and may be saved in float16."""
    state = {name: t.half() for name, t in safetensors.torch.load_file(vgg_file).items()}
    safetensors.torch.save_file(state | TENSORS, tmp_path / "whole")
    network = load_loss_network(tmp_path / "whole", ResNet18)
    torch.testing.assert_close(network.state_dict(), state, check_dtype=False)
    assert [tap.shape[1] for tap in network(torch.rand(1, 3, 32, 32))] == [64, 128, 256, 512]
    assert os.environ["STYLEFORGE_LOSS_NETWORK"].endswith("resnet.safetensors")
    assert isinstance(load_loss_network(None, Vgg16), ResNet18)


def test_a_network_is_downloaded_once(vgg_file, monkeypatch, tmp_path):
    asked = []
    monkeypatch.delenv("STYLEFORGE_LOSS_NETWORK")
    monkeypatch.setenv("STYLEFORGE_CACHE", str(tmp_path / "new folder"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(pretrained, "_download", lambda k: asked.append(k) or vgg_file.read_bytes())
    assert [type(load_loss_network(None, Vgg16)) for _ in range(2)] == [Vgg16, Vgg16]
    assert asked == [Vgg16]
