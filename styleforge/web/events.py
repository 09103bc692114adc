"""The page's own events, none of which is part of the API."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr
from gradio.events import Dependency

from styleforge.web import readouts

MAX_LONG_JOBS = 3

Values = dict[Any, Any]
"""By component: what a handler gets when its inputs are a set."""


def on(
    triggers: Sequence[Any],
    handler: Callable[..., Any] | None,
    inputs: Any = None,
    outputs: Any = None,
    **options: Any,
) -> Dependency:
    """Without a spinner unless `show_progress_on` says where."""
    return gr.on(triggers, handler, inputs, outputs, **_private(options))


def then(
    after: Callable[..., Dependency],
    handler: Callable[..., Any] | None,
    inputs: Any = None,
    outputs: Any = None,
    **options: Any,
) -> Dependency:
    """The same after another event: `after` is its `.then`, `.success` or `.failure`."""
    return after(handler, inputs, outputs, **_private(options))


def long_job(
    start: gr.Button,
    cancel: gr.Button,
    handler: Callable[..., Any],
    inputs: Any,
    status: gr.HTML,
    outputs: list[Any],
) -> Dependency:
    """A generator of `status` and `outputs`. When it is cancelled, its `.failure` follows."""

    def buttons(running: bool) -> tuple[Any, Any]:
        return gr.update(interactive=not running), gr.update(interactive=running)

    waiting = readouts.note("Waiting for a turn.")
    ready = on([start.click], lambda: (*buttons(True), waiting), None, [start, cancel, status])
    job = then(
        ready.then,
        handler,
        inputs,
        [status, *outputs],
        concurrency_id="long jobs",
        concurrency_limit=MAX_LONG_JOBS,
    )
    for end in (job.success, job.failure):
        then(end, lambda: buttons(False), None, [start, cancel])
    on([cancel.click], None, cancels=job)
    return job


def slider_value(slider: gr.Slider, values: Values) -> float:
    """Within its range, whatever has been typed into its box."""
    typed = values[slider]
    value = typed if isinstance(typed, int | float) else slider.value
    return min(max(value, slider.minimum), slider.maximum)


def _private(options: dict[str, Any]) -> dict[str, Any]:
    progress = "full" if "show_progress_on" in options else "hidden"
    return {"api_visibility": "private", "show_progress": progress, **options}
