"""The public API: /stylize and /compare."""

from typing import Any

import gradio as gr
import torch

from styleforge.runtime.backends import BACKENDS
from styleforge.styles.store import list_styles
from styleforge.web import service


def add_endpoints(device: torch.device) -> None:
    def stylize(
        image: str, style: str, max_side: int | None = service.DEFAULT_SIDE, backend: str = "auto"
    ) -> tuple[str, dict[str, Any]]:
        """Paint a photo. Returns a PNG, and a report of the backend, the device and the time."""
        result = service.paint(image, style, max_side, backend, device, against_stock=False)
        return result.files[result.comparison.backend], result.report()

    def compare(
        image: str, style: str, max_side: int | None = service.DEFAULT_SIDE, backend: str = "auto"
    ) -> tuple[str, str | None, dict[str, Any]]:
        """Time both backends. Returns stock PyTorch's PNG, the fused one if any, and a report."""
        result = service.paint(image, style, max_side, backend, device, against_stock=True)
        return result.files["torch"], result.files.get("fused"), result.report()

    with gr.Group(visible=False):
        names = [style.name for style in list_styles()]
        inputs = [
            gr.File(label="image"),  # gr.Image would decode it first, and badly
            gr.Dropdown(names, value=None, allow_custom_value=True, label="style"),
            gr.Number(service.DEFAULT_SIDE, precision=0, label="max_side"),
            gr.Radio(BACKENDS, value="auto", label="backend"),
        ]
        for endpoint, files in ((stylize, ["painting"]), (compare, ["torch", "fused"])):
            outputs = [*(gr.File(label=label) for label in files), gr.JSON(label="report")]
            gr.Button().click(
                endpoint, inputs, outputs, api_name=endpoint.__name__, concurrency_id=service.QUEUE
            )
