"""The Video tab: `styleforge apply` on an uploaded clip."""

import contextlib
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from styleforge.files import slug
from styleforge.pipeline.image import ImagePipeline
from styleforge.web import readouts
from styleforge.web.forms import JobForm, Look, Upload
from styleforge.web.hosting.jobs import Work
from styleforge.web.hosting.runner import Runner
from styleforge.web.publishing import publish_file, url
from styleforge.web.service import Visit


class VideoForm(Look, JobForm):
    clip: Upload


def start(visit: Visit, form: VideoForm) -> Work:
    source, pipeline = Path(form.clip.path), form.pipeline(visit)
    visit.runner.limits.admit_clip(source, pipeline)
    return _paint(visit.runner, source, pipeline)


def _paint(runner: Runner, source: Path, pipeline: ImagePipeline) -> Work:
    yield readouts.progress(0, 1, "Getting ready.")
    stem = f"{slug(source.stem, 'clip')}-{slug(pipeline.blend.name, 'style')}"
    with TemporaryDirectory() as folder:
        target, began = Path(folder, f"{stem}.mp4"), time.perf_counter()
        with contextlib.closing(runner.paint_video(source, target, pipeline)) as reports:
            for report in reports:
                yield readouts.clip_progress(report, seconds := time.perf_counter() - began)
        file = url(publish_file(target))
    status = readouts.clip_done(report, seconds, source.name, pipeline)
    return {"pictures": [file], "status": status, "downloads": {"mp4": file}}
