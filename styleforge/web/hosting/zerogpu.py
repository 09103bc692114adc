"""The runner for Hugging Face's ZeroGPU, which allocates a GPU to a forked worker for each call.

A fork cannot use a GPU once its parent has started CUDA, so this process never does. Importing
`spaces` makes torch answer simple questions about the GPU without starting it.
"""

import contextlib
import gc
import html
import importlib
import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
import spaces
import torch

from styleforge.errors import Exhausted, StyleForgeError
from styleforge.pipeline import spool
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.jobs import Job
from styleforge.pipeline.reports import Outcome, Progress
from styleforge.runtime.backends import unavailable_reason
from styleforge.styles import serialization
from styleforge.web.hosting import durations, worker
from styleforge.web.hosting.jobs import raise_if_stopped
from styleforge.web.hosting.runner import NoGpu, Runner, out_of_memory_explained

T = TypeVar("T")

_SLOW_IMPORTS = ("torch._dynamo", "torchvision.models")
"""Modules that learning needs. The server imports them, so that no worker spends quota on that."""


class ZeroGpu(Runner):
    borrows = True
    concurrency_limit = 8

    def __init__(self) -> None:
        super().__init__(torch.device("cuda", 0), is_public=True)
        self.cpu_fallback = Runner(torch.device("cpu"), is_public=True)
        worker.run(unavailable_reason, self.cpu_fallback.device)  # This builds the CPU kernels.
        for name in _SLOW_IMPORTS:
            importlib.import_module(name)
        # A worker must not collect the server's garbage: a decoder among it would wait for ever
        # for its threads to end, which a fork does not have.
        os.register_at_fork(after_in_child=gc.freeze)

    def run_here(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    def run(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        (result,) = self.stream(seconds, _once, function, *arguments)
        return result

    def stream(
        self, seconds: float, function: Callable[..., Iterable[T]], *arguments: Any
    ) -> Generator[T, None, None]:
        """Call this in the request's own context, which tells `spaces` whose quota to charge."""
        raise_if_stopped()  # A job that was stopped while it decoded takes no loan.
        job, failure = serialization.pack((function, arguments)), None
        with _refusals_explained(), contextlib.closing(_in_worker(seconds, job)) as parts:
            for part in map(serialization.unpack, parts):
                if isinstance(part, StyleForgeError):
                    failure = part
                else:
                    yield part
        if failure:
            raise failure

    def paint_video(
        self, source: Path, target: Path, pipeline: ImagePipeline
    ) -> Generator[Progress, None, None]:
        return spool.paint_video(source, target, pipeline, self._run_spool)

    def paint_files(
        self, jobs: Sequence[Job], pipeline: ImagePipeline
    ) -> Generator[Outcome, None, None]:
        return spool.paint_files(jobs, pipeline, self._run_spool)

    def _run_spool(
        self, function: Callable[..., T], pictures: spool.Spool, pipeline: ImagePipeline
    ) -> T:
        seconds = durations.painting(pictures.pixels, pipeline.backend, len(set(pictures.sizes)))
        return self.run(seconds, function, pictures, pipeline)


# All jobs share this function, since each decorated function gets workers of its own.
@spaces.GPU(duration=lambda seconds, job: math.ceil(seconds))  # type: ignore[untyped-decorator]
def _in_worker(seconds: float, job: bytes) -> Generator[bytes, None, None]:
    torch.set_num_threads(1)  # A fork has none of OpenMP's threads, and would wait for them.
    function, arguments = serialization.unpack(job)
    try:
        with out_of_memory_explained():
            yield from map(serialization.pack, function(*arguments))
    except StyleForgeError as error:  # Raising the error would end the worker process.
        yield serialization.pack(error)
    except Exception as error:  # `spaces` would report only the error's class.
        raise gr.Error(html.escape(f"{type(error).__name__}: {error}")) from error


def _once(function: Callable[..., T], *arguments: Any) -> Iterator[T]:
    yield function(*arguments)


@contextlib.contextmanager
def _refusals_explained() -> Iterator[None]:
    """Translates the errors of `spaces`, which only their titles tell apart."""
    try:
        yield
    except gr.Error as error:
        if not error.title.startswith("ZeroGPU"):
            raise
        theirs = html.unescape(str(error.message)).strip().rstrip(".")
        if error.title.endswith("worker error"):
            raise Exhausted(f"The GPU was taken back mid-job ({theirs}).") from error
        is_spent = error.title.endswith("quota exceeded")
        why = "There is not enough GPU quota left" if is_spent else "No GPU could be had"
        raise NoGpu(f"{why}. Hugging Face says: {theirs}.") from error
