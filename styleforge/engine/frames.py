"""Painting one frame after another, with norms that remember the frames before.

A norm ties every pixel to the whole picture. Without a memory, something that enters the frame
changes the moments at once, and with them the paint on everything else.
"""

import torch
from torch import Tensor, nn

from styleforge.engine.fused import fused_engine, fused_path
from styleforge.engine.statistics import Statistics, blank_memory, statistics_of
from styleforge.engine.stock import Stock, stock_network
from styleforge.engine.stylizer import Painter, Stylizer
from styleforge.ops import moments
from styleforge.runtime.devices import DeviceLike
from styleforge.styles.store import BlendLike
from styleforge.styles.style import Weights

MEMORY_SECONDS = 6.0
"""The moments are the mean over a shot until it is this old, and a moving mean from then on."""
FIRST_SECONDS = 1.0
"""What a shot's first frame counts for, so that the next few cannot throw the moments about."""


class FrameStylizer(Stylizer):
    """Call `advance` and then the stylizer, for each frame. It takes batches of one."""

    def __init__(
        self, style: BlendLike, *, network: str | None = None, backend: str = "auto",
        device: DeviceLike = None,
    ) -> None:  # fmt: skip
        self._span, self._share = FIRST_SECONDS, 1.0
        super().__init__(style, network=network, backend=backend, device=device)

    def advance(self, seconds: float, is_cut: bool) -> None:
        """`seconds` have passed since the last frame. At a cut, all before it is forgotten."""
        self._span = FIRST_SECONDS if is_cut else min(self._span + seconds, MEMORY_SECONDS)
        self._share = 1.0 if is_cut else min(seconds / self._span, 1.0)

    def _painter(self, weights: Weights) -> Painter:
        memory = blank_memory(weights.convolutions.network, self.device)
        share = torch.ones((), device=self.device)
        if self.backend == "torch":
            stock = _remembering(stock_network(weights, self.device), share, memory, self.device)
        else:
            engine = fused_engine(weights.convolutions, self.device, fused_path(self.device))
            style = engine.plan.pack_style(weights.norms)

        def paint(pixels: Tensor) -> Tensor:
            share.fill_(self._share)
            if self.backend == "torch":
                return stock(pixels)
            return engine(pixels, style, share, memory)

        return paint


def _remembering(stock: Stock, share: Tensor, memory: Tensor, device: torch.device) -> Stock:
    for norm, statistics in statistics_of(stock.network, device).items():
        stock.network.set_submodule(statistics.name, _Norm(norm, statistics, share, memory))
    return stock


class _Norm(nn.Module):
    def __init__(
        self, norm: nn.Module, statistics: Statistics, share: Tensor, memory: Tensor
    ) -> None:
        super().__init__()
        self.weight, self.bias = norm.get_parameter("weight"), norm.get_parameter("bias")
        self._statistics, self._share, self._memory = statistics, share, memory[:, statistics.place]

    def forward(self, x: Tensor) -> Tensor:
        found = moments.stock_gather(x, self._statistics.groups)
        if self._statistics.scopes is not None:
            found = moments.stock_blend(found, self._statistics.scopes)
        found = moments.stock_remember(found, self._share, self._memory)
        return moments.stock_normalise(x, found, self.weight, self.bias, self._statistics.eps)
