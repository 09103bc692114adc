"""The runner, which decides where a server's networks run. All computing goes through it."""

import contextlib
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch

from styleforge.errors import StyleForgeError
from styleforge.pipeline.batch import paint_files
from styleforge.pipeline.clip import paint_video
from styleforge.pipeline.image import ImagePipeline, media_device
from styleforge.pipeline.jobs import Job
from styleforge.pipeline.reports import Outcome, Progress
from styleforge.runtime.memory import out_of_memory_as
from styleforge.web.hosting import worker
from styleforge.web.hosting.limits import limits_for

T = TypeVar("T")


class NoGpu(StyleForgeError):
    """ZeroGPU refused to allocate a GPU, most often because the visitor's quota is spent."""


class Runner:
    """Runs jobs on the server's own device, one request at a time.

    A job comes with the `seconds` that it may need, for a runner that has to borrow its GPU.
    """

    borrows = False
    concurrency_limit = 1
    """The number of single pictures that may be painted at once."""
    cpu_fallback: "Runner | None" = None
    """The runner that is offered to a visitor who gets `NoGpu`."""

    def __init__(self, device: torch.device, is_public: bool = False) -> None:
        self.device, self.limits = device, limits_for(device, is_public)
        self.media_device = media_device(device, self.borrows)

    def chosen(self, on_cpu: bool) -> "Runner":
        """Returns the runner of a request that may have asked for the CPU."""
        return (on_cpu and self.cpu_fallback) or self

    def run_here(self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs the work around a network, on `media_device`. The function may call `run`."""
        return worker.run(function, *arguments)

    def run(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        return worker.run(function, *arguments)

    def stream(
        self, seconds: float, function: Callable[..., Iterable[T]], *arguments: Any
    ) -> Generator[T, None, None]:
        """Runs a generator function and yields its items. Closing the stream cancels the job."""
        return worker.iterate(function(*arguments))

    def paint_video(
        self, source: Path, target: Path, pipeline: ImagePipeline
    ) -> Generator[Progress, None, None]:
        return worker.iterate(paint_video(source, target, pipeline))

    def paint_files(
        self, jobs: Sequence[Job], pipeline: ImagePipeline
    ) -> Generator[Outcome, None, None]:
        return worker.iterate(paint_files(jobs, pipeline, overwrite=True))


def out_of_memory_explained() -> contextlib.AbstractContextManager[None]:
    """Turns running out of memory in decoding, learning or measuring into a `StyleForgeError`.

    The engine already does so for its own allocations.
    """
    return out_of_memory_as(
        "The server ran out of memory; choose a smaller output size, or try again later."
    )
