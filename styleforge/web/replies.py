"""What the server answers to the page. A refusal is a reply too, which the page goes on showing."""

import contextlib
import html
import logging
from collections.abc import Callable, Iterator
from typing import Any, TypedDict

import gradio as gr

from styleforge.errors import Exhausted, StyleForgeError
from styleforge.files import NO_DISK, cause
from styleforge.web.hosting.runner import NoGpu, out_of_memory_explained

log = logging.getLogger(__name__)

FAILED = "The server failed at this; its log says why."


class Reply(TypedDict, total=False):
    status: str
    """HTML for under the result."""
    details: str
    """HTML for further down."""
    pictures: list[str]
    """A URL for each of the tab's pictures or videos."""
    downloads: dict[str, str]
    """A URL for each of the tab's formats."""
    style: dict[str, Any]
    """A new style of the visitor's, for the browser to keep."""
    renamed: str
    """Why that style is not called what the visitor called it."""
    feed: dict[str, Any]
    running: bool
    """The reply is a job's progress, and not yet its result."""
    stopped: str
    """Why a job ended early. Any downloads are then of a part of its work."""
    error: str
    no_gpu: bool
    """The error is ZeroGPU's refusal, so the CPU could do the work."""
    missing: list[str]
    """The uploads that the server no longer has. The page sends them, and asks again."""


def explained(work: Callable[[], Reply]) -> Reply:
    """Returns the reply of `work`, or the reason why there is none."""
    try:
        with exhaustion_explained():
            return work()
    except NoGpu as error:
        return {"error": f"{error} You can paint on the CPU instead.", "no_gpu": True}
    except StyleForgeError as error:
        return {"error": str(error)}
    except gr.Error as error:  # A ZeroGPU worker failed, and `spaces` has logged how.
        return {"error": html.unescape(str(error.message))}
    except Exception:
        log.exception("A request of the page failed.")
        return {"error": FAILED}


@contextlib.contextmanager
def exhaustion_explained() -> Iterator[None]:
    """Turns running out of memory or of disk into `Exhausted`."""
    try:
        with out_of_memory_explained():
            yield
    except OSError as error:
        if error.errno not in NO_DISK:
            raise
        raise Exhausted(f"The server cannot store the result: {cause(error)}.") from error
