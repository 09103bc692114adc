"""The page's own events, none of which is part of the API."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr
from gradio.events import Dependency

from styleforge.web import readouts

MAX_LONG_JOBS = 3

Values = dict[Any, Any]
"""The inputs' values by component, which a handler gets when its inputs are a set."""


def on(
    triggers: Sequence[Any],
    handler: Callable[..., Any] | None,
    inputs: Any = None,
    outputs: Any = None,
    **options: Any,
) -> Dependency:
    """Adds a private listener, which shows no spinner unless `show_progress_on` is given."""
    return gr.on(triggers, handler, inputs, outputs, **_private(options))


def then(
    after: Callable[..., Dependency],
    handler: Callable[..., Any] | None,
    inputs: Any = None,
    outputs: Any = None,
    **options: Any,
) -> Dependency:
    """Adds a private listener through `after`: an event's `.then`, `.success` or `.failure`."""
    return after(handler, inputs, outputs, **_private(options))


def count(triggers: Sequence[Any], counter: gr.Number) -> None:
    """Counts the triggers in the browser, without a word to the server."""
    on(triggers, None, counter, counter, js="count => count + 1")


def long_job(
    start: gr.Button,
    cancel: gr.Button,
    handler: Callable[..., Any],
    inputs: Any,
    status: gr.HTML,
    outputs: list[Any],
) -> Dependency:
    """Wires Start and Cancel to a `handler` that yields the values of `status` and `outputs`.

    Cancelling the job fires the returned event's `.failure`.
    """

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
    """Returns the slider's value clamped to its range, since its number box accepts anything."""
    typed = values[slider]
    value = typed if isinstance(typed, int | float) else slider.value
    return min(max(value, slider.minimum), slider.maximum)


def _private(options: dict[str, Any]) -> dict[str, Any]:
    progress = "full" if "show_progress_on" in options else "hidden"
    return {"api_visibility": "private", "show_progress": progress, **options}
