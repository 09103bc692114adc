"""Handles a request for the page or the API, from the upload to its files."""

import contextlib
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from torch import Tensor

from styleforge.media.picture import Picture
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.passes import NetworkInput
from styleforge.timing.comparison import GPU_TIMING_SECONDS, ONE_ROUND, Comparison, time_network
from styleforge.timing.stopwatch import Stopwatch
from styleforge.web.hosting import durations
from styleforge.web.hosting.runner import Runner
from styleforge.web.memo import Memo
from styleforge.web.photos import Photo, read_photo
from styleforge.web.publishing import publish
from styleforge.web.result import Result

DEFAULT_SIDE = 1024


class _Output(NamedTuple):
    timed: Comparison[Tensor]
    prepare_ms: float


@dataclass(frozen=True)
class Visit:
    """Where a request is painted, and what is kept for its visitor."""

    runner: Runner
    memo: Memo = field(default_factory=Memo)
    watch: Stopwatch = field(default_factory=Stopwatch)
    """It has run since the request arrived."""
    timing_seconds: float = GPU_TIMING_SECONDS
    """How long a GPU may repeat the network, to time it. With 0 it runs once."""


class Request:
    """The paintings of one photo."""

    def __init__(self, visit: Visit, upload: str) -> None:
        self.runner, self.memo, self._watch = visit.runner, visit.memo, visit.watch
        self.upload, self._timing_seconds = upload, visit.timing_seconds

    def paint(
        self,
        pipeline: ImagePipeline,
        formats: Sequence[str],
        against: Sequence[str] = (),
        afresh: bool = False,
        ahead: Iterable[ImagePipeline] = (),
    ) -> Result:
        """Paints and times the photo, and publishes the results in `formats`.

        The network runs only if it must, or `afresh`. A borrowed GPU then also paints the pipelines
        `ahead`, which share this one's options, since each loan counts against a daily cap.
        """
        watch = self._watch
        lap = partial(watch.lap, device=pipeline.media_device)
        photo, pixels = self._read(pipeline, "torch" if against else None)
        lap("recall" if photo.is_repeat else "decode")

        def compute() -> Result:
            lap("wait")
            kept = None if afresh else self._kept(photo.picture, pipeline, against)
            timed, prepare_ms = kept or self._run(
                photo.picture, pixels, pipeline, against, ahead, watch
            )
            pictures = {
                name: pipeline.adjustments.after_network(output, photo.picture)
                for name, output in timed.images.items()
                if name in ("fused", "torch")
            }
            lap("finish")
            result = Result(pipeline, self.upload, photo.picture, timed, watch, pictures)
            result.before_network_ms, result.is_repeat = photo.ms + prepare_ms, bool(kept)
            for format in formats:
                for name, picture in pictures.items():
                    stem = f"{result.stem}-{name}" if against else result.stem
                    result.files.setdefault(name, {})[format] = publish(picture, stem, format)
                lap(format)
            return result

        return self.runner.run_here(compute)

    def paint_tiles(
        self, pipelines: Sequence[ImagePipeline]
    ) -> Generator[tuple[str, Image.Image], None, None]:
        """Yields each pipeline's caption and painting, in order. They must share their options."""
        (photo, *_), pixels = self._read(first := pipelines[0])
        kept = {each: self._kept(photo, each) for each in pipelines}
        missing = [each for each in pipelines if kept[each] is None]

        def fresh() -> Generator[Comparison[Tensor], None, None]:
            if missing:
                prepared = self.runner.run_here(first.adjustments.before_network, photo)
                sizes = len(prepared.passes)
                seconds = durations.painting(len(missing) * pixels, first.backend, sizes)
                yield from self.runner.stream(seconds, _run_once_each, prepared, missing)

        def tile(pipeline: ImagePipeline, output: _Output) -> Image.Image:
            (painted,) = output.timed.images.values()
            return pipeline.adjustments.after_network(painted, photo).image()

        with contextlib.closing(fresh()) as runs:
            for each in pipelines:
                output = kept[each] or self._keep(photo, each, (), _Output(next(runs), 0))
                yield each.blend.caption, self.runner.run_here(tile, each, output)
            next(runs, None)  # A stream that is closed before its end counts as a failed loan.

    def _read(self, pipeline: ImagePipeline, backend: str | None = None) -> tuple[Photo, int]:
        """Returns the photo, and the number of pixels that the network gets in all passes."""
        pixels = self.runner.limits.admit_photo(Path(self.upload), pipeline)
        admit = partial(pipeline.admit, self.upload, backend=backend)
        how = pipeline.media_device, pipeline.options.max_side, pipeline.controls.keep_metadata
        return read_photo(self.memo, self.upload, *how, admit), pixels

    def _run(
        self,
        photo: Picture,
        pixels: int,
        pipeline: ImagePipeline,
        against: Sequence[str],
        ahead: Iterable[ImagePipeline],
        watch: Stopwatch,
    ) -> _Output:
        prepared = pipeline.adjustments.before_network(photo)
        watch.lap("prepare", photo.device)
        sizes = len(prepared.passes)
        each_seconds = durations.ahead(pixels, pipeline.backend, sizes)
        unseen = (
            each
            for each in ahead
            if each.blend != pipeline.blend and self._kept(photo, each) is None
        )
        others = list(islice(unseen, self.runner.borrows * int(durations.AHEAD / each_seconds)))
        if self._timing_seconds:
            seconds = durations.timing(pixels, [pipeline.backend, *against], sizes)
        else:
            seconds = durations.painting(pixels, pipeline.backend, sizes)
        seconds += len(others) * each_seconds
        (timed, *rest), theirs = self.runner.run(
            seconds, _time_each, prepared, pipeline, against, others, watch, self._timing_seconds
        )
        vars(watch).update(vars(theirs))  # A worker process had a copy.
        watch.lap("download")
        prepare_ms = watch.stages_ms["prepare"]
        for other, each in zip(others, rest, strict=True):
            self._keep(photo, other, (), _Output(each, prepare_ms))
        return self._keep(photo, pipeline, against, _Output(timed, prepare_ms))

    def _kept(
        self, photo: Picture, pipeline: ImagePipeline, against: Sequence[str] = ()
    ) -> _Output | None:
        return self.memo.get(self._key(photo, pipeline, against))

    def _keep(
        self, photo: Picture, pipeline: ImagePipeline, against: Sequence[str], output: _Output
    ) -> _Output:
        size = sum(each.nbytes for each in output.timed.images.values())
        self.memo.put(self._key(photo, pipeline, against), output, size)
        return output

    def _key(self, photo: Picture, pipeline: ImagePipeline, against: Sequence[str]) -> Hashable:
        """Names all that the network's output depends on."""
        given = self.upload, pipeline.options.max_side, pipeline.adjustments.passes(photo.size)
        return given, pipeline.blend, pipeline.network, pipeline.device, pipeline.backend, *against


def _time_each(
    prepared: NetworkInput,
    pipeline: ImagePipeline,
    against: Sequence[str],
    ahead: Sequence[ImagePipeline],
    watch: Stopwatch,
    seconds: float,
) -> tuple[list[Comparison[Tensor]], Stopwatch]:
    watch.lap("wait")
    prepared = prepared.to(pipeline.device)
    watch.lap("upload", pipeline.device)
    timed = [time_network(prepared, pipeline, against, seconds)]
    watch.lap("network", pipeline.device)
    for each in ahead:
        timed.append(time_network(prepared, each, seconds=ONE_ROUND))
        watch.lap("ahead", pipeline.device)
    return [each.map(lambda output: output.to(pipeline.media_device)) for each in timed], watch


def _run_once_each(
    prepared: NetworkInput, pipelines: Sequence[ImagePipeline]
) -> Iterator[Comparison[Tensor]]:
    return (time_network(prepared, each, seconds=0) for each in pipelines)
