"""The ways to run one network, from what users run today to the fused engine.

All have the same weights, and go from uint8 to uint8.
"""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from styleforge.bench import runtimes
from styleforge.engine.fused import fused_path
from styleforge.engine.graphs import Graph
from styleforge.engine.plan import Plan
from styleforge.engine.steps import InstanceNormSteps, StockSteps
from styleforge.engine.stock import Stock, stock_layout
from styleforge.engine.stylizer import Painter, Stylizer, fused_painter, mixed
from styleforge.networks import on_operators
from styleforge.runtime.backends import obstacle
from styleforge.styles.store import BlendLike, find_blend
from styleforge.styles.style import Weights

GPU_LADDER = {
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
CPU_LADDER = {
    "torch": GPU_LADDER["torch"],
    "fuse-fp32": "PyTorch fp32 + fuse()",
    "compile-fp32": "torch.compile fp32",
    "compile-fp32-reindexed": "torch.compile fp32, re-indexed convolutions",
    "onnxruntime": "ONNX Runtime fp32",
    "openvino": "OpenVINO fp32",
    "fused": GPU_LADDER["fused"],
}
LABELS = GPU_LADDER | CPU_LADDER
ON_KERNELS = ("fuse-fp16", "fuse-fp32", "fused-portable", "fused")


def rungs(device: torch.device, with_compile: bool, with_autotune: bool) -> list[str]:
    """The contenders that can run on `device`, and are not the same as another.

    Those that must be compiled for each size come only `with_compile`.
    """
    can_fuse = obstacle(device) is None
    can_compile = can_fuse or device.type != "cpu"  # there torch.compile needs the same compiler
    wanted = {
        **dict.fromkeys(ON_KERNELS, can_fuse),
        **{name: with_compile and can_compile for name in LABELS if name.startswith("compile")},
        **{name: with_compile and runtimes.is_installed(name) for name in runtimes.NEEDS},
        "compile-autotune": with_compile and with_autotune,
        "fused-portable": can_fuse and fused_path(device) == "hopper",
    }
    ladder = {"cuda": [*GPU_LADDER], "cpu": [*CPU_LADDER]}.get(device.type, ["torch"])
    return [name for name in ladder if wanted.get(name, True)]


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
    dtype = torch.float32 if name in CPU_LADDER else torch.float16
    if name == "fused-portable":
        return fused_painter(weights, device, "portable")
    if name in runtimes.NEEDS:
        return runtimes.Exported(name, Stock(weights.build(), device))
    if name.endswith("reindexed"):
        steps = InstanceNormSteps() if weights.convolutions.network == "classic" else StockSteps()
        plan = Plan(weights.build(), steps, dtype, device)
        paint = partial(plan, style=plan.pack_style(weights.norms))
    elif name.startswith("fuse-"):
        layout = stock_layout(weights, device)
        paint = Stock(on_operators(weights.build(), "fused"), device, dtype, layout)
    else:
        layout = torch.contiguous_format if name == "torch-fp16" else torch.channels_last
        paint = Stock(weights.build(), device, dtype, layout)
    return _Compiled(paint, name) if name.startswith("compile") else paint


class _Compiled:
    """Compiled for the size of its first picture; on a GPU, replayed as the engine's graphs are."""

    def __init__(self, paint: Painter, name: str) -> None:
        mode = "max-autotune-no-cudagraphs" if name == "compile-autotune" else None
        self._paint = torch.compile(paint, dynamic=False, fullgraph=True, mode=mode)
        self._graph: Graph | None = None

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        if pixels.is_cpu:
            from torch._inductor import config

            with config.patch(freezing=True):  # lets it pack the weights for oneDNN, once
                return self._paint(pixels)
        if self._graph is None:
            for _ in range(2):
                self._paint(pixels)
            self._graph = Graph(self._paint, (pixels,), torch.cuda.Stream())
        return self._graph(pixels)
