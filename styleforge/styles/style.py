"""A style, and its file. docs/styles.md describes the format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from styleforge import networks, paths
from styleforge.errors import StyleForgeError
from styleforge.networks.classic import Classic
from styleforge.styles.archive import check_tensors, read_archive, write_archive
from styleforge.styles.convolutions import Convolutions, file_name, read_convolutions

_KIND = "style"


class Weights(NamedTuple):
    """A style on one network: its norms' scales and shifts, and what they were learned on."""

    convolutions: Convolutions
    norms: Mapping[str, Tensor]

    def build(self) -> Classic:
        return self.convolutions.build(self.norms)


@dataclass(frozen=True, eq=False)
class Style:
    name: str
    title: str
    artist: str
    _weights: Mapping[str, Weights] = field(repr=False)

    @property
    def networks(self) -> tuple[str, ...]:
        return tuple(self._weights)

    def weights(self, network: str | None = None) -> Weights:
        """Those for `network`, or for the first network that the style has."""
        if network is not None and network not in self._weights:
            raise StyleForgeError(
                f"{self.name} has no network {network!r}, only {', '.join(self.networks)}."
            )
        return self._weights[network or self.networks[0]]


def write_style(style: Style, path: Path) -> None:
    weights = {network: style.weights(network) for network in style.networks}
    header = {
        "name": style.name,
        "title": style.title,
        "artist": style.artist,
        "convolutions": {network: each.convolutions.digest for network, each in weights.items()},
    }
    tensors = {
        f"{network}/{name}": tensor.half()
        for network, each in weights.items()
        for name, tensor in each.norms.items()
    }
    write_archive(path, _KIND, header, tensors)


def read_style(path: Path) -> Style:
    header, tensors = read_archive(path, _KIND)
    match header:
        case {"name": str(name), "title": str(title), "artist": str(artist),
              "convolutions": dict(digests)}:  # fmt: skip
            pass
        case _:
            raise StyleForgeError(f"{path.name} is damaged: its header is incomplete.")
    weights = {}
    for network in networks.NETWORKS:
        if network in digests:
            prefix = f"{network}/"
            norms = {k.removeprefix(prefix): t for k, t in tensors.items() if k.startswith(prefix)}
            check_tensors(path, norms, networks.style_shapes(networks.blank(network)))
            weights[network] = Weights(_find_convolutions(path, network, digests[network]), norms)
    if not weights:
        raise StyleForgeError(f"{path.name} is for no network that this release has.")
    return Style(name, title, artist, weights)


def _find_convolutions(style_file: Path, network: str, digest: object) -> Convolutions:
    if not isinstance(digest, str) or not re.fullmatch("[0-9a-f]{64}", digest):
        raise StyleForgeError(f"{style_file.name} is damaged: it names no convolutions.")
    name, here = file_name(network, digest), style_file.resolve().parent
    for folder in (paths.MODELS, here, here.parent):
        if (folder / name).is_file():
            return read_convolutions(folder / name, network, digest)
    raise StyleForgeError(
        f"{style_file.name} needs the convolutions that it was trained on; put {name} beside it."
    )
