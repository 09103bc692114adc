"""The Many photos tab: `styleforge apply` on uploads, into a ZIP file."""

import contextlib
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from styleforge.files import slug
from styleforge.media import JPEG_QUALITY
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.jobs import Job, plan_batch
from styleforge.web import readouts
from styleforge.web.forms import JobForm, Look, Upload
from styleforge.web.hosting.jobs import Stopped, Work
from styleforge.web.hosting.limits import OWN_GPU
from styleforge.web.hosting.runner import Runner
from styleforge.web.publishing import publish_file, url
from styleforge.web.service import Visit


class ManyForm(Look, JobForm):
    photos: list[Upload] = Field(max_length=2 * OWN_GPU.photos)
    """The limits refuse too many in words. This bounds the work of checking them."""
    quality: int = JPEG_QUALITY


def start(visit: Visit, form: ManyForm) -> Work:
    uploads = [Path(each.path) for each in form.photos]
    pipeline = form.pipeline(visit, quality=form.quality)
    visit.runner.limits.admit_photos(uploads, pipeline)
    return _paint(visit.runner, uploads, pipeline)


def _paint(runner: Runner, uploads: list[Path], pipeline: ImagePipeline) -> Work:
    """A batch that is stopped gives a ZIP file of the photos that were painted by then."""
    with TemporaryDirectory() as folder:
        out, stopped = Path(folder, "painted"), ""
        jobs, errors = _jobs(uploads, out), []
        try:
            yield readouts.progress(0, len(jobs), "Getting ready.")
            with contextlib.closing(runner.paint_files(jobs, pipeline)) as outcomes:
                for done, outcome in enumerate(outcomes, 1):
                    errors += [outcome.error] if outcome.error else []
                    line = f"Painted {done - len(errors)} of {len(jobs)}."
                    yield readouts.progress(done, len(jobs), line) + readouts.warnings(*errors)
        except Stopped as stop:
            stopped = str(stop)
        painted = sum(job.target.exists() for job in jobs)
        line = f"{stopped} Painted {painted} of {len(jobs)} in {pipeline.blend.caption}.".strip()
        status = readouts.note(line) + readouts.settings(pipeline) + readouts.warnings(*errors)
        if not painted:
            return {"stopped": line} if stopped else {"status": status}
        stem = f"{folder}/photos-{slug(pipeline.blend.name, 'style')}"
        packed = publish_file(Path(shutil.make_archive(stem, "zip", out)))
    return {"status": status, "downloads": {"zip": url(packed)}, "stopped": stopped}


def _jobs(uploads: list[Path], out: Path) -> list[Job]:
    """Plans a job for each upload. Output names are numbered where uploads share a name."""
    out.mkdir()
    jobs: dict[str, Job] = {}
    for number, upload in enumerate(uploads, 1):
        (job,) = plan_batch([upload], out).jobs
        # A video is made to fail like any other non-picture, since it has its own tab and limits.
        source, target = job.source, job.target.with_suffix(".png") if job.is_video else job.target
        while target.name.lower() in jobs:
            target = target.with_stem(f"{target.stem}-{number}")
        jobs[target.name.lower()] = Job(source, target)
    return list(jobs.values())
