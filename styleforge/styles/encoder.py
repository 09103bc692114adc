"""The network that turns a picture into a style, and its file. docs/styles.md has the format."""

import itertools
from pathlib import Path

import torch
from torch import Tensor, nn

from styleforge import networks
from styleforge.styles.archive import check_tensors, read_archive, write_archive
from styleforge.styles.convolutions import Convolutions, find_convolutions

WIDTHS = 48, 96, 160, 192
POOLED = 2 * (6 + sum(WIDTHS))
"""The length of a picture's pooled vector: two moments of its colours and of each level."""
HIDDEN = 512, 256
GAIN = 0.25
"""The factor on the head's input, which sets how fast training moves the norms."""
MIN_SIDE = 64
"""The convolutions do not pad, and this is about their receptive field."""
_KIND = "encoder"


class Encoder(nn.Module):
    """Maps pictures in 0–1 (N, 3, H, W) to a network's norms at both ends of the dial (N, 2, P)."""

    def __init__(self, network: str) -> None:
        super().__init__()
        first = nn.Sequential(nn.Conv2d(3, WIDTHS[0], 5, 2), nn.SiLU())
        self.levels = nn.ModuleList([first, *itertools.starmap(_level, itertools.pairwise(WIDTHS))])
        self.hidden = nn.Sequential(
            nn.Linear(POOLED, HIDDEN[0]),
            nn.SiLU(),
            nn.Linear(*HIDDEN),
            nn.SiLU(),
            # This bounds the norms, however unlike its training a picture is.
            nn.LayerNorm(HIDDEN[1], elementwise_affine=False),
        )
        size = sum(networks.blank(network).style_sizes().values())
        self.head = nn.Linear(HIDDEN[1], 2 * size)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.ends(self.pool(pictures))

    def pool(self, pictures: Tensor) -> Tensor:
        """Returns (N, POOLED), which no longer depends on where things are in the picture."""
        x = (4 * pictures - 2).contiguous(memory_format=torch.channels_last)
        # The deviations of the channels and of their differences give the colours' covariance.
        maps = [x, x - x.roll(1, 1)]
        for level in self.levels:
            maps.append(x := level(x))
        return torch.cat([moment for each in maps for moment in _moments(each)], 1).asinh()

    def ends(self, pooled: Tensor) -> Tensor:
        return self.head(GAIN * self.hidden(pooled)).unflatten(1, (2, -1))


def _level(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Conv2d(inputs, inputs, 3), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, 2), nn.SiLU()
    return nn.Sequential(*layers)


def _moments(x: Tensor) -> tuple[Tensor, Tensor]:
    mean = x.mean((2, 3), keepdim=True, dtype=torch.float32)
    return mean.flatten(1), ((x - mean).square().mean((2, 3)) + 1e-4).sqrt()


def encoder_file(folder: Path, network: str) -> Path:
    """Returns the path of a network's encoder in a folder of trained models."""
    return folder / f"encoder-{network}.safetensors"


def encoder_networks(folder: Path) -> list[str]:
    """Names the networks whose encoder is in the folder."""
    return [name for name in networks.NAMES if encoder_file(folder, name).exists()]


def write_encoder(encoder: Encoder, convolutions: Convolutions, folder: Path) -> None:
    header = {"network": convolutions.network, "convolutions": convolutions.digest}
    halves = {name: tensor.half() for name, tensor in encoder.state_dict().items()}
    convolutions.save(folder)
    write_archive(encoder_file(folder, convolutions.network), _KIND, header, halves)


def read_encoder(folder: Path, network: str) -> tuple[Encoder, Convolutions]:
    """Returns the encoder, and the convolutions that its styles go with."""
    path = encoder_file(folder, network)
    header, tensors = read_archive(path, _KIND)
    with torch.device("meta"):
        encoder = Encoder(network)
    shapes = {name: tensor.shape for name, tensor in encoder.state_dict().items()}
    state = {name: t.float() for name, t in check_tensors(path, tensors, shapes).items()}
    encoder.load_state_dict(state, assign=True)
    convolutions = find_convolutions(path, network, header.get("convolutions"), {})
    return encoder.eval().requires_grad_(False), convolutions
