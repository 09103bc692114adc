"""The frozen networks whose features the perceptual losses compare."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from styleforge.training.compiling import compilable


class LossNetwork(nn.Module):
    """Maps RGB in 0–1 to four feature maps, its taps. Its tensors have torchvision's names."""

    name: ClassVar[str]
    hub_model: ClassVar[str]
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, imagenet in (("mean", (0.485, 0.456, 0.406)), ("std", (0.229, 0.224, 0.225))):
            values = torch.tensor(imagenet, device="cpu").view(3, 1, 1)
            self.register_buffer(name, values, persistent=False)

    @compilable
    def forward(self, image: Tensor) -> list[Tensor]:
        x = ((image - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        with mixed_precision(image.device):
            return self.taps(x)

    def taps(self, x: Tensor) -> list[Tensor]:
        raise NotImplementedError


class Vgg16(LossNetwork):
    name, hub_model = "VGG-16", "timm/vgg16.tv_in1k"
    TAPS = 3, 8, 15, 20
    """The places of relu1_2, relu2_2, relu3_3 and relu4_2 in `features`."""

    def __init__(self) -> None:
        # This import takes a second, which painting should not pay.
        from torchvision.models import vgg

        super().__init__()
        self.features = vgg.make_layers(vgg.cfgs["D"])[: self.TAPS[-1] + 1]
        # With zeros around the picture, the style network would learn to paint a grey frame.
        self.features[0].padding_mode = "replicate"
        self.eval().requires_grad_(False)

    def taps(self, x: Tensor) -> list[Tensor]:
        taps = []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in self.TAPS:
                taps.append(x)
        return taps


class ResNet18(LossNetwork):
    """Its taps are the stem's ReLU and the outputs of its first three layers."""

    name, hub_model = "ResNet-18", "timm/resnet18.a1_in1k"

    def __init__(self) -> None:
        from torchvision.models import resnet18

        super().__init__()
        resnet = resnet18()
        self.conv1, self.bn1, self.maxpool = resnet.conv1, resnet.bn1, resnet.maxpool
        self.layer1, self.layer2, self.layer3 = resnet.layer1, resnet.layer2, resnet.layer3
        self.eval().requires_grad_(False)

    def taps(self, x: Tensor) -> list[Tensor]:
        stem = self.bn1(self.conv1(x)).relu()
        first = self.layer1(self.maxpool(stem))
        second = self.layer2(first)
        return [stem, first, second, self.layer3(second)]


LOSS_NETWORKS: dict[str, type[LossNetwork]] = {each.name: each for each in (Vgg16, ResNet18)}


def mixed_precision(device: torch.device) -> torch.autocast:
    """Autocasts to bfloat16 on GPUs that have it, without the cache, which breaks CUDA graphs."""
    fast = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.autocast(device.type, torch.bfloat16, enabled=fast, cache_enabled=False)
