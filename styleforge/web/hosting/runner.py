"""Where a server's networks run. Whatever computes goes through its runner."""

import contextlib
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch

from styleforge.errors import StyleForgeError
from styleforge.pipeline.batch import Outcome, paint_files
from styleforge.pipeline.clip import Progress, paint_video
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.jobs import Job
from styleforge.web.hosting import worker
from styleforge.web.hosting.limits import limits_for

T = TypeVar("T")


class NoGpu(StyleForgeError):
    """The platform would not lend one, most often because the visitor's quota is spent."""


class Runner:
    """On a device of the server's own, one request at a time.

    A job comes with the `seconds` that it may need, for a runner that has to borrow its GPU.
    """

    borrows = False
    at_once = 1
    """Single pictures that may be under way."""
    spare: "Runner | None" = None
    """For a visitor who gets `NoGpu`."""

    def __init__(self, device: torch.device, is_public: bool = False) -> None:
        self.device, self.limits = device, limits_for(device, is_public)

    def run(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        return worker.run(function, *arguments)

    def stream(
        self, seconds: float, function: Callable[..., Iterable[T]], *arguments: Any
    ) -> Generator[T, None, None]:
        """A long job, part by part, from a generator function. Close it to cancel."""
        return worker.in_turns(function(*arguments))

    def paint_video(
        self, source: Path, target: Path, pipeline: ImagePipeline
    ) -> Generator[Progress, None, None]:
        return worker.in_turns(paint_video(source, target, pipeline))

    def paint_files(
        self, jobs: Sequence[Job], pipeline: ImagePipeline
    ) -> Generator[Outcome, None, None]:
        return worker.in_turns(paint_files(jobs, pipeline, overwrite=True))


@contextlib.contextmanager
def out_of_memory_explained() -> Iterator[None]:
    """The engine explains its own. This is for the rest: decoding, learning, measuring."""
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        traceback.clear_frames(error.__traceback__)  # they hold what filled the memory
        raise StyleForgeError(
            "The server ran out of memory; choose a smaller output size, or try again later."
        ) from error
