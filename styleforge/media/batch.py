"""Which result goes where, settled before anything is written."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from styleforge.errors import StyleForgeError
from styleforge.files import cause
from styleforge.media.reading import find_images
from styleforge.media.writing import ENCODINGS, check_writable_format


class Job(NamedTuple):
    source: Path
    target: Path

    @property
    def is_done(self) -> bool:
        return os.path.lexists(self.target)


def plan_jobs(inputs: Sequence[Path], out: Path) -> list[Job]:
    """One photo may go to a named file. Otherwise `out` is a folder, and trees are kept."""
    try:
        if len(inputs) == 1 and not inputs[0].is_dir() and out.suffix and not out.is_dir():
            check_writable_format(out.name)
            jobs = [Job(inputs[0], out)]
        elif out.is_file() or (out.suffix.lower() in ENCODINGS and not out.is_dir()):
            raise StyleForgeError(f"Several results need a folder, and {out} names a file.")
        else:
            jobs = [job for each in dict.fromkeys(inputs) for job in _into_folder(each, out)]
    except OSError as error:
        raise StyleForgeError(f"Cannot look at {error.filename}: {cause(error)}.") from error
    _refuse_losses(jobs)
    return jobs


def _into_folder(source: Path, out: Path) -> list[Job]:
    if not source.is_dir():
        return [Job(source, out / _writable(Path(source.name)))]
    files = find_images(source)
    if source.resolve() in out.resolve().parents:  # earlier results are not new photos
        files = [file for file in files if out.resolve() not in file.resolve().parents]
    if not files:
        raise StyleForgeError(f"There are no photos in {source}.")
    return [Job(file, out / _writable(file.relative_to(source))) for file in files]


def _writable(name: Path) -> Path:
    """a.jpg stays a.jpg; a.heic becomes a.heic.png, which a.png beside it does not."""
    return name if name.suffix.lower() in ENCODINGS else name.with_name(f"{name.name}.png")


def _refuse_losses(jobs: list[Job]) -> None:
    originals = {os.path.realpath(job.source) for job in jobs}
    owners: dict[str, Job] = {}
    for job in jobs:
        target = os.path.realpath(job.target)
        if target in originals:
            raise StyleForgeError(f"{job.target} is an original; choose another output.")
        if (owner := owners.setdefault(target, job)) is not job:
            raise StyleForgeError(
                f"{owner.source} and {job.source} would both be written to {job.target}."
            )
