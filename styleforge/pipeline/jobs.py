"""Decides which result goes where, before anything is written."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from styleforge.errors import StyleForgeError
from styleforge.files import cause, real_path, real_paths, refuse_dash, refuse_originals
from styleforge.media.opening import is_animated
from styleforge.media.video.formats import FORMATS, format_of
from styleforge.media.writing import ENCODINGS, check_writable_format
from styleforge.pipeline.reports import Outcome, Status
from styleforge.pipeline.sources import find_sources, is_clip, is_original

log = logging.getLogger(__name__)

_WRITTEN: dict[str, object] = {**ENCODINGS, **FORMATS}


class Job(NamedTuple):
    source: Path
    target: Path
    error: str | None = None
    """Why the source cannot be read, if listing its folder has already shown that."""

    @property
    def is_done(self) -> bool:
        return os.path.lexists(self.target)

    @property
    def is_video(self) -> bool:
        return self.target.suffix.lower() in FORMATS

    def outcome(self, status: Status, error: object = None) -> Outcome:
        return Outcome(self.source, self.target, status, None if error is None else str(error))


class Batch(NamedTuple):
    jobs: list[Job]
    warnings: list[str]
    """These name what the folders hold besides."""


def plan_batch(
    inputs: Sequence[Path],
    out: Path,
    format: str | None = None,
    also_read: Sequence[Path] = (),
    videos: bool = False,
    overwrite: bool = False,
) -> Batch:
    """One input may go to a named file. Otherwise `out` is a folder, and trees are kept.

    A folder's `videos` are taken only if asked for. No result may land on an input, on a file in
    `also_read`, or on an original within an input folder.
    """
    refuse_dash(out)
    suffix = suffix_of(format)
    jobs: list[Job] = []
    warnings: list[str] = []
    try:
        folders = [each for each in dict.fromkeys(inputs) if each.is_dir()]
        if len(inputs) == 1 and not folders and out.suffix and not out.is_dir():
            jobs = [_named(inputs[0], out, suffix)]
        elif out.is_file() or (out.suffix.lower() in _WRITTEN and not out.is_dir()):
            raise StyleForgeError(f"Several results need a folder, and {out} names a file.")
        else:
            for each in dict.fromkeys(inputs):
                found = _jobs_for(each, out, suffix, videos or suffix in FORMATS)
                jobs += found.jobs
                warnings += found.warnings
    except OSError as error:
        raise StyleForgeError(f"Cannot look at {error.filename}: {cause(error)}.") from error
    jobs = list(dict.fromkeys(jobs))
    writing = [job for job in jobs if not job.error]
    refuse_originals((job.target for job in writing), [*also_read, *(job.source for job in jobs)])
    if overwrite:
        _refuse_originals_within(folders, writing)
    _refuse_collisions(writing)
    for warning in warnings:
        log.warning("%s", warning)
    return Batch(jobs, warnings)


def suffix_of(format: str | None) -> str | None:
    suffix = format and f".{format.lower().lstrip('.')}"
    if suffix and suffix not in _WRITTEN:
        raise StyleForgeError(f"Cannot write *{suffix}: use one of {', '.join(_WRITTEN)}.")
    return suffix


def _named(source: Path, target: Path, suffix: str | None) -> Job:
    job = Job(source, target)
    if job.is_video or is_clip(source):
        format_of(target)
    else:
        check_writable_format(target.name)
    if suffix and _WRITTEN[suffix] != _WRITTEN[target.suffix.lower()]:
        raise StyleForgeError(f"{target.name} does not name a {suffix[1:]} file.")
    return job


def _jobs_for(source: Path, out: Path, suffix: str | None, videos: bool) -> Batch:
    if not source.is_dir():
        name = _writable(source, is_clip(source), Path(source.name), suffix)
        return Batch([Job(source, out / name)], [])
    files, errors, warnings = find_sources(source, out, videos)
    jobs = [Job(path, out / path.relative_to(source), error) for path, error in errors.items()]
    for file, clip in files.items():
        jobs.append(Job(file, out / _writable(file, clip, file.relative_to(source), suffix)))
    return Batch(jobs, warnings)


def _refuse_originals_within(folders: list[Path], jobs: list[Job]) -> None:
    """An output folder inside an input folder is not painted, but may hold originals too."""
    inside = set(map(os.path.realpath, folders))
    for job in jobs:
        # A link may lead into an input folder, or out of one.
        parents = [*Path(os.path.abspath(job.target)).parents, *real_path(job.target).parents]  # noqa: PTH100
        if inside.intersection(map(os.path.realpath, parents)) and is_original(job.target):
            raise StyleForgeError(
                f"{job.target} is an original, or at least not marked as a result; choose another "
                "output, or delete it yourself."
            )


def _writable(file: Path, clip: bool, name: Path, suffix: str | None) -> Path:
    """Names a result: a.jpg stays a.jpg, and a.heic becomes a.heic.png to keep clear of an a.png.

    A picture's `suffix` applies only to pictures, and a video's to videos and animations.
    """
    moves = clip or (suffix in FORMATS and is_animated(file))
    formats, default = (FORMATS, ".mp4") if moves else (ENCODINGS, ".png")
    wanted = suffix if suffix in formats else None
    own = formats.get(name.suffix.lower())
    if own and (not wanted or own == formats[wanted]):
        return name
    return name.with_name(name.name + (wanted or default))


def _refuse_collisions(jobs: list[Job]) -> None:
    owners: dict[str, Job] = {}
    for job, target in zip(jobs, real_paths(job.target for job in jobs), strict=True):
        if (owner := owners.setdefault(target, job)) is not job:
            raise StyleForgeError(
                f"{owner.source} and {job.source} would both be written to {job.target}."
            )
