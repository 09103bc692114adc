"""The frozen network whose features the perceptual loss compares."""

import os
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from styleforge.errors import StyleForgeError
from styleforge.training.settings import HUB_FILE, HUB_MODEL


class LossNetwork(nn.Module):
    """ResNet-18 up to layer3. Maps RGB in 0–1 to its stem's ReLU and its three layers' outputs."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        # This import takes a second, which painting should not pay.
        from torchvision.models import resnet18

        super().__init__()
        resnet = resnet18()
        self.conv1, self.bn1, self.maxpool = resnet.conv1, resnet.bn1, resnet.maxpool
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        for name, imagenet in (("mean", (0.485, 0.456, 0.406)), ("std", (0.229, 0.224, 0.225))):
            values = torch.tensor(imagenet, device="cpu").view(3, 1, 1)
            self.register_buffer(name, values, persistent=False)
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        x = ((image - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        stem = self.bn1(self.conv1(x)).relu()
        first = self.layer1(self.maxpool(stem))
        second = self.layer2(first)
        return [stem, first, second, self.layer3(second)]


def load_loss_network(file: Path | None) -> LossNetwork:
    """Loads a safetensors file with torchvision's keys, by default from the Hugging Face hub."""
    file = file or find_loss_network()
    # Initialising weights would take time, and would advance the random generator.
    with torch.device("meta"):
        network = LossNetwork()
    try:
        state = safetensors.torch.load_file(file)
        wanted = {name: state[name].to(t.dtype) for name, t in network.state_dict().items()}
        network.load_state_dict(wanted, assign=True)
    except (OSError, KeyError, RuntimeError, safetensors.SafetensorError) as error:
        raise StyleForgeError(f"{file} is not a ResNet-18 in safetensors format.") from error
    return network.to(memory_format=torch.channels_last)


def find_loss_network() -> Path:
    """Returns the path of the user's own copy, or the hub's cached one, or else a download."""
    if own := os.environ.get("STYLEFORGE_LOSS_NETWORK"):
        return Path(own)
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(HUB_MODEL, HUB_FILE), str):
        return Path(cached)
    try:
        # This fails at once when offline, where the download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(HUB_MODEL, HUB_FILE))
        return Path(hub.hf_hub_download(HUB_MODEL, HUB_FILE))
    except Exception as error:  # The hub, its HTTP library or the disk may raise.
        raise StyleForgeError(
            f"Cannot download the loss network {HUB_MODEL} (47 MB, needed once); go online, or "
            f"name a copy of its {HUB_FILE} with --loss-network or STYLEFORGE_LOSS_NETWORK."
        ) from error
