"""Describes styles for the page's gallery."""

import weakref
from pathlib import Path
from typing import Any

from styleforge import paths
from styleforge.pipeline.thumbnail import paint_thumbnail
from styleforge.styles.store import bundled_styles, list_styles
from styleforge.styles.style import Style
from styleforge.web.hosting import worker
from styleforge.web.publishing import data_url

ASSETS_URL = "page/assets"

_thumbnails: weakref.WeakKeyDictionary[Style, str] = weakref.WeakKeyDictionary()


def cards() -> list[dict[str, Any]]:
    """Describes the bundled styles, and those of the user who runs the server."""
    bundled = bundled_styles()
    return [_bundled_card(each) if each in bundled else card(each) for each in list_styles()]


def card(style: Style) -> dict[str, Any]:
    if style not in _thumbnails:
        _thumbnails[style] = data_url(worker.run(paint_thumbnail, style), "jpeg")
    return {**_facts(style), "title": style.name, "thumbnail": _thumbnails[style]}


def asset_url(file: Path) -> str:
    """A relative URL also works behind a proxy's prefix."""
    return f"{ASSETS_URL}/{file.relative_to(paths.ASSETS).as_posix()}"


def _bundled_card(style: Style) -> dict[str, Any]:
    pictures = {"thumbnail": paths.thumbnail(style.name), "painting": paths.painting(style.name)}
    urls = {kind: asset_url(file) for kind, file in pictures.items()}
    return {**_facts(style), "title": style.title, **urls}


def _facts(style: Style) -> dict[str, Any]:
    """`dials` has its default boldness on each of its networks, or None where it has no dial."""
    dials = {each: style.boldness if style.has_dial(each) else None for each in style.networks}
    return {"name": style.name, "artist": style.artist, "dials": dials}
