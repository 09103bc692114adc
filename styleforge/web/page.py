"""The page: a photo and a style on one side, and on the other a tab that follows them."""

from functools import partial
from typing import Any

import gradio as gr
import torch
from gradio.helpers import Examples

from styleforge import paths
from styleforge.runtime.backends import obstacle
from styleforge.runtime.devices import device_name
from styleforge.styles.store import list_styles
from styleforge.web import compare_tab, paint_tab, readouts, service
from styleforge.web.endpoints import add_endpoints
from styleforge.web.tab import ResultTab

EXAMPLES = [
    str(paths.PHOTOS / f"{name}.jpg")
    for name in ("bridge", "astronaut", "bee", "cat", "dandelion", "citrus")
]
SIDES = [*((f"{side} px", side) for side in (512, 1024, 2048, 4096)), ("Full size", 0)]
KEEP_FILES_SECONDS = 3600


def build_page(device: torch.device) -> gr.Blocks:
    with gr.Blocks(
        title="StyleForge", analytics_enabled=False, fill_width=True,
        delete_cache=(KEEP_FILES_SECONDS // 4, KEEP_FILES_SECONDS),
    ) as page:  # fmt: skip
        gr.HTML(readouts.header(device_name(device), obstacle(device)), padding=False)
        with gr.Row(elem_id="studio"):
            with gr.Column(elem_id="choices"):
                photo, examples = _photo_picker()
                style = _style_picker()
            with gr.Column(elem_id="results"):
                side = gr.Dropdown(
                    SIDES, value=service.DEFAULT_SIDE, label="Output size", filterable=False,
                    container=False, elem_id="size",
                )  # fmt: skip
                with gr.Tabs():
                    tabs = [paint_tab.build(device, EXAMPLES[0]), compare_tab.build(device)]

        in_view = gr.State(tabs[0].tab.label)
        changes = [photo.input, style.select, side.input, in_view.change]
        for tab in tabs:
            tab.tab.select(partial(str, tab.tab.label), None, in_view, api_visibility="private")
            # Not photo.change, which would cover the examples too, but fires twice for an upload.
            for listen in (partial(gr.on, changes + tab.triggers), examples.load_input_event.then):
                listen(
                    partial(_refresh, tab), [in_view, photo, style, side, *tab.inputs], tab.outputs,
                    preprocess=False,  # so that the photo arrives as it was uploaded
                    trigger_mode="always_last", concurrency_id=service.QUEUE,
                    show_progress_on=tab.busy, api_visibility="private",
                ).failure(tab.blank, None, tab.outputs, api_visibility="private")  # fmt: skip
        add_endpoints(device)
    return page


def _refresh(
    tab: ResultTab, in_view: str, photo: dict[str, Any] | None, style: str, side: int, *more: Any
) -> Any:
    if in_view != tab.tab.label:
        return gr.skip()
    return tab.render(photo["path"], style, side or None, *more) if photo else tab.blank()


def _photo_picker() -> tuple[gr.Image, Examples]:
    photo = gr.Image(
        EXAMPLES[0], label="Your photo", type="filepath", image_mode=None, buttons=[],
        sources=["upload", "clipboard", "webcam"], elem_id="photo",
    )  # fmt: skip
    examples = gr.Examples(
        [[file] for file in EXAMPLES], photo, label="Or try one of these", cache_examples=False,
        api_visibility="private", elem_id="examples",
    )  # fmt: skip
    return photo, examples


def _style_picker() -> gr.Radio:
    """Radio buttons, which `look.py` dresses as thumbnails."""
    choices = [(f"{style.title}\n{style.artist}", style.name) for style in list_styles()]
    return gr.Radio(choices, value=choices[0][1], label="Style", container=False, elem_id="styles")
