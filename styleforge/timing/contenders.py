"""The contenders: the ways to run one network, from what users run today to the fused engine.

All have the same weights, and go from uint8 to uint8.
"""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn

from styleforge.engine.path import EnginePath
from styleforge.engine.plan import Plan
from styleforge.engine.reference.steps import InstanceNormSteps, ReferenceSteps
from styleforge.engine.reference.stock import Stock, stock_layout
from styleforge.engine.registry import PATHS, choose, choose_path
from styleforge.engine.stylizer import Painter, Stylizer, blend_painter, fused_painter
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.graphs import Graph
from styleforge.styles.store import BlendLike, find_blend
from styleforge.styles.style import Weights
from styleforge.timing import runtimes

_BY_PATH = {f"fused-{path.name}": path for path in reversed(PATHS) if path.device_type == "cuda"}
"""A GPU also times each path that it could run but would not choose."""

GPU_CONTENDERS = {
    "torch": "PyTorch fp32",
    "torch-fp16": "PyTorch fp16",
    "torch-fp16-channels-last": "PyTorch fp16, channels-last",
    "fuse-fp16": "PyTorch fp16 + fuse()",
    "compile": "torch.compile fp16 + CUDA graph",
    "compile-autotune": "torch.compile max-autotune fp16 + CUDA graph",
    "compile-reindexed": "torch.compile fp16 + CUDA graph, re-indexed convolutions",
    **{name: f"Fused kernels, {path.name} path" for name, path in _BY_PATH.items()},
    "fused": "Fused kernels",
}
CPU_CONTENDERS = {
    "torch": GPU_CONTENDERS["torch"],
    "fuse-fp32": "PyTorch fp32 + fuse()",
    "compile-fp32": "torch.compile fp32",
    "compile-fp32-reindexed": "torch.compile fp32, re-indexed convolutions",
    "onnxruntime": "ONNX Runtime fp32",
    "openvino": "OpenVINO fp32",
    "fused": GPU_CONTENDERS["fused"],
}
LABELS = GPU_CONTENDERS | CPU_CONTENDERS
ON_KERNELS = ("fuse-fp16", "fuse-fp32", *_BY_PATH, "fused")


def available_contenders(
    device: torch.device, with_compile: bool, with_autotune: bool
) -> list[str]:
    """Names the contenders that can run on `device`, and are not the same as another.

    Those that must be compiled for each size come only `with_compile`.
    """
    can_fuse = unavailable_reason(device) is None
    can_compile = can_fuse or device.type != "cpu"  # On a CPU, Inductor needs a C++ compiler.
    passed_over = choose(device).passed_over if can_fuse else []
    wanted = {
        **dict.fromkeys(ON_KERNELS, can_fuse),
        **{name: with_compile and can_compile for name in LABELS if name.startswith("compile")},
        **{name: with_compile and runtimes.is_installed(name) for name in runtimes.NEEDS},
        "compile-autotune": with_compile and with_autotune,
        **{name: path in passed_over for name, path in _BY_PATH.items()},
    }
    candidates = {"cuda": [*GPU_CONTENDERS], "cpu": [*CPU_CONTENDERS]}.get(device.type, ["torch"])
    return [name for name in candidates if wanted.get(name, True)]


def path_of(name: str, device: torch.device) -> EnginePath | None:
    """Returns the engine's path that a contender runs on; None if it is not the engine."""
    return choose_path(device) if name == "fused" else _BY_PATH.get(name)


def build_contenders(
    names: Iterable[str], style: BlendLike, network: str | None, device: torch.device
) -> dict[str, Painter]:
    return {name: _contender(name, style, network, device) for name in names}


def _contender(name: str, style: BlendLike, network: str | None, device: torch.device) -> Painter:
    if name in ("torch", "fused"):
        return Stylizer(style, network=network, backend=name, device=device)
    parts = find_blend(style).parts(network)
    return blend_painter(parts, lambda weights: _variant(name, weights, device))


def _variant(name: str, weights: Weights, device: torch.device) -> Painter:
    paint: Painter
    dtype = torch.float32 if name in CPU_CONTENDERS else torch.float16
    if path := path_of(name, device):
        return fused_painter(weights, device, path)
    network = weights.build()
    if name in runtimes.NEEDS:
        return runtimes.Exported(name, Stock(network, device))
    if name.endswith("reindexed"):
        only_instance = all(isinstance(n, nn.InstanceNorm2d) for n in network.norms().values())
        plan = Plan(
            network, InstanceNormSteps() if only_instance else ReferenceSteps(), dtype, device
        )
        paint = partial(plan, style=plan.pack_style(weights.norms))
    elif name.startswith("fuse-"):
        layout = stock_layout(network.spec, device)
        paint = Stock(network.use_operators("fused"), device, dtype, layout)
    else:
        layout = torch.contiguous_format if name == "torch-fp16" else torch.channels_last
        paint = Stock(network, device, dtype, layout)
    return _Compiled(paint, name) if name.startswith("compile") else paint


class _Compiled:
    """Compiles for its first picture's size. On a GPU it replays a graph, as the engine does."""

    def __init__(self, paint: Painter, name: str) -> None:
        mode = "max-autotune-no-cudagraphs" if name == "compile-autotune" else None
        self._paint = torch.compile(paint, dynamic=False, fullgraph=True, mode=mode)
        self._graph: Graph | None = None

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        if pixels.is_cpu:
            from torch._inductor import config

            with config.patch(freezing=True):  # Inductor then packs oneDNN's weights only once.
                return self._paint(pixels)
        if self._graph is None:
            for _ in range(2):
                self._paint(pixels)
            self._graph = Graph(self._paint, (pixels,), torch.cuda.Stream())
        return self._graph(pixels)
