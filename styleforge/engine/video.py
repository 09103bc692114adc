"""A clip through one easel. Other threads decode and encode while this one paints."""

import contextlib
import logging
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from styleforge.engine.easel import Easel, about
from styleforge.engine.reel import Prepared, Reel, shimmer_warning
from styleforge.errors import StyleForgeError
from styleforge.files import check_writable
from styleforge.media.batch import refuse_originals
from styleforge.media.video.clip import Frame
from styleforge.media.video.formats import format_of

log = logging.getLogger(__name__)

T = TypeVar("T")

IN_FLIGHT = 4
"""Frames on their way to the network, and as many on their way from it."""


class Progress(NamedTuple):
    frames: int
    seconds: float
    """Of the clip, painted so far."""
    total_seconds: float | None
    """None while the file has not said."""
    network: str
    backend: str


def paint_video(source: Path, target: Path, easel: Easel) -> Generator[Progress, None, None]:
    """A report for each frame, and one more once `target` is there. Close it to cancel."""
    from styleforge.media.video.reading import open_clip  # PyAV, which photos do without
    from styleforge.media.video.writing import to_frame, writing

    format_of(target)
    refuse_originals([target], [source])
    check_writable(target.parent)
    if warning := shimmer_warning(easel):
        log.warning("%s", warning)

    def prepare(frame: Frame) -> tuple[Prepared, Fraction, Fraction]:
        return reel.prepare(frame.picture()), frame.time, frame.duration

    def write(finished: Future[Any], time: Fraction, duration: Fraction) -> None:
        writer.write(finished.result(), time, duration)

    with (
        open_clip(source, easel.max_side) as clip,
        writing(target, clip) as writer,
        _threads(2 * IN_FLIGHT) as pool,
        _threads(1) as decoder,
        _threads(1) as encoder,
    ):
        reel, last = Reel(easel), Fraction(0)
        report = Progress(0, 0.0, clip.seconds, reel.stylizer.network, reel.stylizer.backend)
        written: deque[Future[None]] = deque()
        for prepared in _ahead((pool.submit(prepare, frame) for frame in clip.frames), decoder):
            frame, time, duration = prepared.result()
            try:
                painted = reel.paint(frame, float(time - last))
            except StyleForgeError as error:
                raise about(source, error) from None
            finished = pool.submit(lambda painted: to_frame(painted()), painted)
            written.append(encoder.submit(write, finished, time, duration))
            if len(written) > IN_FLIGHT:
                written.popleft().result()
            last = time
            report = report._replace(frames=report.frames + 1, seconds=float(time + duration))
            yield report
        for each in written:
            each.result()
    yield report._replace(total_seconds=report.seconds)


def _ahead(items: Iterator[T], thread: ThreadPoolExecutor) -> Iterator[T]:
    """The same items, of which `thread` has the next few ready."""

    def fetch() -> Future[T | None]:
        return thread.submit(lambda: next(items, None))

    coming = deque(fetch() for _ in range(IN_FLIGHT))
    while (item := coming.popleft().result()) is not None:
        coming.append(fetch())
        yield item


@contextlib.contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """At the end they finish what they have begun, and drop the rest."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
