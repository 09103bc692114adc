"""The part of a network that its styles share, named by a hash of its contents."""

import functools
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from styleforge import networks, paths
from styleforge.errors import StyleForgeError
from styleforge.networks.base import Network
from styleforge.styles.archive import check_tensors, read_archive, write_archive

_KIND = "convolutions"


@dataclass(frozen=True)
class Convolutions:
    network: str
    digest: str
    tensors: Mapping[str, Tensor] = field(compare=False, repr=False)
    """The network's whole state in float16, except for a style's scales and shifts."""

    @classmethod
    def of(cls, network: str, tensors: Mapping[str, Tensor]) -> "Convolutions":
        halves = {
            name: tensors[name].detach().cpu().half().contiguous() for name in sorted(tensors)
        }
        digest = hashlib.sha256()
        for name, tensor in halves.items():
            digest.update(f"{name}{list(tensor.shape)}".encode() + tensor.numpy().tobytes())
        return cls(network, digest.hexdigest(), halves)

    @property
    def is_bundled(self) -> bool:
        return (paths.MODELS / file_name(self.network, self.digest)).is_file()

    @property
    def network_class(self) -> type[Network]:
        return networks.network_class(self.network)

    def build(self, norms: Mapping[str, Tensor] | None = None) -> Network:
        """Builds the network for inference, with a style's norms or else zeros in their place."""
        network = self.network_class.blank()
        if norms is None:
            norms = {name: torch.zeros(shape) for name, shape in network.style_shapes().items()}
        state = {
            name: t.to(torch.float32, copy=True) for name, t in {**self.tensors, **norms}.items()
        }
        network.load_state_dict(state, assign=True)
        return network.eval().requires_grad_(False)

    def save(self, folder: Path) -> None:
        path = folder / file_name(self.network, self.digest)
        write_archive(path, _KIND, {"network": self.network}, self.tensors)


def file_name(network: str, digest: str) -> str:
    return f"{network}-{digest[:12]}.safetensors"


def find_convolutions(
    path: Path, network: str, digest: object, inside: Mapping[str, Tensor]
) -> Convolutions:
    """Returns the convolutions that a file names: from `inside` it, bundled, or from nearby."""
    if not isinstance(digest, str) or not re.fullmatch("[0-9a-f]{64}", digest):
        raise StyleForgeError(f"{path.name} is damaged: it names no convolutions.")
    if inside:
        return verify_convolutions(path, network, digest, inside)
    name, here = file_name(network, digest), path.resolve().parent
    for folder in (paths.MODELS, here, here.parent):
        if (folder / name).is_file():
            return read_convolutions(folder / name, network, digest)
    raise StyleForgeError(
        f"{path.name} needs the convolutions that it was trained on; put {name} beside it."
    )


@functools.lru_cache(maxsize=8)
def read_convolutions(path: Path, network: str, digest: str) -> Convolutions:
    return verify_convolutions(path, network, digest, read_archive(path, _KIND)[1])


def verify_convolutions(
    path: Path, network: str, digest: str, tensors: Mapping[str, Tensor]
) -> Convolutions:
    blank = networks.blank(network)
    norms = blank.style_shapes()
    shapes = {name: t.shape for name, t in blank.state_dict().items() if name not in norms}
    convolutions = Convolutions.of(network, check_tensors(path, tensors, shapes))
    if convolutions.digest != digest:
        raise StyleForgeError(f"{path.name} is damaged: its contents do not match its hash.")
    return convolutions
