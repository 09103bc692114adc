"""The API for Gradio's clients: /stylize and /compare."""

import contextlib
import html
import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction
from gradio.context import LocalContext

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.runtime.backends import BACKENDS
from styleforge.styles.store import list_styles
from styleforge.web.actions import Actions
from styleforge.web.calls import FIELDS, PICTURE, Answer, answer_call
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
    """Makes a component for each field, labelled with its name."""
    # A picture is a gr.File, since gr.Image would decode the upload first, and badly.
    by_kind = {Path: gr.File, float: gr.Number, bool: gr.Checkbox}
    styles = [style.name for style in list_styles()]
    by_name: dict[str, Callable[..., Any]] = {
        "style": partial(gr.Dropdown, styles, allow_custom_value=True),
        "max_side": partial(gr.Number, precision=0),
        "backend": partial(gr.Radio, BACKENDS),
        "network": partial(gr.Radio, networks.NAMES),
        "format": partial(gr.Radio, list(FORMATS)),
    }
    fields = {name: FIELDS[name] for name in RELEASED_ORDER} | FIELDS
    return [
        (by_name.get(name) or by_kind[kind])(value=default, label=name)
        for name, (kind, default) in fields.items()
        if with_cpu or name != "on_cpu"
    ]


def _signature(inputs: list[Any]) -> inspect.Signature:
    """Builds the signature from which Gradio names the parameters. Only the photo is required."""
    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(each.label, kind, default=each.value if index else required)
            for index, each in enumerate(inputs)
        ]
    )
