"""Finds, imports or paints with a style that may also be a picture.

The store and the engine, which lie below this, read no pictures.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from styleforge.engine import stylizer
from styleforge.media.finding import SUFFIXES
from styleforge.media.opening import is_file, peek
from styleforge.media.reading import ImageLike, is_in_memory
from styleforge.pipeline.from_picture import style_from
from styleforge.runtime.devices import DeviceLike
from styleforge.styles import home, serialization, store
from styleforge.styles.archive import is_safetensors
from styleforge.styles.blend import Blend
from styleforge.styles.style import Style

StyleLike = ImageLike | Style
"""A string or a path may name a style, a style's file, a checkpoint or a picture."""
BlendLike = StyleLike | Mapping[Any, float] | Blend
"""A mapping's keys are `StyleLike`."""

_REBUILT = "style", "network", "device", "backend", "_spec", "_paint", "_arguments"
"""A Stylizer's own attributes. Any others, such as a subclass's, are pickled as they are."""


def find_style(style: StyleLike, device: DeviceLike = "cpu") -> Style:
    """If the style is a picture, `device` runs the encoder."""
    path = store.as_path(style)
    if is_in_memory(style) or (path and is_picture(path)):
        return style_from(cast(ImageLike, style), device=device)
    return store.find_style(cast(store.StyleLike, style))


def find_blend(style: BlendLike, device: DeviceLike = "cpu") -> Blend:
    """Also notes the files that it reads, in the blend's `files`."""
    files = []

    def find(each: StyleLike) -> Style:
        found = find_style(each, device)
        if path := store.as_path(each):
            files.append(path)
        return found

    blend = store.find_blend(style, find)
    return dataclasses.replace(blend, files=(*blend.files, *files))


def is_picture(path: Path) -> bool:
    """Goes by content. The suffix only decides whose error a damaged or missing file gets."""
    if peek(path):
        return True
    return path.suffix.lower() in SUFFIXES and not (is_file(path) and is_safetensors(path))


def import_style(style: StyleLike, *, name: str | None = None, overwrite: bool = False) -> Style:
    """Stores a style among the user's own, so that it can be found by name.

    Args:
        style: A `Style`, a style's name, a picture, or the path of a style file or of a
            checkpoint of pytorch/examples' fast_neural_style.
        name: The name to store it under, of 1 to 80 printable characters. None means the style's
            own, which for a picture or a checkpoint is its file's stem. The first sixteen styles'
            names are refused. Under any other bundled name, this style hides the bundled one.
        overwrite: Whether to replace a style of the user's that has this name.

    Returns:
        The style as it was stored.
    """
    found = find_style(style)
    if name is not None:
        title = name if found.title == found.name else found.title
        found = dataclasses.replace(found, name=name, title=title)
    store.check_name_is_free(found.name, overwrite)
    home.keep(found)
    return store.named_style(found.name)


class Stylizer(stylizer.Stylizer):
    """Paints tensors. Threads may share it, and a CUDA graph may capture it.

    Its pickle holds the style itself and these arguments. So where it is loaded, it needs no file,
    and chooses the device and the backend anew unless they were named.

    Args:
        style: A style's name or file, any picture, a `Style`, or a blend as text or as a dict.
        network: "classic" or "steady". None means the first that the style has.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".
        device: Where to compute. None means the current GPU, or else the CPU.
        boldness: From 0, gentle, to 1, nearly abstract. None means the style's own default.

    Attributes:
        backend: "fused" or "torch", whichever really runs.
        device: The device that it runs on.
    """

    def __init__(
        self,
        style: BlendLike,
        *,
        network: str | None = None,
        backend: str = "auto",
        device: DeviceLike = None,
        boldness: float | None = None,
    ) -> None:
        blend = find_blend(style, device)
        super().__init__(blend, network=network, backend=backend, device=device, boldness=boldness)
        self._arguments = blend.at(boldness), network, backend, device

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        added = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        return serialization.pack(self._arguments), added

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        blend, network, backend, device = serialization.unpack(state[0])
        Stylizer.__init__(self, blend, network=network, backend=backend, device=device)
        vars(self).update(state[1])
