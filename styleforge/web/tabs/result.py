"""The description of a tab that the page repaints whenever the inputs change."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import gradio as gr
from gradio.components import Component

from styleforge.web.events import Values
from styleforge.web.publishing import FORMATS


class ResultTab(NamedTuple):
    tab: gr.Tab
    render: Callable[[Values, bool], Iterator[Sequence[Any]]]
    """Takes the inputs' values and whether `again` was pressed, and yields values for `outputs`."""
    blank: Callable[[], Sequence[Any]]
    """Returns the values of `outputs` when there is no result."""
    outputs: list[Component]
    busy: Sequence[Component] = ()
    """The outputs that show a progress indicator."""
    inputs: Sequence[Component] = ()
    triggers: Sequence[Any] = ()
    """The tab's own events that change its `inputs`."""
    ignores: Sequence[Component] = ()
    """The input panel's components that have no effect on it."""
    again: gr.Button | None = None
    """The button that runs the network afresh."""
    needs_photo: bool = True


def download_buttons(elem_id: str) -> list[Component]:
    """Makes a button for each format."""
    return [
        gr.DownloadButton(
            f"Download {format.upper()}", interactive=False, elem_id=f"{elem_id}-{format}"
        )
        for format in FORMATS
    ]


def downloads(files: dict[str, str]) -> list[Any]:
    """Returns the values of the `download_buttons`, given files by format."""
    return [gr.update(value=files.get(format), interactive=format in files) for format in FORMATS]
