"""The Compare tab: both backends' pictures, and a chart of their times."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge.runtime.backends import unavailable_reason
from styleforge.timing.comparison import baselines
from styleforge.timing.contenders import LABELS
from styleforge.web import readouts
from styleforge.web.events import Values
from styleforge.web.input_panel import InputPanel
from styleforge.web.publishing import FORMATS, publish_preview
from styleforge.web.tabs.result import ResultTab


def build(panel: InputPanel) -> ResultTab:
    names = ["torch"] if unavailable_reason(panel.device) else ["fused", "torch"]
    with gr.Tab("Compare") as tab:
        with gr.Row(elem_id="pair"):
            pictures = [
                gr.Image(label=LABELS[name], interactive=False, buttons=["download", "fullscreen"])
                for name in names
            ]
        chart = gr.HTML(padding=False, elem_id="race")
        with gr.Row(elem_classes="actions"):
            again = gr.Button("Time it again", elem_id="compare")

    def blank() -> tuple[Any, ...]:
        return *(None for _ in names), readouts.NOTHING

    def render(values: Values, afresh: bool) -> Iterator[tuple[Any, ...]]:
        pipeline = panel.pipeline(values)
        # A CPU is too slow to time fuse() as well.
        against = baselines(pipeline, layer_swap=pipeline.device.type == "cuda")
        result = panel.request(values).paint(pipeline, list(FORMATS), against, afresh)
        previews = (
            publish_preview(result.pictures[name], f"{result.stem}-{name}", result.files[name])
            for name in names
        )
        yield *previews, readouts.comparison_chart(result)
        yield *(result.files[name]["png"] for name in names), gr.skip()

    return ResultTab(tab, render, blank, [*pictures, chart], pictures, again=again)
