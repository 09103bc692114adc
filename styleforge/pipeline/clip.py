"""Paints a clip. Other threads decode and encode while the calling thread paints."""

import contextlib
import itertools
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

from styleforge.files import check_writable, refuse_originals, remove_stale_parts
from styleforge.media.opening import NO_MEMORY, unreadable
from styleforge.media.picture import Picture
from styleforge.media.transfers import Pending
from styleforge.media.video.clip import Clip, Frame, Staged
from styleforge.media.video.formats import format_of
from styleforge.pipeline.frames import FramePipeline, shimmer_warning
from styleforge.pipeline.image import ImagePipeline, painting_errors
from styleforge.pipeline.reports import Progress
from styleforge.runtime.memory import out_of_memory_as
from styleforge.runtime.threads import cores

log = logging.getLogger(__name__)

T = TypeVar("T")
_Timed = tuple[T, Fraction, Fraction]
"""A frame at some stage, with its time and its duration."""

IN_FLIGHT = 4
"""This many frames are on their way to the network, and as many on their way from it."""
IN_FLIGHT_ON_GPU = 12
"""The encoder takes frames in bursts, and a GPU paints several during each of its pauses."""
AHEAD_ON_GPU = 6
"""This many frames can be queued on a GPU, to keep it busy while the encoder has all the cores."""


def paint_video(
    source: Path, target: Path, stills: ImagePipeline
) -> Generator[Progress, None, None]:
    """Yields a report for each frame, and one more once `target` is there. Close it to cancel."""
    from styleforge.media.video.reading import open_clip  # Photos do not need PyAV.
    from styleforge.media.video.writing import start_frame, writing

    format_of(target)
    refuse_originals([target], [source, *stills.blend.files])
    check_writable(target.parent)
    remove_stale_parts(target.parent)
    if warning := shimmer_warning(stills):
        log.warning("%s", warning)
    pipeline = FramePipeline(stills)
    on_gpu = pipeline.media_device.type == "cuda"
    in_flight, ahead = (IN_FLIGHT_ON_GPU, AHEAD_ON_GPU) if on_gpu else (IN_FLIGHT, 1)

    def stage(frame: Frame) -> _Timed[Staged]:
        with out_of_memory_as(str(unreadable(source, NO_MEMORY))):
            return frame.stage(pipeline.media_device), frame.time, frame.duration

    def prepare(coming: Future[_Timed[Staged]]) -> _Timed[Callable[[], Picture]]:
        staged, time, duration = coming.result()
        with painting_errors(source):
            return pipeline.prepare_frame(staged, time), time, duration

    def write(painted: Pending[Any], time: Fraction, duration: Fraction) -> None:
        writer.write(painted(), time, duration)

    with (
        open_clip(source, stills.options.max_side) as clip,
        writing(target, clip, stills.controls.keep_metadata) as writer,
        _threads(min(IN_FLIGHT, cores())) as pool,
        _threads(1) as decoder,
        _threads(1) as encoder,
    ):
        pipeline.admit(source, clip.size)
        stylizer = pipeline.stylizer
        report = Progress(0, 0.0, clip.seconds, stylizer.network, stylizer.backend)
        written: deque[Future[None]] = deque()
        staged = _prefetch((pool.submit(stage, f) for f in clip.frames), decoder, in_flight)
        for paint, time, duration in _ahead(map(prepare, staged), ahead):
            with painting_errors(source):
                painted = start_frame(paint())
            written.append(encoder.submit(write, painted, time, duration))
            if len(written) > in_flight:
                written.popleft().result()
            report = report._replace(frames=report.frames + 1, seconds=float(time + duration))
            yield report
        for each in written:
            each.result()
    yield last_report(report, clip, stills)


def last_report(report: Progress, clip: Clip, stills: ImagePipeline) -> Progress:
    """Completes the report on a clip that has been written, and logs what was lost."""
    for loss in clip.warnings:
        log.warning("%s", loss)
    warnings = filter(None, [shimmer_warning(stills), *clip.warnings])
    return report._replace(total_seconds=report.seconds).with_warnings(warnings)


def _prefetch(items: Iterator[T], thread: ThreadPoolExecutor, count: int) -> Iterator[T]:
    """Yields the same items, while `thread` fetches the next `count`."""

    def fetch() -> Future[T | None]:
        return thread.submit(lambda: next(items, None))

    coming = deque(fetch() for _ in range(count))
    while (item := coming.popleft().result()) is not None:
        coming.append(fetch())
        yield item


def _ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """Yields each item only once the next `count` have been made."""
    held = deque(itertools.islice(items, count))
    for item in items:
        held.append(item)
        yield held.popleft()
    yield from held


@contextlib.contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Yields a pool that, on exit, finishes the tasks that it has begun and cancels the rest."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
