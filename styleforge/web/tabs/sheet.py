"""The All styles tab: the photo in every style, as one picture."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge.errors import StyleForgeError
from styleforge.pipeline.controls import SHEET_SIDE
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.sheet import lay_out, paint_tiles
from styleforge.web import service
from styleforge.web.events import Values
from styleforge.web.hosting import durations
from styleforge.web.input_panel import InputPanel
from styleforge.web.tabs.result import ResultTab


def build(panel: InputPanel) -> ResultTab:
    with gr.Tab("All styles") as tab:
        picture = gr.Image(
            label="All styles",
            show_label=False,
            interactive=False,
            buttons=["fullscreen"],
            elem_id="sheet",
        )
        with gr.Row(elem_classes="actions"):
            download = gr.DownloadButton("Download PNG", interactive=False, elem_id="save-sheet")

    def blank() -> tuple[Any, ...]:
        return None, gr.update(value=None, interactive=False)

    def render(upload: str, values: Values) -> Iterator[tuple[Any, ...]]:
        runner = panel.bar.runner(values)
        options = dataclasses.replace(panel.options(values), max_side=SHEET_SIDE)
        pipelines = [ImagePipeline(style, options) for style in panel.styles(values)]
        if not pipelines:
            raise StyleForgeError("No style has that network.")
        pixels = len(pipelines) * runner.limits.admit_photo(
            service.check_kept(upload), pipelines[0]
        )
        seconds = durations.painting(pixels, pipelines[0].backend)
        tiles, progress = [], gr.Progress()
        for tile in runner.stream(seconds, paint_tiles, pipelines[0].read(upload), pipelines):
            tiles.append(tile)
            progress((len(tiles), len(pipelines)), unit="styles")
        sheet, stem = lay_out(tiles), f"{service.photo_stem(upload)}-styles"
        yield service.publish_preview(sheet, stem), blank()[1]
        yield gr.skip(), gr.update(value=service.publish(sheet, f"{stem}.png"), interactive=True)

    return ResultTab(tab, render, blank, [picture, download], [picture], follows_style=False)
