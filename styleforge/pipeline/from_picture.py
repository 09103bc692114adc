"""Makes a style of any picture, in one pass of each network's encoder."""

import functools
import os
from pathlib import Path

import torch
from torch import Tensor

from styleforge import networks, paths
from styleforge.errors import StyleForgeError
from styleforge.media.reading import ImageLike
from styleforge.networks.base import split_norms
from styleforge.pipeline.style_image import read_style_image
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.runtime.graphs import GraphCache
from styleforge.styles.encoder import encoder_networks, read_encoder
from styleforge.styles.style import Dial, Style, as_name, check_name

BOLDNESS = 0.6
"""The default of every style that is made here."""


def style_from(picture: ImageLike, *, name: str | None = None, device: DeviceLike = None) -> Style:
    """Makes a style of any picture, at once. It stores nothing: see `import_style`, `Style.save`.

    Args:
        picture: A painting, a drawing, a fabric or a photo, in any form that `stylize` takes.
        name: The style's name, of 1 to 80 printable characters. None means the file's stem.
        device: Where to compute. None means the current GPU, or else the CPU.

    Returns:
        A `Style` for both networks. At boldness 0 it gives a photo the picture's colours alone,
        and at 1 its strokes too.
    """
    if name is None:
        name = as_name(Path(picture).stem) if isinstance(picture, str | os.PathLike) else "picture"
    check_name(name)
    return encode(read_style_image(picture, choose_device(device)), name)


def encode(image: Tensor, name: str) -> Style:
    """Returns the style of a picture from `read_style_image`."""
    return Style(
        name, name, "", _encoders(paths.encoders(), image.device)(image), boldness=BOLDNESS
    )


class _Encoders:
    """The encoders that a folder has, on one device. A GPU runs them all as one CUDA graph."""

    @torch.inference_mode(False)
    def __init__(self, folder: Path, device: torch.device) -> None:
        names = encoder_networks(folder)
        if not names:
            raise StyleForgeError(f"There is no encoder in {folder}; check STYLEFORGE_ENCODER.")
        encoders, self._convolutions = zip(*(read_encoder(folder, n) for n in names), strict=True)
        self._encoders = [each.to(device, memory_format=torch.channels_last) for each in encoders]
        self._sizes = [networks.blank(name).style_sizes() for name in names]
        self._run = GraphCache(self._ends, device) if device.type == "cuda" else self._ends

    @torch.inference_mode(False)
    def __call__(self, image: Tensor) -> dict[str, Dial]:
        ends = self._run(image).cpu().split([sum(each.values()) for each in self._sizes], 1)
        return {
            shared.network: Dial(shared, *(split_norms(row, sizes) for row in rows))
            for shared, sizes, rows in zip(self._convolutions, self._sizes, ends, strict=True)
        }

    def _ends(self, image: Tensor) -> Tensor:
        """The result is float16, as in a file, so that a saved style paints the same."""
        with torch.autocast(image.device.type, enabled=False):
            return torch.cat([encoder(image)[0] for encoder in self._encoders], 1).half()


_encoders = functools.lru_cache(maxsize=4)(_Encoders)
