"""Decides which result goes where, before anything is written."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from styleforge.errors import StyleForgeError
from styleforge.files import cause, refuse_originals
from styleforge.media.reading import SUFFIXES, find_files, is_animated, peek
from styleforge.media.video.clip import is_video
from styleforge.media.video.formats import FORMATS, format_of
from styleforge.media.writing import ENCODINGS, check_writable_format

log = logging.getLogger(__name__)

_WRITTEN: dict[str, object] = {**ENCODINGS, **FORMATS}


class Job(NamedTuple):
    source: Path
    target: Path

    @property
    def is_done(self) -> bool:
        return os.path.lexists(self.target)

    @property
    def is_video(self) -> bool:
        return self.target.suffix.lower() in FORMATS


def plan_jobs(
    inputs: Sequence[Path],
    out: Path,
    format: str | None = None,
    also_read: Sequence[Path] = (),
    videos: bool = False,
) -> list[Job]:
    """One input may go to a named file. Otherwise `out` is a folder, and trees are kept.

    A folder's `videos` are taken only if asked for. No result may land on an input, nor on a file
    in `also_read`.
    """
    suffix = format and f".{format.lower().lstrip('.')}"
    if suffix and suffix not in _WRITTEN:
        raise StyleForgeError(f"Cannot write *{suffix}: use one of {', '.join(_WRITTEN)}.")
    try:
        if len(inputs) == 1 and not inputs[0].is_dir() and out.suffix and not out.is_dir():
            jobs = [_named(inputs[0], out, suffix)]
        elif out.is_file() or (out.suffix.lower() in _WRITTEN and not out.is_dir()):
            raise StyleForgeError(f"Several results need a folder, and {out} names a file.")
        else:
            jobs = [
                Job(file, out / _writable(file, name, suffix))
                for each in dict.fromkeys(inputs)
                for file, name in _sources(each, out, videos or suffix in FORMATS)
            ]
    except OSError as error:
        raise StyleForgeError(f"Cannot look at {error.filename}: {cause(error)}.") from error
    jobs = list(dict.fromkeys(jobs))
    refuse_originals((job.target for job in jobs), [*also_read, *(job.source for job in jobs)])
    _refuse_collisions(jobs)
    return jobs


def _named(source: Path, target: Path, suffix: str | None) -> Job:
    job = Job(source, target)
    if job.is_video or _is_clip(source):
        format_of(target)
    else:
        check_writable_format(target.name)
    if suffix and _WRITTEN[suffix] != _WRITTEN[target.suffix.lower()]:
        raise StyleForgeError(f"{target.name} does not name a {suffix[1:]} file.")
    return job


def _sources(source: Path, out: Path, videos: bool) -> list[tuple[Path, Path]]:
    """Returns each file to paint, with its path below `source`."""
    if not source.is_dir():
        return [(source, Path(source.name))]
    files = find_files(source)
    if source.resolve() in out.resolve().parents:  # Earlier results are not new photos.
        files = [file for file in files if out.resolve() not in file.resolve().parents]
    clips = set(filter(_is_clip, files))
    if clips and not videos:
        log.warning("Passing over %d videos in %s; --videos paints them too.", len(clips), source)
    if not (files := [file for file in files if (videos if file in clips else _is_photo(file))]):
        raise StyleForgeError(f"There are no photos in {source}.")
    return [(file, file.relative_to(source)) for file in files]


def _is_clip(file: Path) -> bool:
    return is_video(file) and not peek(file)


def _is_photo(file: Path) -> bool:
    """Goes by the name, so that a damaged photo is reported, or else by the content."""
    if file.suffix.lower() in SUFFIXES:
        return True
    header = peek(file)
    # A camera's raw file passes for a TIFF, of its thumbnail.
    return header is not None and not (header.format == "TIFF" and file.suffix)


def _writable(file: Path, name: Path, suffix: str | None) -> Path:
    """Names a result: a.jpg stays a.jpg, and a.heic becomes a.heic.png to keep clear of an a.png.

    A picture's `suffix` applies only to pictures, and a video's to videos and animations.
    """
    moves = _is_clip(file) or (suffix in FORMATS and is_animated(file))
    formats, default = (FORMATS, ".mp4") if moves else (ENCODINGS, ".png")
    wanted = suffix if suffix in formats else None
    own = formats.get(name.suffix.lower())
    if own and (not wanted or own == formats[wanted]):
        return name
    return name.with_name(name.name + (wanted or default))


def _refuse_collisions(jobs: list[Job]) -> None:
    owners: dict[str, Job] = {}
    for job in jobs:
        if (owner := owners.setdefault(os.path.realpath(job.target), job)) is not job:
            raise StyleForgeError(
                f"{owner.source} and {job.source} would both be written to {job.target}."
            )
