"""The folder of the user's own styles. A style's name is in its file, and never part of a path."""

import functools
import hashlib
import logging
import os
from pathlib import Path
from typing import NamedTuple

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.files import cause, slug
from styleforge.styles.style import Style, read_style

log = logging.getLogger(__name__)


class StoredStyle(NamedTuple):
    style: Style
    file: Path


def stored_styles() -> dict[str, StoredStyle]:
    """Returns the user's styles by name, in alphabetical order.

    A file that cannot be read is left out, with a warning.
    """
    stored = {}
    for file in sorted(paths.user_styles().glob("*.safetensors")):
        try:
            style = _read(file, _version(file.stat()))
        except OSError:  # The file has just been removed.
            continue
        if style:
            stored[style.name] = StoredStyle(style, file)
    return dict(sorted(stored.items(), key=lambda item: item[0].casefold()))


def keep(style: Style) -> Path:
    """Stores a style in place of any other of its name, and returns its file."""
    if old := stored_styles().get(style.name):
        file = old.file
    else:
        digest = hashlib.sha256(style.name.encode()).hexdigest()[:8]  # Two names may share a slug.
        file = paths.user_styles() / f"{slug(style.name, 'style')}-{digest}.safetensors"
    style.save(file)
    return file


def discard(stored: StoredStyle) -> None:
    try:
        stored.file.unlink()
    except OSError as error:
        raise StyleForgeError(f"Cannot remove {stored.file}: {cause(error)}.") from error


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mtime_ns, status.st_size


@functools.lru_cache(maxsize=1024)
def _read(file: Path, version: tuple[int, ...]) -> Style | None:
    """`version` is only part of the cache's key, so that a changed file is read again."""
    try:
        return read_style(file)
    except StyleForgeError as error:
        log.warning("%s Leaving it out of the styles in %s.", error, file.parent)
        return None
