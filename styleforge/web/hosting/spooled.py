"""A clip or a batch of photos by way of a spool: decode, borrow the GPU once, encode."""

import tempfile
from collections.abc import Generator, Sequence
from fractions import Fraction
from pathlib import Path

from styleforge.engine.easel import Easel
from styleforge.engine.folders import Outcome
from styleforge.engine.video import Progress
from styleforge.errors import StyleForgeError
from styleforge.media.batch import Job
from styleforge.media.video.cuts import Cuts, glance
from styleforge.media.writing import write_image
from styleforge.web.hosting import durations
from styleforge.web.hosting.runner import Runner
from styleforge.web.hosting.spool import Beat, Spool, paint_frames, paint_photos


def paint_video(
    runner: Runner, source: Path, target: Path, easel: Easel
) -> Generator[Progress, None, None]:
    """The frames are decoded twice, which is cheaper than keeping them for the controls."""
    from styleforge.media.video.reading import open_clip  # PyAV, which photos do without
    from styleforge.media.video.writing import to_frame, writing

    with tempfile.TemporaryDirectory() as folder:
        spool, cuts, last = Spool(Path(folder, "frames")), Cuts(), Fraction(0)
        with open_clip(source, easel.max_side) as clip:
            for frame in clip.frames:
                small, seconds = easel.controls.prepare(frame.picture()), float(frame.time - last)
                spool.add(small, Beat(seconds, cuts.is_cut(glance(small), seconds)))
                last = frame.time
        needed = durations.painting(spool.pixels, easel.backend)
        ran = runner.run(needed, paint_frames, spool, easel)
        report = Progress(0, 0.0, float(last + frame.duration), *ran)
        with open_clip(source, easel.max_side) as clip, writing(target, clip) as writer:
            for (picture, time, duration), pixels in zip(clip.frames, spool, strict=True):
                writer.write(to_frame(easel.controls.finish(pixels, picture())), time, duration)
                report = report._replace(frames=report.frames + 1, seconds=float(time + duration))
                yield report
    yield report


def paint_files(
    runner: Runner, jobs: Sequence[Job], easel: Easel
) -> Generator[Outcome, None, None]:
    with tempfile.TemporaryDirectory() as folder:
        spool, readable = Spool(Path(folder, "photos")), []
        for job in jobs:
            try:
                spool.add(easel.controls.prepare(easel.read(job.source)))
                readable.append(job)
            except StyleForgeError as error:
                yield Outcome(*job, "failed", str(error))
        if readable:
            needed = durations.painting(spool.pixels, easel.backend, len(set(spool.sizes)))
            runner.run(needed, paint_photos, spool, easel)
        for job, pixels in zip(readable, spool, strict=True):
            write_image(easel.controls.finish(pixels, easel.read(job.source)), job.target)
            yield Outcome(*job, "painted")
