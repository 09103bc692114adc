"""Paints a batch or a clip on a borrowed GPU, which is held only while the network runs.

The server prepares all pictures into a file, a worker paints that file in place, and the server
finishes the results. The sources are decoded twice, which is cheaper than keeping them.
"""

import itertools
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
from styleforge.pipeline.passes import NetworkInput
from styleforge.pipeline.reports import Outcome, Progress


class Spool:
    """Prepared pictures in a file. It can be pickled, and sent to another process.

    Each has a slot as large as its output, which overwrites it.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._passes: list[tuple[Size, ...]] = []
        self.timings: list[FrameTiming] = []
        """One for each frame of a clip. Photos have none."""

    @property
    def sizes(self) -> list[Size]:
        """The size of every pass over every picture."""
        return [size for passes in self._passes for size in passes]

    @property
    def pixels(self) -> int:
        return sum(map(area, self.sizes))

    def add(self, prepared: NetworkInput) -> None:
        with self._file.open("ab") as file:
            file.write(prepared.pixels.numpy().data)
            # A hole in the file would turn a full disk into a SIGBUS in the worker.
            file.write(bytes(_bytes(prepared.passes[-1]) - prepared.pixels.nbytes))
        self._passes.append(prepared.passes)

    def __iter__(self) -> Iterator[tuple[NetworkInput, Tensor]]:
        """Yields each slot as an input and as an output. Writing to one writes to the file."""
        starts = itertools.accumulate((_bytes(passes[-1]) for passes in self._passes), initial=0)
        for passes, start in zip(self._passes, starts, strict=False):
            slot = np.memmap(self._file, np.uint8, "r+", start, _bytes(passes[-1]))
            yield NetworkInput(_view(slot, passes[0]), passes), _view(slot, passes[-1])


def _bytes(size: Size) -> int:
    return 3 * area(size)


def _view(slot: np.ndarray, size: Size) -> Tensor:
    return torch.from_numpy(slot[: _bytes(size)]).view(1, size[1], size[0], 3)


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
                spool.add(prepared := adjust.before_network(frame.stage(CPU).to(CPU)))
                spool.timings.append(FrameTiming.start(prepared.pixels, frame.time)())
        ran = in_worker(_paint_frames, spool, pipeline)
        report = Progress(0, 0.0, float(frame.time + frame.duration), *ran)
        keep_metadata = stills.controls.keep_metadata
        with open_clip(source, max_side) as clip, writing(target, clip, keep_metadata) as writer:
            for (stage, time, duration), (_, output) in zip(clip.frames, spool, strict=True):
                result = adjust.after_network(output, stage(CPU).to(CPU))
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
        for job, (_, output) in zip(readable, spool, strict=True):
            result = pipeline.adjustments.after_network(output, pipeline.read(job.source))
            write_image(result, job.target, pipeline.options.quality)
            yield job.outcome("painted")


def _paint_photos(spool: Spool, pipeline: ImagePipeline) -> None:
    for prepared, output in spool:
        output.copy_(pipeline.paint(prepared))


def _paint_frames(spool: Spool, pipeline: FramePipeline) -> tuple[str, str]:
    """Returns the network and the backend that ran."""
    for (prepared, output), timing in zip(spool, spool.timings, strict=True):
        pipeline.advance(timing)
        output.copy_(pipeline.paint(prepared))
    return pipeline.stylizer.network, pipeline.stylizer.backend
