"""The description of a tab that the page repaints whenever the inputs change."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import gradio as gr
from gradio.components import Component

from styleforge.web.events import Values


class ResultTab(NamedTuple):
    tab: gr.Tab
    render: Callable[[str, Values], Iterator[Any]]
    """Takes the photo's path and the inputs' values, and yields values for `outputs`."""
    blank: Callable[[], Any]
    """Returns the values of `outputs` when there is no result."""
    outputs: list[Component]
    busy: list[Component]
    """The outputs that show a progress indicator."""
    inputs: Sequence[Component] = ()
    triggers: Sequence[Any] = ()
    """The tab's own events that call for painting again."""
    follows_style: bool = True
