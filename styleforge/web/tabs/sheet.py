"""The All styles tab: the photo in every style, as one picture."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge.api import SHEET_SIDE, paint_tiles
from styleforge.engine.easel import Easel
from styleforge.errors import StyleForgeError
from styleforge.media.sheet import lay_out
from styleforge.web import service
from styleforge.web.events import Values
from styleforge.web.hosting import durations
from styleforge.web.studio import Studio
from styleforge.web.tabs.result import ResultTab


def build(studio: Studio) -> ResultTab:
    with gr.Tab("All styles") as tab:
        picture = gr.Image(
            label="All styles", show_label=False, interactive=False, buttons=["fullscreen"],
            elem_id="sheet",
        )  # fmt: skip
        with gr.Row(elem_classes="actions"):
            download = gr.DownloadButton("Download PNG", interactive=False, elem_id="save-sheet")

    def blank() -> tuple[Any, ...]:
        return None, gr.update(value=None, interactive=False)

    def render(upload: str, values: Values) -> Iterator[tuple[Any, ...]]:
        controls, runner = studio.controls(values), studio.bar.runner(values)
        easels = [
            Easel(style, controls, studio.network(values), "auto", runner.device, SHEET_SIDE)
            for style in studio.styles(values)
        ]
        if not easels:
            raise StyleForgeError("No style has that network.")
        pixels = len(easels) * runner.limits.admit_photo(service.check_kept(upload), easels[0])
        seconds = durations.painting(pixels, easels[0].backend)
        tiles, progress = [], gr.Progress()
        for tile in runner.stream(seconds, paint_tiles, easels[0].read(upload), easels):
            tiles.append(tile)
            progress((len(tiles), len(easels)), unit="styles")
        sheet, stem = lay_out(tiles), f"{service.photo_stem(upload)}-styles"
        yield service.publish_preview(sheet, stem), blank()[1]
        yield gr.skip(), gr.update(value=service.publish(sheet, f"{stem}.png"), interactive=True)

    return ResultTab(tab, render, blank, [picture, download], [picture], follows_style=False)
