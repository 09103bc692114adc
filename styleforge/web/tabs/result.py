"""What a tab that follows the visitor's choices tells the page about itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import gradio as gr
from gradio.components import Component

from styleforge.web.events import Values


class ResultTab(NamedTuple):
    tab: gr.Tab
    render: Callable[[str, Values], Iterator[Any]]
    """From the photo's path and the choices to the values of `outputs`, as they come."""
    blank: Callable[[], Any]
    """Their values when there is no result."""
    outputs: list[Component]
    busy: list[Component]
    """Those that show progress."""
    inputs: Sequence[Component] = ()
    triggers: Sequence[Any] = ()
    """The tab's own events that call for painting again."""
    follows_style: bool = True
