"""The rows of the layer swap's benchmark: stock models, built from their configurations."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from styleforge import networks

Built = tuple[nn.Module, list[Tensor]]
"""A model and its inputs, on the default device."""
Shape = tuple[int, int, int, int]

SMALL = 2, 320, 16, 16


class Case(NamedTuple):
    name: str
    build: Callable[[], Built]
    kind: Literal["layer", "model", "graph"]
    """A layer is timed in a loop of calls, a model call by call, and a graph by its replays."""
    needs: str | None = None
    """The optional package that `build` imports."""
    with_backward: bool = False


def _layer(name: str, make: Callable[[int], nn.Module], with_backward: bool = False) -> Case:
    def build() -> Built:
        return make(SMALL[1]), [torch.randn(SMALL)]

    suffix = ", forward and backward" * with_backward
    return Case(f"{name} {SMALL}{suffix}", build, "layer", with_backward=with_backward)


def _group_norm_silu(channels: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(32, channels), nn.SiLU())


def _instance_norm_relu(channels: int) -> nn.Module:
    return nn.Sequential(nn.InstanceNorm2d(channels, affine=True), nn.ReLU())


def classic(side: int) -> Case:
    def build() -> Built:
        return networks.network_class("classic")(), [255 * torch.rand(1, 3, side, side)]

    return Case(f"classic at {side}²", build, "model")


def unet(side: int, width: int = 320) -> Case:
    """Stable Diffusion 1.5 differs from diffusers' defaults only in the width of its text."""

    def build() -> Built:
        from diffusers import UNet2DConditionModel

        widths = width, 2 * width, 4 * width, 4 * width
        model = UNet2DConditionModel(block_out_channels=widths, cross_attention_dim=768)
        return model, [torch.randn(2, 4, side, side), torch.tensor(500.0), torch.randn(2, 77, 768)]

    return Case(f"Stable Diffusion 1.5 UNet, batch 2 at {side}²", build, "model", "diffusers")


def vae_decoder(side: int, width: int = 128) -> Case:
    def build() -> Built:
        from diffusers.models.autoencoders.vae import Decoder

        widths = width, 2 * width, 4 * width, 4 * width
        model = Decoder(4, 3, ("UpDecoderBlock2D",) * 4, widths, layers_per_block=2)
        return model, [torch.randn(1, 4, side // 8, side // 8)]

    return Case(f"Stable Diffusion 1.5 VAE decoder, to {side}²", build, "model", "diffusers")


def resnet(batch: int, side: int = 224) -> Case:
    def build() -> Built:
        import timm

        # A last convolution of zeros would hide each residual branch from the output.
        model = timm.create_model("resnetv2_50d_gn", pretrained=False, zero_init_last=False)
        return model, [torch.randn(batch, 3, side, side)]

    return Case(f"timm resnetv2_50d_gn, batch {batch} at {side}²", build, "model", "timm")


def group_norm(shape: Shape) -> Case:
    """Has no activation, since Liger's GroupNorm has none."""
    return Case(str(shape), lambda: (nn.GroupNorm(32, shape[1]), [torch.randn(shape)]), "graph")


_group_layer = partial(_layer, "GroupNorm(32) + SiLU", _group_norm_silu)
_LAYERS = {
    "group-norm": _group_layer(),
    "instance-norm": _layer("InstanceNorm + ReLU", _instance_norm_relu),
    "backward": _group_layer(with_backward=True),
}
CASES = {
    **_LAYERS,
    "classic-256": classic(256),
    "classic-512": classic(512),
    "unet": unet(64),
    "vae": vae_decoder(1024),
    "resnet": resnet(32),
    "graph-1024": group_norm((1, 128, 1024, 1024)),
    "graph-128": group_norm((16, 256, 128, 128)),
    "graph-64": group_norm((2, 320, 64, 64)),
}
CPU_CASES = {**_LAYERS, "classic-256": classic(256), "vae": vae_decoder(128), "resnet": resnet(2)}


def swap_cases_for(device: torch.device) -> dict[str, Case]:
    return CASES if device.type == "cuda" else CPU_CASES
