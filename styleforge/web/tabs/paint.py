"""The Paint tab: the toggle, the picture under a slider, the timer and the download."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge.web import readouts, service
from styleforge.web.events import Values
from styleforge.web.input_panel import EXAMPLES, InputPanel
from styleforge.web.tabs.result import ResultTab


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
            download = gr.DownloadButton("Download PNG", interactive=False, elem_id="download")
        timer = gr.HTML(readouts.TIMER_HINT, padding=False, elem_id="timer")

    def blank() -> tuple[Any, ...]:
        return None, readouts.NOTHING, gr.update(value=None, interactive=False)

    def render(upload: str, values: Values) -> Iterator[tuple[Any, ...]]:
        backend = values[toggle]
        result = service.paint(panel.bar.runner(values), upload, panel.pipeline(values, backend))
        pair = result.preview(
            {"photo": result.photo, result.stem: result.comparison.images[backend]}
        )
        yield pair, readouts.timer(result), blank()[2]
        png = result.save().files[backend]
        yield gr.skip(), readouts.timer(result), gr.update(value=png, interactive=True)

    outputs = [slider, timer, download]
    return ResultTab(tab, render, blank, outputs, [slider], [toggle], [toggle.input, again.click])
