"""The Compare tab: both pictures, and the race between the backends."""

from typing import Any

import gradio as gr
import torch

from styleforge.bench.ladder import LABELS
from styleforge.runtime.backends import obstacle
from styleforge.web import readouts, service
from styleforge.web.tab import ResultTab


def build(device: torch.device) -> ResultTab:
    names = ["torch"] if obstacle(device) else ["fused", "torch"]
    with gr.Tab("Compare") as tab:
        with gr.Row(elem_id="pair"):
            pictures = [
                gr.Image(label=LABELS[name], interactive=False, buttons=["download", "fullscreen"])
                for name in names
            ]
        race = gr.HTML(padding=False, elem_id="race")
        with gr.Row(elem_classes="actions"):
            again = gr.Button("Time it again", elem_id="compare")

    def blank() -> tuple[Any, ...]:
        return *(None for _ in names), readouts.NO_PHOTO

    def render(upload: str, style: str, side: int | None) -> tuple[Any, ...]:
        result = service.paint(
            upload, style, side, "auto", device, against_stock=True, layer_swap=True
        )
        return *(result.files[name] for name in names), readouts.race(result)

    return ResultTab(tab, render, blank, [], [*pictures, race], [*pictures], [again.click])
