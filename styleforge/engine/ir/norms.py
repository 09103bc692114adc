"""Describes each norm of a network: its groups, and its place in a style and in a video's state."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from styleforge.networks.base import Network
from styleforge.nn import SwitchNormAbs2d
from styleforge.ops._norm.moments import MOMENTS


class NormInfo(NamedTuple):
    name: str
    eps: float
    groups: int
    scopes: Tensor | None
    """For a SwitchableNorm, float32 (5, C): w_in, w_ln, w_bn, the running mean and variance."""
    style_slice: slice
    """The norm's channels within a packed style."""
    running_slice: slice
    """The norm's groups within a network's running moments."""


class RunningMoments(NamedTuple):
    """The moving average of a shot's moments, by which a video's frames are normalised."""

    frame_weight: Tensor
    """The weight of the current frame in the average, as a float32 scalar on the device."""
    moments: Tensor
    """float32 (1, groups, 3), which painting a frame updates in place."""

    @classmethod
    def zeros(cls, network: type[Network], device: torch.device) -> "RunningMoments":
        *_, last = describe_norms(network.blank(), torch.device("meta")).values()
        moments = torch.zeros(1, last.running_slice.stop, MOMENTS, device=device)
        return cls(torch.ones((), device=device), moments)

    def of(self, norm: NormInfo) -> "RunningMoments":
        """Returns a view of one norm's part."""
        return RunningMoments(self.frame_weight, self.moments[:, norm.running_slice])


def describe_norms(network: Network, device: torch.device) -> dict[nn.Module, NormInfo]:
    found: dict[nn.Module, NormInfo] = {}
    in_style = in_running = slice(0, 0)
    for name, norm in network.norms().items():
        groups = norm.num_groups if isinstance(norm, nn.GroupNorm) else len(norm.weight)
        in_style = slice(in_style.stop, in_style.stop + len(norm.weight))
        in_running = slice(in_running.stop, in_running.stop + groups)
        scopes = None
        if isinstance(norm, SwitchNormAbs2d):
            rows = [norm.w_in, norm.w_ln, norm.w_bn, norm.running_mean, norm.running_var]
            scopes = torch.stack(rows).detach().to(device, torch.float32)
        found[norm] = NormInfo(name, norm.eps, groups, scopes, in_style, in_running)
    return found
