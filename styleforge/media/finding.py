"""Lists a folder's files recursively, and the entries that cannot be read."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

from styleforge.files import cause
from styleforge.media.opening import is_file

log = logging.getLogger(__name__)

SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .mpo .png .webp .avif .heic .heif .tif .tiff .gif .bmp .jp2 .ppm .pgm".split()  # noqa: SIM905
)


class Listing(NamedTuple):
    """The entries under a folder, sorted. Hidden files and folders are left out."""

    files: list[Path]
    linked_folders: list[Path]
    """These are not entered, since a link may lead anywhere or form a cycle."""
    errors: dict[Path, str]
    """A sentence for each folder that cannot be read, and each link that leads nowhere."""


def list_folder(folder: Path) -> Listing:
    found = Listing([], [], {})

    def note(error: OSError) -> None:
        path = Path(error.filename)
        is_broken = isinstance(error, FileNotFoundError) and path.is_symlink()
        why = "it is a broken link" if is_broken else cause(error)
        found.errors[path] = f"Cannot read {path.name or path}: {why}."

    for parent, folders, files in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in folders)
        found.linked_folders.extend(filter(os.path.islink, paths))
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
            try:
                path.stat()
                found.files.append(path)
            except OSError as error:
                note(error)
    found.files.sort()
    return found


def find_images(folder: Path) -> list[Path]:
    """Returns the files that have a picture's suffix, and warns of links and unreadable entries."""
    files, linked_folders, errors = list_folder(folder)
    for warning in [*map(passing_over_link, linked_folders), *errors.values()]:
        log.warning("%s", warning)
    return [path for path in files if path.suffix.lower() in SUFFIXES and is_file(path)]


def passing_over_link(folder: Path) -> str:
    return f"Passing over {folder}, which is a link to a folder."
