"""The ways to run one network, from what users run today to the fused engine.

All have the same weights, and go from uint8 to uint8.
"""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from styleforge.engine.fused import fused_path
from styleforge.engine.graphs import Graph
from styleforge.engine.plan import Plan
from styleforge.engine.steps import InstanceNormSteps, StockSteps
from styleforge.engine.stock import Stock
from styleforge.engine.stylizer import Painter, Stylizer, fused_painter, mixed
from styleforge.networks import on_operators
from styleforge.runtime.backends import obstacle
from styleforge.styles.store import BlendLike, find_blend
from styleforge.styles.style import Weights

LABELS = {
    "torch": "PyTorch fp32",
    "torch-fp16": "PyTorch fp16",
    "torch-fp16-channels-last": "PyTorch fp16, channels-last",
    "fuse-fp16": "PyTorch fp16 + fuse()",
    "compile": "torch.compile fp16 + CUDA graph",
    "compile-autotune": "torch.compile max-autotune fp16 + CUDA graph",
    "compile-reindexed": "torch.compile fp16 + CUDA graph, re-indexed convolutions",
    "fused-portable": "Fused kernels, portable path",
    "fused": "Fused kernels",
}
ON_KERNELS = ("fuse-fp16", "fused-portable", "fused")


def rungs(device: torch.device, with_compile: bool, with_autotune: bool) -> list[str]:
    """The contenders that can run on `device`, and are not the same as another."""
    if device.type != "cuda":
        return ["torch"]
    can_fuse = obstacle(device) is None
    wanted = {
        **dict.fromkeys(ON_KERNELS, can_fuse),
        **dict.fromkeys(("compile", "compile-reindexed"), with_compile),
        "compile-autotune": with_compile and with_autotune,
        "fused-portable": can_fuse and fused_path(device) != "portable",
    }
    return [name for name in LABELS if wanted.get(name, True)]


def contenders(
    names: Iterable[str], style: BlendLike, network: str | None, device: torch.device
) -> dict[str, Painter]:
    return {name: _contender(name, style, network, device) for name in names}


def _contender(name: str, style: BlendLike, network: str | None, device: torch.device) -> Painter:
    if name in ("torch", "fused"):
        return Stylizer(style, network=network, backend=name, device=device)
    parts = find_blend(style).parts(network)
    return mixed(parts, lambda weights: _variant(name, weights, device))


def _variant(name: str, weights: Weights, device: torch.device) -> Painter:
    paint: Painter
    if name == "fused-portable":
        return fused_painter(weights, device, "portable")
    if name == "compile-reindexed":
        steps = InstanceNormSteps() if weights.convolutions.network == "classic" else StockSteps()
        plan = Plan(weights.build(), steps, torch.float16, device)
        paint = partial(plan, style=plan.pack_style(weights.norms))
    elif name == "fuse-fp16":
        paint = Stock(on_operators(weights.build(), "fused"), device, torch.float16)
    else:
        layout = torch.contiguous_format if name == "torch-fp16" else torch.channels_last
        paint = Stock(weights.build(), device, torch.float16, layout)
    mode = "max-autotune-no-cudagraphs" if name == "compile-autotune" else None
    return _Compiled(paint, mode) if name.startswith("compile") else paint


class _Compiled:
    """Compiled for the size of its first picture, and replayed as the engine's graphs are."""

    def __init__(self, paint: Painter, mode: str | None) -> None:
        self._paint = torch.compile(paint, dynamic=False, fullgraph=True, mode=mode)
        self._graph: Graph | None = None

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        if self._graph is None:
            for _ in range(2):
                self._paint(pixels)
            self._graph = Graph(self._paint, (pixels,), torch.cuda.Stream())
        return self._graph(pixels)
