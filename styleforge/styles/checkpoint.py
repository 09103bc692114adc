"""Checkpoints of pytorch/examples' fast_neural_style, whose network is our classic one."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.styles.archive import check_tensors, is_safetensors
from styleforge.styles.convolutions import Convolutions
from styleforge.styles.style import Style, Weights, as_name

NETWORK = "classic"
_WRAPPERS = ("state_dict", "model_state_dict", "model")
_UNUSED = (".running_mean", ".running_var", ".num_batches_tracked")
"""InstanceNorm saved these before PyTorch 0.4. The example's own script drops them too."""


def read_checkpoint(path: Path) -> Style:
    """Returns a style that is named after the file, on the checkpoint's own convolutions."""
    blank = networks.blank(NETWORK)
    shapes = {name: parameter.shape for name, parameter in blank.named_parameters()}
    state = _state(_load(path))
    if difference := _difference(state, shapes):
        raise StyleForgeError(
            f"{path.name} is not the network of pytorch/examples' fast_neural_style: {difference}."
        )
    tensors = check_tensors(path, {k: t for k, t in state.items() if isinstance(t, Tensor)}, shapes)
    norms = {name: tensors.pop(name) for name in blank.style_shapes()}
    no_grain = {"grain": torch.zeros(blank.get_buffer("grain").shape)}
    convolutions = Convolutions.of(NETWORK, tensors | no_grain)
    name = as_name(path.stem)
    return Style(name, name, "", {NETWORK: Weights(convolutions, norms)})


def _load(path: Path) -> object:
    try:
        if is_safetensors(path):
            return safetensors.torch.load(path.read_bytes())
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # torch warns of old pickle protocols.
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # On arbitrary input, an unpickler may raise anything.
        raise StyleForgeError(
            f"{path.name} is not a StyleForge style file, nor a checkpoint of plain weights."
        ) from error


def _state(loaded: object) -> dict[str, object]:
    if not isinstance(loaded, Mapping):
        return {}
    inner = next((loaded[key] for key in _WRAPPERS if isinstance(loaded.get(key), Mapping)), loaded)
    return {
        str(key).removeprefix("_orig_mod.").removeprefix("module."): value
        for key, value in inner.items()
        if not str(key).endswith(_UNUSED)
    }


def _difference(state: Mapping[str, object], shapes: Mapping[str, torch.Size]) -> str | None:
    for name, tensor in state.items():
        if name not in shapes:
            return f"it has {as_name(name)}, which that has not"
        if not isinstance(tensor, Tensor) or not _is_plain(tensor):
            return f"its {name} is not a plain tensor"
        if tensor.shape != shapes[name]:
            return f"its {name} is {list(tensor.shape)}, not {list(shapes[name])}"
    return next((f"it lacks {name}" for name in shapes if name not in state), None)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and tensor.is_cpu and not tensor.is_nested
