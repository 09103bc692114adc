"""Paints many files. A pool of threads decodes and encodes while the calling thread paints."""

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from styleforge.errors import StyleForgeError
from styleforge.files import check_writable, remove_stale_parts, write_atomically
from styleforge.media.opening import peek
from styleforge.media.picture import Picture
from styleforge.media.reading import area
from styleforge.media.transfers import Pending
from styleforge.media.writing import start_encoding
from styleforge.pipeline.clip import paint_video
from styleforge.pipeline.image import ImagePipeline, painting_errors
from styleforge.pipeline.jobs import Job
from styleforge.pipeline.reports import Outcome, Progress
from styleforge.runtime.memory import free_memory
from styleforge.runtime.threads import cores

FILES_PER_THREAD = 3
"""For each thread one file is being decoded, one waits to be painted and one is being encoded."""
MEMORY_SHARE, MAX_BYTES = 0.1, 2**32
"""The files in flight get this much of the free memory, on the host and on a GPU. Torch never
returns the pinned part."""
BYTES_PER_PIXEL = 16
"""A file in flight holds the photo or the painting: as an image, as a tensor and as a file."""


def paint_files(
    jobs: Sequence[Job],
    pipeline: ImagePipeline,
    overwrite: bool,
    watch: Callable[[Job, Progress], object] = lambda job, progress: None,
) -> Generator[Outcome, None, None]:
    """Yields an outcome for each job: first those that need no work, then photos, then videos.

    `watch` is called after each frame of a video.
    """
    waiting: list[Job] = []
    for job in jobs:
        if job.error:
            yield job.outcome("failed", job.error)
        elif job.is_done and not overwrite:
            yield job.outcome("skipped")
        else:
            waiting.append(job)
    for folder in {job.target.parent for job in jobs if not job.error}:
        remove_stale_parts(folder)
    _check_folders(waiting)
    yield from _paint_photos([job for job in waiting if not job.is_video], pipeline)
    for job in waiting:
        if job.is_video:
            yield _paint_clip(job, pipeline, watch)


def _paint_clip(
    job: Job, pipeline: ImagePipeline, watch: Callable[[Job, Progress], object]
) -> Outcome:
    try:
        with contextlib.closing(paint_video(job.source, job.target, pipeline)) as reports:
            for report in reports:
                watch(job, report)
    except StyleForgeError as error:
        return job.outcome("failed", error)
    return job.outcome("painted").with_warnings(report.warnings)


def _paint_photos(jobs: list[Job], pipeline: ImagePipeline) -> Generator[Outcome, None, None]:
    if len(jobs) == 1:  # Nothing could overlap, and starting threads takes a millisecond.
        yield _paint_photo(jobs[0], pipeline)
        return
    # The headers take several times as long once the threads compete for the GIL.
    waiting = deque((job, area(header.size) if (header := peek(job.source)) else 0) for job in jobs)
    queue = _BatchQueue(pipeline)
    try:
        while waiting or queue.in_flight:
            while waiting and queue.start(*waiting[0]):
                waiting.popleft()
            if outcome := queue.advance():
                yield outcome
    finally:
        queue.stop()


def _paint_photo(job: Job, pipeline: ImagePipeline) -> Outcome:
    try:
        _write(job, _start_painting(job, pipeline.read(job.source), pipeline))
    except StyleForgeError as error:
        return job.outcome("failed", error)
    return job.outcome("painted")


def _start_painting(
    job: Job, photo: Picture, pipeline: ImagePipeline
) -> Pending[bytes | memoryview]:
    with painting_errors(job.source):
        result = pipeline(photo)
    return start_encoding(result, job.target.name, pipeline.options.quality)


def _write(job: Job, encoded: Pending[bytes | memoryview]) -> None:
    write_atomically(job.target, encoded())


def _check_folders(jobs: Iterable[Job]) -> None:
    """Raises if no result at all could be written, instead of failing for each file."""
    errors = []
    for folder in dict.fromkeys(job.target.parent for job in jobs):
        try:
            return check_writable(folder)
        except StyleForgeError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return None


class _BatchQueue:
    """Files pass through `_decoding` and `_encoding` in order."""

    def __init__(self, pipeline: ImagePipeline) -> None:
        self._pipeline, self._threads = pipeline, cores()
        self._pool = ThreadPoolExecutor(self._threads)
        free = min(map(free_memory, {torch.device("cpu"), pipeline.media_device}))
        room = min(MEMORY_SHARE * free, MAX_BYTES)
        self._max_pixels = room / BYTES_PER_PIXEL
        self._decoding: deque[tuple[Job, Future[Picture]]] = deque()
        self._encoding: deque[tuple[Job, Future[None]]] = deque()
        self.in_flight: dict[Job, int] = {}
        """Maps each job to its number of pixels."""

    def start(self, job: Job, pixels: int) -> bool:
        """Starts to decode, and returns False if the queue is full. An empty one takes any size."""
        if len(self.in_flight) >= FILES_PER_THREAD * self._threads:
            return False
        if self.in_flight and sum(self.in_flight.values()) + pixels > self._max_pixels:
            return False
        self.in_flight[job] = pixels
        self._decoding.append((job, self._pool.submit(self._pipeline.read, job.source)))
        return True

    def advance(self) -> Outcome | None:
        """Reports the oldest file if it is done, or else paints the next."""
        if self._decoding and not (self._encoding and self._encoding[0][1].done()):
            job, decoded = self._decoding.popleft()
            self._encoding.append((job, self._paint(job, decoded)))
            return None
        job, encoded = self._encoding.popleft()
        del self.in_flight[job]
        try:
            encoded.result()
        except StyleForgeError as error:
            return job.outcome("failed", error)
        return job.outcome("painted")

    def stop(self) -> None:
        """Drops the files that have not been painted, and waits until the others are written."""
        for _, decoded in self._decoding:
            decoded.cancel()
        self._pool.shutdown()

    def _paint(self, job: Job, decoded: Future[Picture]) -> Future[None]:
        try:
            encoded = _start_painting(job, decoded.result(), self._pipeline)
            with painting_errors(job.source):
                return self._pool.submit(_write, job, encoded)
        except StyleForgeError as error:
            failed: Future[None] = Future()
            failed.set_exception(StyleForgeError(str(error)))  # A traceback would hold the photo.
            return failed
