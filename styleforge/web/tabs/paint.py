"""The Paint tab: the toggle, the picture under a slider, the timer and the downloads."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge.web import readouts
from styleforge.web.events import Values
from styleforge.web.input_panel import EXAMPLES, InputPanel
from styleforge.web.photos import photo_preview
from styleforge.web.publishing import FORMATS, publish_preview
from styleforge.web.tabs.result import ResultTab, download_buttons, downloads


def build(panel: InputPanel) -> ResultTab:
    with gr.Tab("Paint") as tab:
        slider = gr.ImageSlider(
            (EXAMPLES[0], EXAMPLES[0]),
            type="filepath",
            label="Before and after",
            show_label=False,
            interactive=False,
            buttons=["fullscreen"],
            slider_position=25,
            max_height=1000,
            elem_id="slider",
        )
        with gr.Row(elem_classes="actions"):
            toggle = panel.toggle("backend")
            again = gr.Button("Paint", variant="primary", elem_id="paint")
            buttons = download_buttons("download")
        timer = gr.HTML(readouts.TIMER_HINT, padding=False, elem_id="timer")

    def blank() -> tuple[Any, ...]:
        return None, readouts.NOTHING, *downloads({})

    def render(values: Values, afresh: bool) -> Iterator[tuple[Any, ...]]:
        request, pipeline = panel.request(values), panel.pipeline(values, values[toggle])
        ahead = panel.in_every_style(values, pipeline.options)
        result = request.paint(pipeline, list(FORMATS), afresh=afresh, ahead=ahead)
        files = result.files[pipeline.backend]
        pair = (
            photo_preview(request.memo, request.upload, result.photo),
            publish_preview(result.pictures[pipeline.backend], result.stem, files),
        )
        result.watch.lap("preview")
        yield pair, readouts.timer(result), *downloads(files)

    outputs = [slider, timer, *buttons]
    return ResultTab(tab, render, blank, outputs, [slider], [toggle], [toggle.input], again=again)
