"""Versioned safetensors files: tensors, and a JSON header that says what they are."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.files import cause, write_atomically

VERSIONS = {"style": 2, "convolutions": 1, "checkpoint": 2, "encoder": 1}
"""The newest version of each kind. A file is of that version, unless its header names another."""
_KEY = "styleforge"
_MALFORMED = (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError)
"""RuntimeError covers JSON that is nested too deep, and types that torch cannot copy."""


def encode_archive(kind: str, header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bytes:
    metadata = {_KEY: json.dumps({"kind": kind, "version": VERSIONS[kind], **header})}
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, metadata)


def write_archive(
    path: Path, kind: str, header: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> None:
    write_atomically(path, encode_archive(kind, header, tensors))


def is_safetensors(path: Path) -> bool:
    """Returns whether the file starts as safetensors does, with an 8-byte length and JSON."""
    try:
        with path.open("rb") as file:
            return file.read(9)[4:] == b"\0\0\0\0{"
    except OSError as error:
        raise StyleForgeError(f"Cannot read {path.name}: {cause(error)}.") from error


def is_archive(path: Path) -> bool:
    """Returns whether the file is one of ours, or a safetensors file too damaged to tell."""
    if not is_safetensors(path):
        return False
    try:
        with safetensors.safe_open(path, "pt") as file:
            return _KEY in (file.metadata() or {})
    except (OSError, safetensors.SafetensorError):
        return True


def read_archive(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with _opened(path, kind) as (header, file):
        # The tensors are copied, so that nothing stays mapped to a file that may be replaced.
        return header, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as (header, _):
        return header


@contextlib.contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yields the checked header and the open file. It also translates the block's errors."""
    try:
        # This raises the system's own error, which safetensors would garble.
        path.open("rb").close()
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["kind"] != kind:
                raise ValueError(header["kind"])
            if header["version"] > VERSIONS[kind]:
                raise StyleForgeError(f"{path.name} needs a newer release of StyleForge.")
            yield header, file
    except OSError as error:
        raise StyleForgeError(f"Cannot read {path.name}: {cause(error)}.") from error
    except _MALFORMED as error:
        raise StyleForgeError(f"{path.name} is not a StyleForge {kind} file.") from error


def check_tensors(
    path: Path, tensors: Mapping[str, Tensor], shapes: Mapping[str, torch.Size]
) -> dict[str, Tensor]:
    """Returns the tensors in float16. Raises unless they have `shapes` and stay finite."""
    fits = {name: tensor.shape for name, tensor in tensors.items()} == shapes
    if not fits or not all(map(_is_finite_in_half, tensors.values())):
        raise StyleForgeError(f"{path.name} is damaged: its tensors do not fit the network.")
    return {name: tensor.detach().to(torch.float16, copy=True) for name, tensor in tensors.items()}


def _is_finite_in_half(tensor: Tensor) -> bool:
    try:
        return tensor.is_floating_point() and bool(tensor.half().isfinite().all())
    except NotImplementedError:  # Four-bit floats cannot be converted.
        return False
