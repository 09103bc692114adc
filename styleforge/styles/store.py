"""Finds a style by its name or its file, and adds or removes the user's own."""

import difflib
import functools
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.networks import check_network
from styleforge.styles import home
from styleforge.styles.archive import is_archive
from styleforge.styles.blend import Blend
from styleforge.styles.checkpoint import read_checkpoint
from styleforge.styles.style import Style, check_name, read_style

StyleLike = str | os.PathLike[str] | Style
BlendLike = StyleLike | Mapping[Any, float] | Blend
"""A mapping's keys are `StyleLike`."""


def style_file(folder: Path, name: str) -> Path:
    """Returns the path of a style's file in a folder of trained models."""
    return folder / "styles" / f"{name}.safetensors"


def style_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("styles/*.safetensors"))


def bundled_styles() -> list[Style]:
    return [_bundled(name) for name in _bundled_names()]


def list_styles() -> list[Style]:
    """Lists every style that can be found by name.

    Returns:
        The bundled styles in the gallery's order, and then the user's own in alphabetical order.
    """
    own = {name: stored.style for name, stored in home.stored_styles().items()}
    return list(({name: _bundled(name) for name in _bundled_names()} | own).values())


def describe_styles() -> list[dict[str, Any]]:
    """Lists the styles as plain data, for `styles --json` and `GET /v1/styles`."""
    facts, own = ("name", "title", "artist", "networks", "boldness"), home.stored_styles()
    return [
        {fact: getattr(style, fact) for fact in facts} | {"bundled": style.name not in own}
        for style in list_styles()
    ]


def styles_on(network: str | None) -> list[Style]:
    """Returns the styles that have this network, or all of them for None."""
    if network is not None:
        check_network(network)
    return [style for style in list_styles() if network in (None, *style.networks)]


def named_style(name: str) -> Style:
    """Finds a style by its name alone, and never opens a file of the caller's choosing."""
    if not _is_name(name):
        names = _names()
        close = difflib.get_close_matches(str(name).lower(), names, n=1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}."
        raise StyleForgeError(f"There is no style {name!r}; {hint}")
    # The user's styles come first, since a later release may bundle one of the same name.
    stored = home.stored_styles().get(name)
    return stored.style if stored else _bundled(name)


def open_style(path: Path) -> Style:
    """Reads a style file or a checkpoint, which are told apart by content."""
    return read_style(path) if is_archive(path) else read_checkpoint(path)


def find_style(style: StyleLike) -> Style:
    if isinstance(style, Style):
        return style
    if not isinstance(style, str | os.PathLike):
        raise StyleForgeError(
            f"A style is a name, a path, a picture or a Style, not {type(style).__name__}."
        )
    return open_style(path) if (path := as_path(style)) else named_style(str(style))


def find_blend(style: Any, find: Callable[[Any], Style] = find_style) -> Blend:
    """Takes a `Blend`, a blend as text or as a mapping, or any one style that `find` takes."""
    if isinstance(style, Blend):
        return style
    if isinstance(style, str):
        return parse_blend(style, find)
    weighted = style.items() if isinstance(style, Mapping) else [(style, 1)]
    return Blend.of((find(each), weight) for each, weight in weighted)


def parse_blend(text: str, find: Callable[[str], Style] = find_style) -> Blend:
    """Parses one style, or several as in `kiss:2,scream` or `kiss:70%,scream`."""
    try:
        return find_blend(find(text))  # A name or a path may itself hold commas and colons.
    except StyleForgeError:
        if not re.search(r"[,:=]|^\s|\s$", str(text)):
            raise
    items = [item.strip() for item in str(text).split(",")]
    matches = [re.fullmatch(r"(.*)[:=]\s*(-?\d+\.?\d*|-?\.\d+)\s*(%?)", item) for item in items]
    units, unstated = {match[3] for match in matches if match}, 1.0
    if len(units) > 1:
        raise StyleForgeError("Give all of a blend's weights as percentages, or none.")
    if "%" in units and None in matches:  # The styles without a percentage share what is left.
        unstated = (100 - sum(float(match[2]) for match in matches if match)) / matches.count(None)
        if unstated <= 0:
            raise StyleForgeError(
                f"The percentages leave nothing for {items[matches.index(None)]}."
            )
    return Blend.of(
        (find(match[1].strip()), float(match[2])) if match else (find(item), unstated)
        for item, match in zip(items, matches, strict=True)
    )


def remove_style(name: str) -> None:
    """Deletes one of the user's own styles.

    Args:
        name: The style's name. A bundled style cannot be removed.
    """
    named_style(name)
    if (stored := home.stored_styles().get(name)) is None:
        raise StyleForgeError(f"{name} comes with StyleForge, and cannot be removed.")
    home.discard(stored)


def check_name_is_free(name: str, overwrite: bool) -> None:
    check_name(name)
    if name in home.stored_styles():
        if not overwrite:
            raise StyleForgeError(
                f"You already have a style {name!r}; choose another name, or overwrite it."
            )
    elif f"{name}-v1" in _shipped_names():  # Programs may already use a name that came later.
        raise StyleForgeError(f"A style {name!r} comes with StyleForge; choose another name.")


def as_path(style: object) -> Path | None:
    """Text is a path unless it is a style's name, or has no suffix and names no file."""
    if isinstance(style, str):
        is_path = not _is_name(style) and (Path(style).suffix or os.path.lexists(style))
        return Path(style) if is_path else None
    return Path(style) if isinstance(style, os.PathLike) else None


def _is_name(text: str) -> bool:
    return text in _names() or text in _shipped_names()


def _names() -> list[str]:
    return list(dict.fromkeys([*_bundled_names(), *home.stored_styles()]))


@functools.cache
def _bundled_names() -> tuple[str, ...]:
    return tuple(entry["name"] for entry in json.loads(paths.STYLE_LIST.read_bytes()))


@functools.cache
def _shipped_names() -> tuple[str, ...]:
    """These include the unlisted earlier looks of the bundled styles, such as `kiss-v1`."""
    return tuple(file.stem for file in style_files(paths.MODELS))


@functools.cache
def _bundled(name: str) -> Style:
    return read_style(style_file(paths.MODELS, name))
