"""The API for Gradio's clients: /stylize and /compare."""

import contextlib
import html
import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction
from gradio.context import LocalContext

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.pipeline.controls import CONTROLS, Control
from styleforge.runtime.backends import BACKENDS
from styleforge.styles.store import list_styles
from styleforge.web import service
from styleforge.web.actions import Actions
from styleforge.web.calls import PICTURE, Answer, answer_call
from styleforge.web.hosting.guard import check_files, check_kind
from styleforge.web.hosting.runner import NoGpu
from styleforge.web.publishing import FORMATS
from styleforge.web.replies import exhaustion_explained

RELEASED_ORDER = (
    *("image", "style", "max_side", "backend"),
    *("strength", "stroke", "keep_colors", "mask", "invert_mask", "feather"),
    *("network", "on_cpu", "keep_metadata", "format"),
    *("sharp", "boldness", PICTURE),
)
"""Clients pass these by position, so any other parameter comes after them."""


class Page(gr.Blocks):
    """Lets a raw call of Gradio's API leave out its last arguments, so that more can be added."""

    def __init__(self, actions: Actions, **options: Any) -> None:
        super().__init__(**options)
        self.actions = actions

    async def preprocess_data(
        self, block_fn: BlockFunction, inputs: list[Any], *more: Any, **options: Any
    ) -> Any:
        check_files(inputs, self.actions.runner.limits)
        for block, value in zip(block_fn.inputs, inputs, strict=False):
            check_kind(block, value)
        defaults = [getattr(block, "value", None) for block in block_fn.inputs[len(inputs) :]]
        return await super().preprocess_data(block_fn, [*inputs, *defaults], *more, **options)


def add_endpoints(actions: Actions) -> None:
    async def answer(values: Sequence[Any], against_stock: bool) -> Answer:
        given = dict(zip((each.label for each in inputs), values, strict=True))
        with as_messages():
            return await answer_call(
                actions, given, LocalContext.request.get(), against_stock=against_stock
            )

    async def stylize(*values: Any) -> tuple[str, dict[str, Any]]:
        """Paint a photo. Returns its file, and a report of the backend, the device and the time."""
        files, report = await answer(values, against_stock=False)
        return files[report["backend"]], report

    async def compare(*values: Any) -> tuple[str, str | None, dict[str, Any]]:
        """Time both backends. Returns stock PyTorch's file, the fused one if any, and a report."""
        files, report = await answer(values, against_stock=True)
        return files["torch"], files.get("fused"), report

    with gr.Group(visible=False):
        inputs = _inputs(with_cpu=actions.runner.cpu_fallback is not None)
        for endpoint, files in ((stylize, ["painting"]), (compare, ["torch", "fused"])):
            vars(endpoint)["__signature__"] = _signature(inputs)
            outputs = [*(gr.File(label=label) for label in files), gr.JSON(label="report")]
            gr.Button().click(
                endpoint, inputs, outputs, api_name=endpoint.__name__, concurrency_limit=None
            )


@contextlib.contextmanager
def as_messages() -> Iterator[None]:
    try:
        with exhaustion_explained():
            yield
    except StyleForgeError as error:
        hint = " With on_cpu=True it is painted on the CPU." * isinstance(error, NoGpu)
        message = html.escape(f"{error}{hint}", quote=False)  # Gradio takes the message as HTML.
        raise gr.Error(message, title="Could not paint", print_exception=False) from error


def _inputs(with_cpu: bool) -> list[Any]:
    """Makes a component for each parameter, labelled with its name."""
    names = [style.name for style in list_styles()]
    components = [
        gr.File(label="image"),  # gr.Image would decode the upload first, and badly.
        gr.Dropdown(names, value=None, allow_custom_value=True, label="style"),
        gr.Number(service.DEFAULT_SIDE, precision=0, label="max_side"),
        gr.Radio(BACKENDS, value="auto", label="backend"),
        *(_control_input(name, control) for name, control in CONTROLS.items()),
        gr.Radio(networks.NAMES, value=None, label="network"),
        *([gr.Checkbox(False, label="on_cpu")] if with_cpu else []),
        gr.Radio(list(FORMATS), value="png", label="format"),
        gr.File(label=PICTURE),
    ]
    order = [*RELEASED_ORDER, *CONTROLS]
    return sorted(components, key=lambda component: order.index(component.label))


def _control_input(name: str, control: Control) -> Any:
    component = {float: gr.Number, bool: gr.Checkbox, Path: gr.File}[control.kind]
    return component(control.default, label=name)


def _signature(inputs: list[Any]) -> inspect.Signature:
    """Builds the signature from which Gradio names the parameters. Only the photo is required."""
    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(each.label, kind, default=each.value if index else required)
            for index, each in enumerate(inputs)
        ]
    )
