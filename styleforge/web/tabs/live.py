"""The Live tab: the camera, painted as it runs. live.js is the browser's side."""

from typing import Any

import gradio as gr

from styleforge.pipeline.frames import shimmer_warning
from styleforge.web import events, service
from styleforge.web.live_feed import Feed
from styleforge.web.studio import Studio

_STAGE = '<canvas role="img" aria-label="The camera, painted"></canvas><p>The camera is off</p>'
_READOUT = (
    '<div class="timer"><strong></strong><div><p></p><p class="note">Your camera, in the style '
    "that you choose. Its frames go to this server, which keeps none.</p></div></div>"
)


def build(studio: Studio) -> gr.Tab:
    with gr.Tab("Live") as tab:
        gr.HTML(_STAGE, padding=False, elem_id="live")
        with gr.Row(elem_classes="actions"):
            toggle = studio.toggle("live-backend")
            start = gr.Button("Start the camera", variant="primary", elem_id="live-start")
            stop = gr.Button("Stop", elem_id="live-stop")
        gr.HTML(_READOUT, padding=False, elem_id="live-readout")
        feed, told = gr.State(None), gr.JSON(visible="hidden")

    def choose(values: events.Values) -> tuple[Feed, dict[str, Any]]:
        with service.as_messages():
            pipeline = studio.pipeline(values, values[toggle], masked=False)
        new = Feed(pipeline)
        return new, {"token": new.token, "side": new.side, "warning": shimmer_warning(pipeline)}

    def follow(values: events.Values) -> Any:
        return gr.skip() if values[feed] is None else choose(values)

    inputs, outputs = {feed, toggle, *studio.inputs}, [feed, told]
    options = {"preprocess": False, "trigger_mode": "always_last", "concurrency_id": "live"}
    events.on([start.click], None, js="() => { styleforge.live.start(); }")
    starting = events.on([start.click], choose, inputs, outputs, **options)
    following = events.on([toggle.input, *studio.changes(True)], follow, inputs, outputs, **options)
    events.on([told.change], None, told, js="choices => styleforge.live.use(choices)")
    for end in (stop.click, starting.failure, following.failure):
        events.then(end, None, js="() => styleforge.live.stop()")
    return tab
