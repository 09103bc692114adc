"""The Paint tab: the toggle, the picture under a slider, the timer and the downloads."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge import paths
from styleforge.media.picture import CPU
from styleforge.media.reading import read_picture
from styleforge.styles.store import bundled_styles
from styleforge.web import gallery, readouts
from styleforge.web.events import Values
from styleforge.web.hosting import worker
from styleforge.web.input_panel import EXAMPLES, InputPanel
from styleforge.web.photos import photo_preview
from styleforge.web.publishing import FORMATS, publish_preview
from styleforge.web.tabs.result import ResultTab, download_buttons, downloads

IN_ADVANCE = (
    "This example was painted in advance. "
    "Pick a style or press Paint to paint it here, time it and download it."
)


def build(panel: InputPanel) -> ResultTab:
    first_pair, first_note = _opening(panel)
    with gr.Tab("Paint") as tab:
        slider = gr.ImageSlider(
            first_pair,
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
        timer = gr.HTML(first_note, padding=False, elem_id="timer")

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


def _opening(panel: InputPanel) -> tuple[tuple[str, str] | None, str]:
    """Returns the slider's and the timer's first values. `make pictures` paints the picture."""
    # A style of the server's user hides a bundled one of the same name.
    if gallery.find(panel.gallery.choice.value, {}) not in bundled_styles():
        return None, readouts.NOTHING
    photo = worker.run(read_picture, EXAMPLES[0], CPU, panel.size.value)
    return (publish_preview(photo, "photo"), str(paths.OPENING)), readouts.note(IN_ADVANCE)
