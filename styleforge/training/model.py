"""A network with a table of styles, in the form that trains well."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from styleforge import networks
from styleforge.networks.base import CENTRE, Network
from styleforge.styles.convolutions import Convolutions
from styleforge.styles.style import Dial, Weights
from styleforge.training.data import random_grain
from styleforge.training.features import mixed_precision

OUTPUT_SCALE, OUTPUT_SHIFT = 0.25, 0.5
"""These take the last convolution's unit range to 0–1. `export` folds them into its weights."""


class ManyStyles(nn.Module):
    """A style's norms are its row of `styles`, plus (2 · boldness − 1) times that of `reach`."""

    def __init__(self, styles: int, network: str = networks.DEFAULT, dial: bool = True) -> None:
        super().__init__()
        self._name = network
        # The operators also take a weight for each sample.
        self.network = networks.network_class(network)().use_operators("auto")
        self._sizes = {name: shape[0] for name, shape in self.network.style_shapes().items()}
        neutral = torch.cat([self.network.get_parameter(name).detach() for name in self._sizes])
        self.styles = nn.Parameter(neutral.repeat(styles, 1))
        self.reach = nn.Parameter(torch.zeros_like(self.styles)) if dial else None
        for name in self._sizes:
            # The rows of `styles` replace these.
            self.network.get_parameter(name).requires_grad_(False)
        drop_inner_biases(self.network)

    def forward(self, photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
        """Maps photos in 0–255 to paintings in 0–1, each sample in its own style."""
        rows = self.styles[styles]
        if self.reach is not None:
            rows = rows + (2 * boldness[:, None] - 1) * self.reach[styles]
        norms = split_norms(rows, self._sizes)
        return forward_with(self.network, norms, photos) * OUTPUT_SCALE + OUTPUT_SHIFT

    @torch.no_grad()
    def start_from(self, styles: Sequence[Dial]) -> None:
        """Takes the first style's convolutions, and each style's norms. This undoes `export`."""
        state = {name: t.float() for name, t in styles[0].convolutions.tensors.items()}
        weight, bias = self._last_names()
        state[weight] = state[weight] / (255 * OUTPUT_SCALE)
        state[bias] = (state[bias] / 255 - OUTPUT_SHIFT) / OUTPUT_SCALE
        self.network.load_state_dict(state, strict=False)  # The norms and inner biases differ.
        for index, (_, *ends) in enumerate(styles):
            gentle, bold = (torch.cat([end[name] for name in self._sizes]).float() for end in ends)
            self.styles[index] = (bold + gentle) / 2
            if self.reach is not None:
                self.reach[index] = (bold - gentle) / 2

    @torch.no_grad()
    def export(self) -> Sequence[Weights | Dial]:
        """Returns each style's weights for the plain network, which has biases and gives 0–255."""
        blank = networks.blank(self._name).state_dict()
        zeros = {name: torch.zeros(t.shape) for name, t in blank.items()}
        state = zeros | self.network.state_dict()
        weight, bias = self._last_names()
        state[weight] = 255 * OUTPUT_SCALE * state[weight]
        state[bias] = 255 * (OUTPUT_SCALE * state[bias] + OUTPUT_SHIFT)
        shared = Convolutions.of(
            self._name, {k: t for k, t in state.items() if k not in self._sizes}
        )
        if self.reach is None:
            return [Weights(shared, split_norms(row, self._sizes)) for row in self.styles.cpu()]
        ends = torch.stack([self.styles - self.reach, self.styles + self.reach], 1).cpu()
        return [Dial(shared, *(split_norms(end, self._sizes) for end in pair)) for pair in ends]

    def _last_names(self) -> list[str]:
        """Returns the names of the last convolution's weight and bias."""
        names = {parameter: name for name, parameter in self.network.named_parameters()}
        return [names[parameter] for parameter in self.network.last.parameters()]


def forward_with(network: Network, norms: dict[str, Tensor], photos: Tensor) -> Tensor:
    """Runs the network on photos in 0–255 with `norms` in place of its own. Returns float32."""
    if network.spec.has_grain:
        grain = network.get_buffer("grain")
        grain.copy_(random_grain(grain))  # With fixed grain, the network would memorise the tile.
        photos = photos - CENTRE  # This keeps pixels plus grain exact in bfloat16.
    with mixed_precision(photos.device):
        return torch.func.functional_call(network, norms, (photos,)).float()


def drop_inner_biases(network: Network) -> None:
    """Drops the biases that a norm would cancel, since they would only cost time."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module is not network.last.conv2d:
            module.bias = None


def split_norms(styles: Tensor, sizes: dict[str, int]) -> dict[str, Tensor]:
    """Splits the last axis of `styles`, which holds all of a style's parameters, by name."""
    return dict(zip(sizes, styles.split(list(sizes.values()), -1), strict=True))
