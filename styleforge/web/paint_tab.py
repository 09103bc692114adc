"""The Paint tab: the toggle, the picture under a slider, the timer and the download."""

from typing import Any

import gradio as gr
import torch

from styleforge.runtime.backends import obstacle
from styleforge.web import readouts, service
from styleforge.web.tab import ResultTab


def build(device: torch.device, first_photo: str) -> ResultTab:
    can_fuse = obstacle(device) is None
    with gr.Tab("Paint") as tab:
        slider = gr.ImageSlider(
            (first_photo, first_photo), type="filepath", label="Before and after", show_label=False,
            interactive=False, buttons=["fullscreen"], slider_position=25, max_height=1000,
            elem_id="slider",
        )  # fmt: skip
        with gr.Row(elem_classes="actions"):
            toggle = gr.Radio(
                [("Fused", "fused"), ("PyTorch", "torch")], value="fused" if can_fuse else "torch",
                label="Backend", interactive=can_fuse, container=False, elem_id="backend",
            )  # fmt: skip
            again = gr.Button("Paint", variant="primary", elem_id="paint")
            download = gr.DownloadButton("Download PNG", interactive=False, elem_id="download")
        timer = gr.HTML(readouts.TIMER_HINT, padding=False, elem_id="timer")

    def blank() -> tuple[Any, ...]:
        return None, readouts.NO_PHOTO, gr.update(value=None, interactive=False)

    def render(upload: str, style: str, side: int | None, backend: str) -> tuple[Any, ...]:
        result = service.paint(upload, style, side, backend, device, against_stock=False)
        painted = result.files[backend]
        before = service.publish(result.photo, "photo.jpg")
        return (before, painted), readouts.timer(result), gr.update(value=painted, interactive=True)

    outputs = [slider, timer, download]
    return ResultTab(tab, render, blank, [toggle], outputs, [slider], [toggle.input, again.click])
