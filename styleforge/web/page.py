"""The page's layout: the input panel on the left, and the tabs that use it on the right."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gradio as gr

from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.devices import device_name, why_not_gpu
from styleforge.web import events, readouts, service
from styleforge.web.device_bar import DeviceBar
from styleforge.web.endpoints import Page, add_endpoints
from styleforge.web.hosting.janitor import keep_seconds
from styleforge.web.hosting.runner import Runner
from styleforge.web.input_panel import InputPanel
from styleforge.web.tabs import compare, learn, live, many, paint, sheet, speed, video
from styleforge.web.tabs.result import ResultTab


def build_page(runner: Runner) -> gr.Blocks:
    device, keep = runner.device, keep_seconds()
    with Page(
        runner.limits,
        title="StyleForge",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=(keep, keep),  # The janitor deletes first, except at shutdown.
    ) as page:
        reasons = unavailable_reason(device), why_not_gpu() if device.type == "cpu" else None
        gr.HTML(readouts.header(device_name(device), *reasons), padding=False)
        bar = DeviceBar(runner)
        with gr.Row(elem_id="studio"):
            with gr.Column(elem_id="choices"):
                panel = InputPanel(runner, bar)
            with gr.Column(elem_id="results"):
                panel.size.render()
                with gr.Tabs():
                    results = [each.build(panel) for each in (paint, compare, sheet)]
                    # Allocating a ZeroGPU for each camera frame would be too slow.
                    cameras = [] if runner.borrows else [live]
                    others = [each.build(panel) for each in (video, *cameras, many, learn, speed)]
        gr.HTML(readouts.limits(runner.limits, keep), padding=False, elem_id="limits")
        panel.wire(page)
        in_view = gr.State(results[0].tab.label)
        for tab in [*(each.tab for each in results), *others]:
            events.on([tab.select], partial(str, tab.label), None, in_view)
        for each in results:
            _follow(each, panel, in_view)
        add_endpoints(runner)
    return page


def _follow(tab: ResultTab, panel: InputPanel, in_view: gr.State) -> None:
    def refresh(values: events.Values) -> Iterator[Any]:
        if values[in_view] != tab.tab.label:
            yield gr.skip()
        elif upload := panel.upload(values):
            with service.as_messages(), panel.bar.recording_refusal(values):
                yield from tab.render(upload, values)
        else:
            yield tab.blank()

    painting = events.on(
        [*panel.changes(tab.follows_style), in_view.change, *tab.triggers],
        refresh,
        {in_view, *panel.inputs, *tab.inputs},
        tab.outputs,
        trigger_mode="always_last",
        show_progress_on=tab.busy,
        **service.queue(panel.runner),
        preprocess=False,  # Gradio's validation errors are cryptic, and repeat for each tab.
    )
    events.then(painting.failure, tab.blank, None, tab.outputs)
    panel.bar.offer_cpu_on_failure(painting)
