"""Third-party runtimes as contenders on a CPU. `pip install styleforge[bench]` installs them.

Each gets the stock network, exported for one size in float32, and as many threads as PyTorch has.
"""

import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from styleforge.engine.reference.stock import Stock

Session = Callable[[Any], Any]
"""A function that paints a uint8 array."""

NEEDS = {"onnxruntime": ("onnxscript", "onnxruntime"), "openvino": ("onnxscript", "openvino")}


def is_installed(runtime: str) -> bool:
    return all(map(importlib.util.find_spec, NEEDS[runtime]))


class Exported:
    """Exports the network for the size of its first picture, and runs it in another runtime."""

    def __init__(self, runtime: str, stock: Stock) -> None:
        self._open = {"onnxruntime": _onnxruntime, "openvino": _openvino}[runtime]
        self._stock = stock
        self._session: Session | None = None

    def __call__(self, pixels: Tensor) -> Tensor:
        if self._session is None:
            self._session = self._open(_export(self._stock, pixels))
        return torch.tensor(self._session(pixels.contiguous().numpy()))


def _export(stock: Stock, pixels: Tensor) -> bytes:
    program = torch.onnx.export(stock.eval(), (pixels,), input_names=["pixels"], verbose=False)
    assert program
    return program.model_proto.SerializeToString()


def _onnxruntime(model: bytes) -> Session:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def _openvino(model: bytes) -> Session:
    # OpenVINO's converter, which we do not need, would report the import to an analytics service.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    core = openvino.Core()
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "PERFORMANCE_HINT": "LATENCY",
    }
    compiled = core.compile_model(core.read_model(model), "CPU", settings)
    return lambda pixels: compiled(pixels)[0]
