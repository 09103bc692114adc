"""The networks, in stock torch.nn: the baseline, the reference, and the source of every plan."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from styleforge.errors import StyleForgeError
from styleforge.networks.classic import Classic
from styleforge.networks.layers import Aggregate, Filter
from styleforge.networks.steady import Steady
from styleforge.nn import SwitchNormAbs2d, fuse

Network = Classic | Steady
Norm = nn.InstanceNorm2d | nn.GroupNorm | SwitchNormAbs2d

NETWORKS: dict[str, type[Network]] = {"classic": Classic, "steady": Steady}


def check_network(network: str) -> None:
    if network not in NETWORKS:
        raise StyleForgeError(f"The network must be {' or '.join(NETWORKS)}, not {network!r}.")


def blank(network: str) -> Network:
    """A network with shapes but no values, made without touching the random generator."""
    with torch.device("meta"):
        return NETWORKS[network]()


def build(network: str, state: Mapping[str, Tensor]) -> Network:
    """A network for inference, holding the very tensors of `state`."""
    module = blank(network)
    module.load_state_dict(state, assign=True)
    return module.eval().requires_grad_(False)


def on_operators(network: Network, backend: str) -> Network:
    """`network`, changed so that each layer that has a fused operator runs it."""
    for module in fuse(network, backend=backend, inplace=True).modules():
        if isinstance(module, Filter | Aggregate | SwitchNormAbs2d):
            module.backend = backend
    return network


def norms(network: nn.Module) -> dict[str, Norm]:
    """By name, in the order of the layers."""
    return {name: module for name, module in network.named_modules() if isinstance(module, Norm)}


def style_shapes(network: nn.Module) -> dict[str, torch.Size]:
    """The parameters that make up a style, in the order of the layers: each norm's two."""
    return {
        f"{name}.{kind}": norm.get_parameter(kind).shape
        for name, norm in norms(network).items()
        for kind in ("weight", "bias")
    }
