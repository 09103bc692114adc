"""Decides which files of a folder are painted, and names the others."""

import contextlib
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from styleforge.errors import StyleForgeError
from styleforge.files import real_path
from styleforge.media import metadata
from styleforge.media.finding import SUFFIXES, list_folder, passing_over_link
from styleforge.media.headers import has_picture_signature
from styleforge.media.opening import is_file, opened_image, peek
from styleforge.media.video.clip import is_video

MAX_NAMED = 10
"""A warning names this many files, and counts the rest."""


class Sources(NamedTuple):
    files: dict[Path, bool]
    """Maps each file to whether it is a video."""
    errors: dict[Path, str]
    warnings: list[str]


def find_sources(folder: Path, out: Path, videos: bool) -> Sources:
    listed, linked_folders, errors = list_folder(folder)
    results = real_path(out)
    is_within = real_path(folder) in results.parents
    files: dict[Path, bool] = {}
    passed_over = defaultdict(list)
    for file in listed:
        if is_within and results in real_path(file).parents:  # Earlier results are not new photos.
            if is_original(file):
                passed_over["file", "the output folder is not painted"].append(file)
        elif reason := _why_passed_over(file, clip := is_clip(file), videos):
            passed_over[reason].append(file)
        else:
            files[file] = clip
    warnings = [_passing_over(folder, each, *kind) for kind, each in passed_over.items()]
    warnings += [passing_over_link(link) for link in linked_folders if real_path(link) != results]
    if not files and not errors:
        raise StyleForgeError(" ".join([f"There are no photos in {folder}.", *warnings]))
    return Sources(files, errors, warnings)


def is_clip(file: Path) -> bool:
    return is_video(file) and not peek(file)


def is_original(file: Path) -> bool:
    """Says whether a file holds a picture or a video that is not marked as our own result."""
    if not is_file(file):
        return False
    with contextlib.suppress(StyleForgeError), opened_image(file) as picture:
        return not metadata.is_result(picture)
    if is_video(file):
        from styleforge.media.video.writing import is_result  # Photos do not need PyAV.

        return not is_result(file)
    return has_picture_signature(file) or not os.access(file, os.R_OK)


def _why_passed_over(file: Path, clip: bool, videos: bool) -> tuple[str, str] | None:
    """Returns a noun for the file and the reason, or None for one that is painted."""
    if is_file(file):
        if clip:
            return None if videos else ("video", "--videos paints them too")
        if _is_photo(file):
            return None
        if has_picture_signature(file):
            return "file", "camera RAW and rare kinds of picture are not read"
    return "file", "only pictures and videos are painted"


def _is_photo(file: Path) -> bool:
    """Goes by the name, so that a damaged photo is reported, or else by the content."""
    if file.suffix.lower() in SUFFIXES:
        return True
    header = peek(file)
    # A camera's RAW file may pass for a TIFF of its thumbnail, with nothing to tell it by.
    return header is not None and not (header.format == "TIFF" and file.suffix)


def _passing_over(folder: Path, files: list[Path], noun: str, why: str) -> str:
    names = [str(file.relative_to(folder)) for file in files[:MAX_NAMED]]
    more = f" and {len(files) - MAX_NAMED} more" * (len(files) > MAX_NAMED)
    count = f"{len(files)} {noun}{'s' * (len(files) > 1)}"
    return f"Passing over {count} in {folder} ({', '.join(names)}{more}); {why}."
