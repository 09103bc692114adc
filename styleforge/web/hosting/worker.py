"""The one thread on which the networks run.

So no request slows another's stopwatch, and requests take turns in order. It is quicker too: each
thread that computes has its own cuDNN plans and its own team of CPU threads.
"""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_thread = ThreadPoolExecutor(1, "styleforge")


def run(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    return _thread.submit(function, *arguments, **options).result()


def in_turns(work: Iterable[T]) -> Generator[T, None, None]:
    """A long job, which gives way after each of its parts."""
    parts = iter(work)
    try:
        while (part := run(lambda: next(parts, None))) is not None:
            yield part
    finally:
        if isinstance(parts, Generator):
            parts.close()
