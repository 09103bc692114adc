"""The descriptor of a path: one set of kernels on which the plan can run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from styleforge.engine.ir.conv import ConvBackend
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.ir.steps import Steps
from styleforge.engine.plan import Plan
from styleforge.networks.base import Network
from styleforge.runtime.devices import Limits
from styleforge.runtime.dry_run import META, Launch, record_launches


class Engine(Protocol):
    """Runs a plan on one device, and manages the memory and the graphs that it needs there."""

    plan: Plan

    def __call__(
        self, pixels: Tensor, style: Tensor, running: RunningMoments | None = None
    ) -> Tensor: ...


@dataclass(frozen=True, kw_only=True)
class EnginePath:
    name: str
    summary: str
    """What `styleforge kernels` says of it."""
    device_type: str
    supports: Callable[[int], bool] = lambda arch: True
    """Says whether it runs on a GPU of this compute capability."""
    dtype: torch.dtype
    steps: Steps
    conv_backend: ConvBackend | None = None
    engine: Callable[["EnginePath", Network, torch.device], Engine]

    def plan(self, network: Network, device: torch.device) -> Plan:
        return Plan(network, self.steps, self.dtype, device, self.conv_backend)

    def launches(
        self, network: type[Network], limits: Limits, *, video: bool = False
    ) -> list[Launch]:
        """Lists the CUDA launches that paint a photo or a frame, by a dry run of the plan.

        The same kernels serve every picture, since sizes are arguments and not template parameters.
        """
        blank, running = network.blank(), RunningMoments.zeros(network, META)
        pixels = torch.empty(1, 32, 32, 3, dtype=torch.uint8, device=META)
        with record_launches(limits) as launches:
            plan = self.plan(blank, META)
            plan(pixels, plan.pack_style(blank.state_dict()), running if video else None)
        return launches
