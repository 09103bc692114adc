"""Runs the heavy parts of a training step under torch.compile, if the run asks for that.

Compiling the step as a whole takes longer, and on torch 2.11 makes training diverge.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")

_is_on = ContextVar("compiles", default=False)


def compilable(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that draws no random numbers, and calls no other that is marked."""
    compiled = functools.cache(lambda: torch.compile(function, dynamic=False))

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        return (compiled() if _is_on.get() else function)(*arguments, **keywords)

    return call


@contextlib.contextmanager
def compiling(is_on: bool) -> Iterator[None]:
    token = _is_on.set(is_on)
    try:
        yield
    finally:
        _is_on.reset(token)
