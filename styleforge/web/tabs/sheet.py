"""The All styles tab: the photo in every style, as one picture."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge.errors import StyleForgeError
from styleforge.media.picture import Picture
from styleforge.pipeline.controls import SHEET_SIDE
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.sheet import lay_out
from styleforge.styles.store import find_blend
from styleforge.web.events import Values
from styleforge.web.input_panel import InputPanel
from styleforge.web.publishing import FORMATS, photo_stem, publish, publish_preview
from styleforge.web.tabs.result import ResultTab, download_buttons, downloads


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
            buttons = download_buttons("save-sheet")

    def blank() -> tuple[Any, ...]:
        return None, *downloads({})

    def render(values: Values, afresh: bool) -> Iterator[tuple[Any, ...]]:
        request = panel.request(values)
        options = dataclasses.replace(panel.options(values), max_side=SHEET_SIDE)
        boldness, blends = panel.boldness(values), map(find_blend, panel.styles(values))
        pipelines = [
            ImagePipeline(each.at(boldness) if each.has_dial(options.network) else each, options)
            for each in blends
        ]
        if not pipelines:
            raise StyleForgeError("No style has that network.")
        tiles, progress = [], gr.Progress()
        for tile in request.paint_tiles(pipelines):
            tiles.append(tile)
            progress((len(tiles), len(pipelines)), unit="styles")
        sheet, stem = Picture.of(lay_out(tiles)), f"{photo_stem(request.upload)}-styles"
        files = {format: publish(sheet, stem, format) for format in FORMATS}
        yield publish_preview(sheet, stem, files), *downloads(files)

    unused = *panel.choice, panel.size
    return ResultTab(tab, render, blank, [picture, *buttons], [picture], ignores=unused)
