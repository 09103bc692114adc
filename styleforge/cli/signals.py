"""Stops a command on Ctrl-C or SIGTERM, without a traceback."""

import contextlib
import itertools
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Makes either signal a KeyboardInterrupt, so that a command cleans up and saves its work."""
    received: set[int] = set()

    def interrupt(number: int, frame: FrameType | None) -> None:
        if _is_loading(frame):
            os._exit(128 + number)
        received.add(number)
        raise KeyboardInterrupt

    # A shell starts its background jobs with SIGINT ignored.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if signal.SIGTERM in received:
            sys.exit(128 + signal.SIGTERM)


def _is_loading(frame: FrameType | None) -> bool:
    """Says whether a command is still importing the library, which it does before any work.

    Raising an exception there is unsafe: an extension module may abort on it, or swallow it.
    """
    modules = (str(each.f_globals.get("__name__")) for each, _ in traceback.walk_stack(frame))
    return any(
        "importlib._bootstrap" in callee and caller.startswith("styleforge.cli")
        for callee, caller in itertools.pairwise(modules)
    )
