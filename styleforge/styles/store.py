"""Finding a style by its name or its file."""

import difflib
import functools
import json
import os
from pathlib import Path

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.styles.style import Style, read_style

StyleLike = str | os.PathLike[str] | Style


def style_file(folder: Path, name: str) -> Path:
    """Where a folder of trained models keeps a style."""
    return folder / "styles" / f"{name}.safetensors"


def list_styles() -> list[Style]:
    """The bundled styles, in the gallery's order."""
    return [named_style(name) for name in _names()]


def named_style(name: str) -> Style:
    """A style by its name alone. Never opens a file of the caller's choosing."""
    if name not in _names():
        close = difflib.get_close_matches(str(name).lower(), _names(), n=1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(_names())}."
        raise StyleForgeError(f"There is no style {name!r}; {hint}")
    return _bundled(name)


def find_style(style: StyleLike) -> Style:
    if isinstance(style, Style):
        return style
    if not isinstance(style, str | os.PathLike):
        raise StyleForgeError(f"A style is a name, a path or a Style, not {type(style).__name__}.")
    if isinstance(style, str) and (style in _names() or not _is_path(style)):
        return named_style(style)
    return read_style(Path(style))


def _is_path(text: str) -> bool:
    return bool(Path(text).suffix) or os.path.lexists(text)


@functools.cache
def _names() -> tuple[str, ...]:
    return tuple(entry["name"] for entry in json.loads(paths.STYLE_LIST.read_bytes()))


@functools.cache
def _bundled(name: str) -> Style:
    return read_style(style_file(paths.MODELS, name))
