"""What a tab tells the page about itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gradio as gr
from gradio.components import Component


class ResultTab(NamedTuple):
    tab: gr.Tab
    render: Callable[..., Any]
    """(photo's path, style, max_side, *inputs) to the values of `outputs`."""
    blank: Callable[[], Any]
    """Their values when there is no result."""
    inputs: list[Component]
    outputs: list[Component]
    busy: list[Component]
    """Those that show progress."""
    triggers: list[Any]
    """The tab's own events that call for painting again."""
