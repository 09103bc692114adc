"""The Live tab: the camera, painted as it runs. live.js is the browser's side."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from styleforge.pipeline.frames import shimmer_warning
from styleforge.web import events, service
from styleforge.web.input_panel import InputPanel
from styleforge.web.live_feed import Feed
from styleforge.web.tabs.result import ResultTab

_STAGE = '<canvas role="img" aria-label="The camera, painted"></canvas><p>The camera is off</p>'
_READOUT = (
    '<div class="timer"><strong></strong><div><p></p><p class="note">Your camera, in the style '
    "that you choose. Its frames go to this server, which keeps none.</p></div></div>"
)


def build(panel: InputPanel) -> ResultTab:
    with gr.Tab("Live") as tab:
        gr.HTML(_STAGE, padding=False, elem_id="live")
        with gr.Row(elem_classes="actions"):
            toggle = panel.toggle("live-backend")
            start = gr.Button("Start the camera", variant="primary", elem_id="live-start")
            stop = gr.Button("Stop", elem_id="live-stop")
        gr.HTML(_READOUT, padding=False, elem_id="live-readout")
        feed, feed_info = gr.State(None), gr.JSON(visible="hidden")

    def choose(values: events.Values) -> tuple[Feed, dict[str, Any]]:
        with service.as_messages():
            pipeline = panel.pipeline(values, values[toggle], masked=False)
        new = Feed(pipeline)
        return new, {"token": new.token, "side": new.side, "warning": shimmer_warning(pipeline)}

    def follow(values: events.Values, afresh: bool) -> Iterator[tuple[Any, Any]]:
        yield (gr.skip(), gr.skip()) if values[feed] is None else choose(values)

    inputs, outputs = {toggle, *panel.inputs}, [feed, feed_info]
    events.on([start.click], None, js="() => { styleforge.live.start(); }")
    starting = events.on([start.click], choose, inputs, outputs, preprocess=False)
    events.on([feed_info.change], None, feed_info, js="choices => styleforge.live.use(choices)")
    for end in (stop.click, starting.failure):
        events.then(end, None, js="() => styleforge.live.stop()")
    return ResultTab(
        tab,
        follow,
        lambda: (None, None),
        outputs,
        [],
        [feed, toggle],
        [toggle.input],
        needs_photo=False,
    )
