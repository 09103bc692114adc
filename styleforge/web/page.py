"""The page: the visitor's choices on one side, and on the other a tab that follows them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gradio as gr
import torch

from styleforge.runtime.backends import obstacle
from styleforge.runtime.devices import device_name
from styleforge.web import (
    compare_tab,
    events,
    learn_tab,
    live_tab,
    many_tab,
    paint_tab,
    readouts,
    service,
    sheet_tab,
    speed_tab,
    video_tab,
)
from styleforge.web.endpoints import Page, add_endpoints
from styleforge.web.studio import Studio
from styleforge.web.tab import ResultTab

KEEP_FILES_SECONDS = 3600


def build_page(device: torch.device) -> gr.Blocks:
    with Page(
        title="StyleForge", analytics_enabled=False, fill_width=True,
        delete_cache=(KEEP_FILES_SECONDS // 4, KEEP_FILES_SECONDS),
    ) as page:  # fmt: skip
        gr.HTML(readouts.header(device_name(device), obstacle(device)), padding=False)
        with gr.Row(elem_id="studio"):
            with gr.Column(elem_id="choices"):
                studio = Studio(device)
            with gr.Column(elem_id="results"):
                studio.size.render()
                with gr.Tabs():
                    results = [each.build(studio) for each in (paint_tab, compare_tab, sheet_tab)]
                    tabs = video_tab, live_tab, many_tab, learn_tab, speed_tab
                    others = [each.build(studio) for each in tabs]
        studio.wire(page)
        in_view = gr.State(results[0].tab.label)
        for tab in [*(each.tab for each in results), *others]:
            events.on([tab.select], partial(str, tab.label), None, in_view)
        for each in results:
            _follow(each, studio, in_view)
        add_endpoints(device)
    return page


def _follow(tab: ResultTab, studio: Studio, in_view: gr.State) -> None:
    def refresh(values: events.Values) -> Iterator[Any]:
        if values[in_view] != tab.tab.label:
            yield gr.skip()
        elif upload := studio.upload(values):
            with service.as_messages():
                yield from tab.render(upload, values)
        else:
            yield tab.blank()

    painting = events.on(
        [*studio.changes(tab.follows_style), in_view.change, *tab.triggers], refresh,
        {in_view, *studio.inputs, *tab.inputs}, tab.outputs, trigger_mode="always_last",
        concurrency_id=service.QUEUE, show_progress_on=tab.busy,
        preprocess=False,  # Gradio's own complaints are cryptic, and come once for each tab
    )  # fmt: skip
    events.then(painting.failure, tab.blank, None, tab.outputs)
