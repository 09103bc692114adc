"""The page's layout: the input panel on the left, and the tabs that use it on the right."""

import gradio as gr

from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.devices import device_name, why_not_gpu
from styleforge.web import readouts
from styleforge.web.device_bar import DeviceBar
from styleforge.web.endpoints import Page, add_endpoints
from styleforge.web.hosting.janitor import keep_seconds
from styleforge.web.hosting.runner import Runner
from styleforge.web.input_panel import InputPanel
from styleforge.web.memo import Cache, Memo
from styleforge.web.refresh import follow_inputs
from styleforge.web.tabs import compare, learn, live, many, paint, sheet, speed, video


def build_page(runner: Runner, cache: Cache | None = None) -> gr.Blocks:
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
                panel = InputPanel(runner, bar, Memo(cache))
            with gr.Column(elem_id="results"):
                panel.size.render()
                with gr.Tabs():
                    results = [each.build(panel) for each in (paint, compare, sheet)]
                    film = video.build(panel)
                    # Allocating a ZeroGPU for each camera frame would be too slow.
                    cameras = [] if runner.borrows else [live.build(panel)]
                    others = [each.build(panel) for each in (many, learn, speed)]
        gr.HTML(readouts.limits(runner.limits, keep), padding=False, elem_id="limits")
        panel.wire(page)
        follow_inputs(panel, [*results, *cameras], [film, *others])
        add_endpoints(runner)
    return page
