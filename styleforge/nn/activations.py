"""Recognises the modules and functions that a norm's kernel can apply in their place.

The fused model runs this on every call, so it is written for speed, and for Dynamo to trace.
"""

from math import inf
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.modules import module as hooks

from styleforge.ops._common.activations import NEGATIVE_SLOPE

Merged = tuple[str, float]
"""The operators' arguments `activation` and `negative_slope`."""

_RELU, _SILU = ("relu", NEGATIVE_SLOPE), ("silu", NEGATIVE_SLOPE)
_GELUS = {"none": ("gelu", NEGATIVE_SLOPE), "tanh": ("gelu_tanh", NEGATIVE_SLOPE)}
_TIMM = {"GELU": _GELUS["none"], "GELUTanh": _GELUS["tanh"], "Swish": _SILU}


def of_module(module: Any) -> Merged | None:
    """Returns the activation that a module's `forward` applies, or None if it is not one."""
    kind = type(module)
    if kind is nn.ReLU:
        return _RELU
    if kind is nn.SiLU:
        return _SILU
    if kind is nn.LeakyReLU:
        return _leaky_relu(module.negative_slope)
    if kind is nn.GELU:
        return _GELUS.get(module.approximate)
    return _TIMM.get(kind.__name__) if kind.__module__ == "timm.layers.activations" else None


def of_function(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Merged | None:
    """Returns the activation that function(x, *args, **keywords) applies, or else None."""
    if function is F.relu or function is torch.relu or function is torch.relu_:
        return _RELU
    if function is F.silu:
        return _SILU
    if function is F.leaky_relu or function is F.leaky_relu_:
        return _leaky_relu(args[0] if args else keywords.get("negative_slope", NEGATIVE_SLOPE))
    return _GELUS.get(keywords.get("approximate", "none")) if function is F.gelu else None


def is_watched(first: nn.Module, second: nn.Module) -> bool:
    """Returns whether calling either module does more than its class's `forward`."""
    a, b = first.__dict__, second.__dict__
    return bool(
        a["_forward_hooks"]
        or a["_forward_pre_hooks"]
        or a["_backward_hooks"]
        or a["_backward_pre_hooks"]
        or b["_forward_hooks"]
        or b["_forward_pre_hooks"]
        or b["_backward_hooks"]
        or b["_backward_pre_hooks"]
        or hooks._global_forward_hooks
        or hooks._global_forward_pre_hooks
        or hooks._global_backward_hooks
        or hooks._global_backward_pre_hooks
        or "forward" in a
        or "forward" in b
    )


def _leaky_relu(slope: object) -> Merged | None:
    is_finite = isinstance(slope, (float, int)) and -inf < slope < inf
    return ("leaky_relu", float(slope)) if is_finite else None  # type: ignore[arg-type]
