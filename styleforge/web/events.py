"""The page's own events, none of which is part of the API."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr
from gradio.events import Dependency

Values = dict[Any, Any]
"""By component: what a handler gets when its inputs are a set."""


def on(
    triggers: Sequence[Any], handler: Callable[..., Any] | None, inputs: Any = None,
    outputs: Any = None, **options: Any,
) -> Dependency:  # fmt: skip
    """Without a spinner unless `show_progress_on` says where."""
    return gr.on(triggers, handler, inputs, outputs, **_private(options))


def then(
    after: Callable[..., Dependency], handler: Callable[..., Any] | None, inputs: Any = None,
    outputs: Any = None, **options: Any,
) -> Dependency:  # fmt: skip
    """The same after another event: `after` is its `.then`, `.success` or `.failure`."""
    return after(handler, inputs, outputs, **_private(options))


def long_job(
    start: gr.Button, cancel: gr.Button, handler: Callable[..., Any], inputs: Any, outputs: Any
) -> Dependency:
    """A generator that has a queue of its own. When it is cancelled, its `.failure` follows."""

    def buttons(running: bool) -> Callable[[], Any]:
        return lambda: (gr.update(interactive=not running), gr.update(interactive=running))

    ready = on([start.click], buttons(True), None, [start, cancel])
    job = then(ready.then, handler, inputs, outputs, concurrency_id="long jobs")
    then(job.then, buttons(False), None, [start, cancel])
    on([cancel.click], None, cancels=job)
    return job


def _private(options: dict[str, Any]) -> dict[str, Any]:
    progress = "full" if "show_progress_on" in options else "hidden"
    return {"api_visibility": "private", "show_progress": progress, **options}
