"""A style, and its file. docs/styles.md describes the format."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.files import write_atomically
from styleforge.networks.base import Network
from styleforge.styles.archive import check_tensors, encode_archive, read_archive
from styleforge.styles.convolutions import Convolutions, find_convolutions

MAX_NAME = 80
_KIND = "style"
_BOLD = "bold/"


class Weights(NamedTuple):
    """A style on one network: its norms' scales and shifts, and the convolutions they go with."""

    convolutions: Convolutions
    norms: Mapping[str, Tensor]

    def build(self) -> Network:
        return self.convolutions.build(self.norms)


class Dial(NamedTuple):
    """A style on one network at every boldness: its norms at 0 and at 1."""

    convolutions: Convolutions
    gentle: Mapping[str, Tensor]
    bold: Mapping[str, Tensor]

    def at(self, boldness: float) -> Weights:
        norms = {
            name: gentle.float().lerp(self.bold[name].float(), boldness)
            for name, gentle in self.gentle.items()
        }
        return Weights(self.convolutions, norms)


@dataclass(frozen=True, eq=False)
class Style:
    """A style's weights for one or more networks. Any function that takes a style accepts one.

    `learn`, `list_styles` and `import_style` return them.

    Attributes:
        name: The name by which the style is found, once it is bundled or imported.
        title: The painting's title.
        artist: The painting's artist, or "" if there is none.
        networks: The names of the networks that can paint it, "classic" or "steady" or both.
        boldness: Its default boldness, from 0 to 1, or None if it has no dial.
    """

    name: str
    title: str
    artist: str
    _weights: Mapping[str, Weights | Dial] = field(repr=False)
    boldness: float | None = field(default=None, kw_only=True)

    @property
    def networks(self) -> tuple[str, ...]:
        return tuple(self._weights)

    def weights(self, network: str | None = None, *, boldness: float | None = None) -> Weights:
        """Returns the style's norms and convolutions for one network.

        Args:
            network: One of `networks`. None means the first.
            boldness: From 0 to 1. None means the style's default. Without a dial it does nothing.
        """
        if isinstance(stored := self._stored(network), Dial):
            return stored.at(check_boldness(self.boldness if boldness is None else boldness))
        return stored

    def has_dial(self, network: str | None = None) -> bool:
        """Returns whether `boldness` changes the style.

        Args:
            network: One of `networks`. None means the first.
        """
        return isinstance(self._stored(network), Dial)

    def _stored(self, network: str | None) -> Weights | Dial:
        if network is not None and network not in self._weights:
            raise StyleForgeError(
                f"{self.name} has no network {network!r}, only {', '.join(self.networks)}; "
                "choose another, or leave the choice automatic."
            )
        return self._weights[network or self.networks[0]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one safetensors file that holds all that the style needs beyond StyleForge itself.

        Args:
            path: The file to write. Missing folders are created, and a file is replaced atomically.
        """
        write_atomically(Path(path), encode_style(self))


def with_weights(style: Style | None, weights: Weights | Dial) -> dict[str, Weights | Dial]:
    """Returns a style's weights by network, with `weights` in place of those for their network."""
    return {**(style._weights if style else {}), weights.convolutions.network: weights}


def check_boldness(boldness: object) -> float:
    if not isinstance(boldness, numbers.Real) or not 0 <= float(boldness) <= 1:
        raise StyleForgeError(f"boldness must be a number from 0 to 1, not {boldness!r}.")
    return float(boldness)


def check_name(name: object) -> None:
    if not isinstance(name, str) or as_name(name) != name:
        raise StyleForgeError(
            f"A style's name is 1 to {MAX_NAME} printable characters with no space at either end, "
            f"not {name!r}."
        )


def as_name(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)[:MAX_NAME].strip() or "style"


def encode_style(style: Style, with_convolutions: bool = True) -> bytes:
    """Returns the contents of a style's file.

    Bundled convolutions are named but never embedded, since every later release has them too. A
    style without a dial is written as version 1, which every release reads.
    """
    digests = {}
    tensors: dict[str, Tensor] = {}
    for network, (shared, *ends) in style._weights.items():
        digests[network] = shared.digest
        for prefix, norms in zip(("", _BOLD), ends, strict=False):
            tensors |= {f"{prefix}{network}/{name}": t.half() for name, t in norms.items()}
        if with_convolutions and not shared.is_bundled:
            tensors |= {f"convolutions/{network}/{name}": t for name, t in shared.tensors.items()}
    header = {"name": style.name, "title": style.title, "artist": style.artist}
    has_dial = any(map(style.has_dial, style.networks))
    dial = {"boldness": check_boldness(style.boldness)} if has_dial else {"version": 1}
    return encode_archive(_KIND, {**header, "convolutions": digests, **dial}, tensors)


def write_style(style: Style, path: Path) -> None:
    """Writes a style without its convolutions, which belong in its folder or the one above."""
    write_atomically(path, encode_style(style, with_convolutions=False))


def read_style(path: Path) -> Style:
    header, tensors = read_archive(path, _KIND)
    match header:
        case {
            "name": str(name),
            "title": str(title),
            "artist": str(artist),
            "convolutions": dict(digests),
        }:
            pass
        case _:
            raise StyleForgeError(f"{path.name} is damaged: its header is incomplete.")
    weights: dict[str, Weights | Dial] = {}
    boldness = None
    for network in networks.NAMES:
        if network in digests:
            shapes = networks.blank(network).style_shapes()
            norms = check_tensors(path, _under(f"{network}/", tensors), shapes)
            inside = _under(f"convolutions/{network}/", tensors)
            shared = find_convolutions(path, network, digests[network], inside)
            if bold := _under(f"{_BOLD}{network}/", tensors):
                boldness = header.get("boldness")
                if not isinstance(boldness, int | float) or not 0 <= boldness <= 1:
                    raise StyleForgeError(f"{path.name} is damaged: it has no default boldness.")
                weights[network] = Dial(shared, norms, check_tensors(path, bold, shapes))
            else:
                weights[network] = Weights(shared, norms)
    if not weights:
        raise StyleForgeError(f"{path.name} is for no network that this release has.")
    # JSON can spell half of a surrogate pair, which no page or terminal can show.
    name, title, artist = (each.encode(errors="replace").decode() for each in (name, title, artist))
    return Style(name, title, artist, weights, boldness=boldness)


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}
