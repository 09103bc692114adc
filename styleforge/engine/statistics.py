"""Where each norm of a network gets its moments from, and where a video's are remembered."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from styleforge import networks
from styleforge.nn import SwitchNormAbs2d
from styleforge.ops.norm import MOMENTS


class Statistics(NamedTuple):
    """Of one norm."""

    name: str
    eps: float
    groups: int
    scopes: Tensor | None
    """If it is a SwitchableNorm, as `moments.blend` takes them."""
    channels: slice
    """Its place in a packed style."""
    place: slice
    """And in a memory."""


def statistics_of(network: nn.Module, device: torch.device) -> dict[nn.Module, Statistics]:
    found: dict[nn.Module, Statistics] = {}
    channels = place = slice(0, 0)
    for name, norm in networks.norms(network).items():
        groups = norm.num_groups if isinstance(norm, nn.GroupNorm) else len(norm.weight)
        channels = slice(channels.stop, channels.stop + len(norm.weight))
        place = slice(place.stop, place.stop + groups)
        scopes = None
        if isinstance(norm, SwitchNormAbs2d):
            rows = [norm.w_in, norm.w_ln, norm.w_bn, norm.running_mean, norm.running_var]
            scopes = torch.stack(rows).detach().to(device, torch.float32)
        found[norm] = Statistics(name, norm.eps, groups, scopes, channels, place)
    return found


def blank_memory(network: str, device: torch.device) -> Tensor:
    """Room for the moments of every norm, for one picture."""
    *_, last = statistics_of(networks.blank(network), torch.device("meta")).values()
    return torch.zeros(1, last.place.stop, MOMENTS, device=device)
