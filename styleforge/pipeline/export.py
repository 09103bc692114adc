"""Writes a style as an ONNX file, which paints without StyleForge or PyTorch."""

import importlib.util
import os
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from styleforge.engine.reference.stock import Stock
from styleforge.engine.stylizer import average, pad_to
from styleforge.errors import StyleForgeError
from styleforge.files import check_writable, refuse_originals, write_atomically
from styleforge.media.picture import CPU
from styleforge.networks.base import Network
from styleforge.pipeline.styles import BlendLike, find_blend
from styleforge.styles.style import Weights

OPSET = 18
"""It is the oldest that PyTorch's exporter writes directly, so that the most runtimes read it."""
_EXAMPLE_SHAPE = 2, 67, 93, 3
"""The exporter would take a size of 1 for a constant, and two equal sizes for the same."""


def export_onnx(
    style: BlendLike,
    path: str | os.PathLike[str],
    *,
    network: str | None = None,
    boldness: float | None = None,
) -> None:
    """Writes a style as one ONNX file, which computes in float32. It needs `styleforge[onnx]`.

    The input `pixels` and the output `painted` are uint8 (N, H, W, 3), of any size.

    Args:
        style: A style's name or file, any picture, a `Style`, or a blend as text or as a dict.
        path: The file to write. Missing folders are created, and a file is replaced atomically.
        network: "classic" or "steady". None means the first that the style has.
        boldness: From 0, gentle, to 1, nearly abstract. None means the style's own default.
    """
    if missing := [name for name in ("onnx", "onnxscript") if not importlib.util.find_spec(name)]:
        raise StyleForgeError(
            f"Exporting to ONNX needs {' and '.join(missing)}; "
            "run pip install 'styleforge[onnx]', or in a clone pip install '.[onnx]'."
        )
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    blend, file = find_blend(style).at(boldness), Path(path)
    parts = blend.parts(network)
    refuse_originals([file], blend.files)
    check_writable(file.parent)
    with warnings.catch_warnings():
        # The exporter of PyTorch 2.11 warns of its own use of this class.
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
        program = torch.onnx.export(
            _Painter(parts).eval(),
            (torch.zeros(_EXAMPLE_SHAPE, dtype=torch.uint8, device=CPU),),
            input_names=["pixels"],
            output_names=["painted"],
            dynamic_shapes=({0: "batch", 1: "height", 2: "width"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    model = program.model
    ClearMetadataAndDocStringPass()(model)  # The nodes' stack traces name this machine's folders.
    model.graph.outputs[0].shape = model.graph.inputs[0].shape  # The exporter cannot prove that.
    model.metadata_props.update(style=blend.name, network=parts[0][0].convolutions.network)
    write_atomically(file, program.model_proto.SerializeToString())


class _Painter(nn.Module):
    """Paints as a `Stylizer` does on the `torch` backend, but without branching on the size."""

    def __init__(self, parts: list[tuple[Weights, float]]) -> None:
        super().__init__()
        stocks = [Stock(_with_sums_by_rows(weights.build()), CPU) for weights, _ in parts]
        self.parts = nn.ModuleList(stocks)
        self._shares = [share for _, share in parts]
        self._min_side = max(each.network.spec.min_side for each in stocks)

    def forward(self, pixels: Tensor) -> Tensor:
        _, height, width, _ = pixels.shape
        paint = average(list(zip(self.parts, self._shares, strict=True)))
        return paint(pad_to(self._min_side, pixels))[:, :height, :width]


def _with_sums_by_rows(network: Network) -> Network:
    for name, norm in network.norms().items():
        if isinstance(norm, nn.GroupNorm):
            network.set_submodule(name, _GroupNormByRows(norm))
    return network


class _GroupNormByRows(nn.Module):
    """Averages each row first. ONNX Runtime would add up a whole group in float32, and drift."""

    def __init__(self, norm: nn.GroupNorm) -> None:
        super().__init__()
        self.groups, self.eps = norm.num_groups, norm.eps
        self.weight, self.bias = norm.weight, norm.bias

    def forward(self, x: Tensor) -> Tensor:
        def mean(grouped: Tensor) -> Tensor:
            return grouped.mean(4, keepdim=True).mean((2, 3), keepdim=True)

        grouped = x.unflatten(1, (self.groups, -1))
        centred = grouped - mean(grouped)
        weight, bias = (each.view(self.groups, -1, 1, 1) for each in (self.weight, self.bias))
        scale = weight * (mean(centred * centred) + self.eps).rsqrt()
        return (centred * scale + bias).flatten(1, 2)
