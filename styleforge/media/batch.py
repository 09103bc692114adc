"""Which result goes where, settled before anything is written."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from styleforge.errors import StyleForgeError
from styleforge.files import cause
from styleforge.media.reading import SUFFIXES, find_files, peek
from styleforge.media.writing import ENCODINGS, check_writable_format


class Job(NamedTuple):
    source: Path
    target: Path

    @property
    def is_done(self) -> bool:
        return os.path.lexists(self.target)


def plan_jobs(
    inputs: Sequence[Path], out: Path, format: str | None = None, also_read: Sequence[Path] = ()
) -> list[Job]:
    """One photo may go to a named file. Otherwise `out` is a folder, and trees are kept.

    No result may land on a photo, nor on a file in `also_read`.
    """
    suffix = format and f".{format.lower().lstrip('.')}"
    if suffix:
        check_writable_format(f"*{suffix}")
    try:
        if len(inputs) == 1 and not inputs[0].is_dir() and out.suffix and not out.is_dir():
            check_writable_format(out.name)
            if _writable(out, suffix) != out:
                raise StyleForgeError(f"{out.name} does not name a {format} file.")
            jobs = [Job(inputs[0], out)]
        elif out.is_file() or (out.suffix.lower() in ENCODINGS and not out.is_dir()):
            raise StyleForgeError(f"Several results need a folder, and {out} names a file.")
        else:
            jobs = [
                Job(file, out / _writable(name, suffix))
                for each in dict.fromkeys(inputs)
                for file, name in _photos(each, out)
            ]
    except OSError as error:
        raise StyleForgeError(f"Cannot look at {error.filename}: {cause(error)}.") from error
    jobs = list(dict.fromkeys(jobs))
    refuse_originals((job.target for job in jobs), [*also_read, *(job.source for job in jobs)])
    _refuse_collisions(jobs)
    return jobs


def _photos(source: Path, out: Path) -> list[tuple[Path, Path]]:
    """Each with its name below `source`."""
    if not source.is_dir():
        return [(source, Path(source.name))]
    files = find_files(source)
    if source.resolve() in out.resolve().parents:  # earlier results are not new photos
        files = [file for file in files if out.resolve() not in file.resolve().parents]
    if not (files := list(filter(_is_photo, files))):
        raise StyleForgeError(f"There are no photos in {source}.")
    return [(file, file.relative_to(source)) for file in files]


def _is_photo(file: Path) -> bool:
    """By its name, so that a damaged one is reported, or else by its content."""
    if file.suffix.lower() in SUFFIXES:
        return True
    header = peek(file)
    # A camera's raw file passes for a TIFF, of its thumbnail.
    return header is not None and not (header.format == "TIFF" and file.suffix)


def _writable(name: Path, suffix: str | None) -> Path:
    """a.jpg stays a.jpg; a.heic becomes a.heic.png, which a.png beside it does not."""
    own = ENCODINGS.get(name.suffix.lower())
    if own and (not suffix or own == ENCODINGS[suffix]):
        return name
    return name.with_name(name.name + (suffix or ".png"))


def refuse_originals(targets: Iterable[Path], originals: Iterable[Path]) -> None:
    taken = set(map(os.path.realpath, originals))
    for target in targets:
        if os.path.realpath(target) in taken:
            raise StyleForgeError(f"{target} is an original; choose another output.")


def _refuse_collisions(jobs: list[Job]) -> None:
    owners: dict[str, Job] = {}
    for job in jobs:
        if (owner := owners.setdefault(os.path.realpath(job.target), job)) is not job:
            raise StyleForgeError(
                f"{owner.source} and {job.source} would both be written to {job.target}."
            )
