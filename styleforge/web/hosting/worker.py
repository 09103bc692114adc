"""The one thread on which the networks run.

With one thread, requests run in order and none distorts another's timing. One thread is also
faster, since each thread that computes builds its own cuDNN plans and its own CPU thread pool.
"""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_NAME = "styleforge-worker"
_thread = ThreadPoolExecutor(1, _NAME)


def run(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    if threading.current_thread().name.startswith(_NAME):
        return function(*arguments, **options)
    return _thread.submit(function, *arguments, **options).result()


def iterate(work: Iterable[T]) -> Generator[T, None, None]:
    """Computes each item of `work` on the worker thread. Other requests can run between items."""
    parts = iter(work)
    try:
        while (part := run(lambda: next(parts, None))) is not None:
            yield part
    finally:
        if isinstance(parts, Generator):
            parts.close()
