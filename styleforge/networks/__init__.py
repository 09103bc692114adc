"""The networks, in stock torch.nn: the baseline, the reference, and the source of every plan."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from styleforge.networks.classic import Classic

NETWORKS = {"classic": Classic}


def blank(network: str) -> Classic:
    """A network with shapes but no values, made without touching the random generator."""
    with torch.device("meta"):
        return NETWORKS[network]()


def build(network: str, state: Mapping[str, Tensor]) -> Classic:
    """A network for inference, holding the very tensors of `state`."""
    module = blank(network)
    module.load_state_dict(state, assign=True)
    return module.eval().requires_grad_(False)


def style_shapes(network: nn.Module) -> dict[str, torch.Size]:
    """The parameters that make up a style, in the order of the layers: those of the norms."""
    return {
        name: parameter.shape
        for prefix, module in network.named_modules()
        if isinstance(module, nn.InstanceNorm2d)
        for name, parameter in module.named_parameters(prefix)
    }
