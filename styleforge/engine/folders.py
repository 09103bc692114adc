"""Many files through one easel. Other threads decode and encode while this one paints."""

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from styleforge.engine.easel import Easel, about
from styleforge.engine.transfers import download, stage, upload
from styleforge.engine.video import Progress, paint_video
from styleforge.errors import StyleForgeError
from styleforge.files import check_writable
from styleforge.media.batch import Job
from styleforge.media.reading import area, peek
from styleforge.media.writing import write_image
from styleforge.runtime.devices import cores
from styleforge.runtime.memory import free_memory

FILES_PER_THREAD = 3
"""Under way at once: being decoded, waiting to be painted, and being encoded."""
MEMORY_SHARE, MAX_BYTES = 0.1, 2**32
"""Of the host's free memory, for those files. Half of it is pinned, which torch never returns."""
BYTES_PER_PIXEL = 16
"""Of a file under way: the photo and the painting, each as an image and as a tensor."""


class Outcome(NamedTuple):
    source: Path
    target: Path
    status: Literal["painted", "skipped", "failed"]
    error: str | None = None


def paint_files(
    jobs: Sequence[Job], easel: Easel, overwrite: bool,
    watch: Callable[[Job, Progress], object] = lambda job, progress: None,
) -> Generator[Outcome, None, None]:  # fmt: skip
    """An outcome for each job: first those that are skipped, then the photos, then the videos.

    `watch` follows a video frame by frame.
    """
    waiting: list[Job] = []
    for job in jobs:
        if job.is_done and not overwrite:
            yield Outcome(*job, "skipped")
        else:
            waiting.append(job)
    _check_folders(waiting)
    yield from _paint_photos(deque(job for job in waiting if not job.is_video), easel)
    for job in waiting:
        if job.is_video:
            yield _paint_clip(job, easel, watch)


def _paint_clip(job: Job, easel: Easel, watch: Callable[[Job, Progress], object]) -> Outcome:
    try:
        with contextlib.closing(paint_video(*job, easel)) as reports:
            for report in reports:
                watch(job, report)
    except StyleForgeError as error:
        return Outcome(*job, "failed", str(error))
    return Outcome(*job, "painted")


def _paint_photos(waiting: deque[Job], easel: Easel) -> Generator[Outcome, None, None]:
    line = _Line(easel)
    try:
        while waiting or line.under_way:
            while waiting and line.start(waiting[0]):
                waiting.popleft()
            if outcome := line.advance():
                yield outcome
    finally:
        line.stop()


def _check_folders(jobs: Iterable[Job]) -> None:
    """Raise if no result at all could be written, rather than find that out for each."""
    errors = []
    for folder in dict.fromkeys(job.target.parent for job in jobs):
        try:
            return check_writable(folder)
        except StyleForgeError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return None


class _Line:
    """Files pass through `_decoding` and `_encoding` in order."""

    def __init__(self, easel: Easel) -> None:
        self._easel, self._threads = easel, cores()
        self._pool = ThreadPoolExecutor(self._threads)
        room = min(MEMORY_SHARE * free_memory(torch.device("cpu")), MAX_BYTES)
        self._max_pixels = room / BYTES_PER_PIXEL
        self._decoding: deque[tuple[Job, Future[tuple[Image.Image, Tensor]]]] = deque()
        self._encoding: deque[tuple[Job, Future[None]]] = deque()
        self._next: tuple[Job, int] | None = None
        self.under_way: dict[Job, int] = {}
        """With their pixels."""

    def start(self, job: Job) -> bool:
        """Unless the line is full. An empty one takes a file of any size."""
        if len(self.under_way) >= FILES_PER_THREAD * self._threads:
            return False
        if self._next is None or self._next[0] != job:
            header = peek(job.source)
            self._next = job, area(header.size) if header else 0
        pixels = self._next[1]
        if self.under_way and sum(self.under_way.values()) + pixels > self._max_pixels:
            return False
        self.under_way[job] = pixels
        self._decoding.append((job, self._pool.submit(self._decode, job)))
        return True

    def advance(self) -> Outcome | None:
        """Report the oldest file if it is done, or else paint the next."""
        if self._decoding and not (self._encoding and self._encoding[0][1].done()):
            job, decoded = self._decoding.popleft()
            self._encoding.append((job, self._paint(job, decoded)))
            return None
        job, encoded = self._encoding.popleft()
        del self.under_way[job]
        try:
            encoded.result()
        except StyleForgeError as error:
            return Outcome(*job, "failed", str(error))
        return Outcome(*job, "painted")

    def stop(self) -> None:
        """What has been painted is still written."""
        for _, decoded in self._decoding:
            decoded.cancel()
        self._pool.shutdown()

    def _decode(self, job: Job) -> tuple[Image.Image, Tensor]:
        photo = self._easel.read(job.source)
        return photo, stage(self._easel.controls.prepare(photo), self._easel.device)

    def _paint(self, job: Job, decoded: Future[tuple[Image.Image, Tensor]]) -> Future[None]:
        try:
            photo, staged = decoded.result()
        except StyleForgeError as error:
            return _failed(error)
        try:
            painted = download(self._easel.stylizer(upload(staged, self._easel.device)))
        except StyleForgeError as error:
            return _failed(about(job.source, error))
        finish = self._easel.controls.finish
        return self._pool.submit(lambda: write_image(finish(painted(), photo), job.target))


def _failed(error: StyleForgeError) -> Future[None]:
    future: Future[None] = Future()
    future.set_exception(error)
    return future
