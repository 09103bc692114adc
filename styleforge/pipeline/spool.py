"""Paints a batch or a clip on a borrowed GPU, which is held only while the network runs.

The server prepares all pictures into a file, a worker paints that file in place, and the server
finishes the results. The sources are decoded twice, which is cheaper than keeping them.
"""

import itertools
import math
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.media.picture import CPU
from styleforge.media.reading import Size, area
from styleforge.media.writing import write_image
from styleforge.pipeline.clip import last_report
from styleforge.pipeline.frames import FramePipeline, FrameTiming
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.jobs import Job
from styleforge.pipeline.reports import Outcome, Progress


class Spool:
    """Prepared pictures in a file. It can be pickled, and sent to another process."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.sizes: list[Size] = []
        self.timings: list[FrameTiming] = []
        """One for each frame of a clip. Photos have none."""

    @property
    def pixels(self) -> int:
        return sum(map(area, self.sizes))

    def add(self, pixels: Tensor) -> None:
        with self._file.open("ab") as file:
            file.write(pixels.numpy().data)
        self.sizes.append((pixels.shape[2], pixels.shape[1]))

    def __iter__(self) -> Iterator[Tensor]:
        """Yields each picture as uint8 (1, H, W, 3). Writing to one writes to the file."""
        shapes = [(1, height, width, 3) for width, height in self.sizes]
        starts = itertools.accumulate(map(math.prod, shapes), initial=0)
        for shape, start in zip(shapes, starts, strict=False):
            yield torch.from_numpy(np.memmap(self._file, np.uint8, "r+", start, shape))


InWorker = Callable[[Callable[..., Any], Spool, ImagePipeline], Any]
"""Calls a function on a spool and a pipeline where the GPU is, and returns its result."""


def paint_video(
    source: Path, target: Path, stills: ImagePipeline, in_worker: InWorker
) -> Generator[Progress, None, None]:
    from styleforge.media.video.reading import open_clip  # Photos do not need PyAV.
    from styleforge.media.video.writing import start_frame, writing

    pipeline, max_side = FramePipeline(stills), stills.options.max_side
    adjust = pipeline.adjustments
    with tempfile.TemporaryDirectory() as folder:
        spool = Spool(Path(folder, "frames"))
        with open_clip(source, max_side) as clip:
            for frame in clip.frames:
                spool.add(pixels := adjust.before_network(frame.stage(CPU).to(CPU)))
                spool.timings.append(FrameTiming.start(pixels, frame.time)())
        ran = in_worker(_paint_frames, spool, pipeline)
        report = Progress(0, 0.0, float(frame.time + frame.duration), *ran)
        keep_metadata = stills.controls.keep_metadata
        with open_clip(source, max_side) as clip, writing(target, clip, keep_metadata) as writer:
            for (stage, time, duration), pixels in zip(clip.frames, spool, strict=True):
                result = adjust.after_network(pixels, stage(CPU).to(CPU))
                writer.write(start_frame(result)(), time, duration)
                report = report._replace(frames=report.frames + 1, seconds=float(time + duration))
                yield report
    yield last_report(report, clip, stills)


def paint_files(
    jobs: Sequence[Job], pipeline: ImagePipeline, in_worker: InWorker
) -> Generator[Outcome, None, None]:
    with tempfile.TemporaryDirectory() as folder:
        spool, readable = Spool(Path(folder, "photos")), []
        for job in jobs:
            try:
                spool.add(pipeline.adjustments.before_network(pipeline.read(job.source)))
                readable.append(job)
            except StyleForgeError as error:
                yield job.outcome("failed", error)
        if readable:
            in_worker(_paint_photos, spool, pipeline)
        for job, pixels in zip(readable, spool, strict=True):
            result = pipeline.adjustments.after_network(pixels, pipeline.read(job.source))
            write_image(result, job.target, pipeline.options.quality)
            yield job.outcome("painted")


def _paint_photos(spool: Spool, pipeline: ImagePipeline) -> None:
    for pixels in spool:
        pixels.copy_(pipeline.paint(pixels))


def _paint_frames(spool: Spool, pipeline: FramePipeline) -> tuple[str, str]:
    """Returns the network and the backend that ran."""
    for pixels, timing in zip(spool, spool.timings, strict=True):
        pipeline.advance(timing)
        pixels.copy_(pipeline.paint(pixels))
    return pipeline.stylizer.network, pipeline.stylizer.backend
