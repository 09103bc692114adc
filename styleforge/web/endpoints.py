"""The public API: /stylize and /compare."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.media.reading import shrink
from styleforge.pipeline.adjustments import read_mask
from styleforge.pipeline.controls import CONTROLS, Control
from styleforge.pipeline.from_picture import style_from
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.runtime.backends import BACKENDS
from styleforge.styles.blend import Blend
from styleforge.styles.store import list_styles, named_style, parse_blend
from styleforge.timing.comparison import baselines
from styleforge.web import service
from styleforge.web.hosting.guard import check_files, check_kind
from styleforge.web.hosting.limits import Limits
from styleforge.web.hosting.runner import NoGpu, Runner
from styleforge.web.publishing import FORMATS

MAX_STYLE_TEXT = 2000
PICTURE = "style_image"
RELEASED_ORDER = (
    *("image", "style", "max_side", "backend"),
    *("strength", "stroke", "keep_colors", "mask", "invert_mask", "feather"),
    *("network", "on_cpu", "keep_metadata", "format"),
    *("sharp", "boldness", PICTURE),
)
"""Clients pass these by position, so any other parameter comes after them."""


class Page(gr.Blocks):
    """Lets a plain HTTP call leave out its last arguments, so that an endpoint can gain more."""

    def __init__(self, limits: Limits, **options: Any) -> None:
        super().__init__(**options)
        self._limits = limits

    async def preprocess_data(
        self, block_fn: BlockFunction, inputs: list[Any], *more: Any, **options: Any
    ) -> Any:
        check_files(inputs, self._limits)
        for block, value in zip(block_fn.inputs, inputs, strict=False):
            check_kind(block, value)
        defaults = [getattr(block, "value", None) for block in block_fn.inputs[len(inputs) :]]
        return await super().preprocess_data(block_fn, [*inputs, *defaults], *more, **options)


def add_endpoints(first: Runner) -> None:
    def answer(values: tuple[Any, ...], against_stock: bool) -> tuple[dict[str, str], Any]:
        """Returns each backend's file, and the report."""
        given = dict(zip((each.label for each in inputs), values, strict=True))
        runner = first.cpu_fallback if given.get("on_cpu") and first.cpu_fallback else first
        with service.as_messages():
            blend = _blend(given["style"], given[PICTURE], runner)
            format = given["format"] or "png"
            if given["mask"] is not None:
                given["mask"] = shrink(read_mask(given["mask"]), runner.limits.side)
            where = {"device": runner.device, "is_borrowed": runner.borrows}
            pipeline = ImagePipeline(blend, PaintOptions.from_arguments(given | where))
            against = baselines(pipeline, False) if against_stock else ()
            if given["image"] is None:
                raise StyleForgeError("Choose a photo first.")
            try:
                result = service.Request(runner, given["image"]).paint(pipeline, [format], against)
            except NoGpu as error:
                raise NoGpu(f"{error} With on_cpu=True it is painted on the CPU.") from error
        return {name: files[format] for name, files in result.files.items()}, result.report()

    def stylize(*values: Any) -> tuple[str, dict[str, Any]]:
        """Paint a photo. Returns its file, and a report of the backend, the device and the time."""
        files, report = answer(values, against_stock=False)
        return files[report["backend"]], report

    def compare(*values: Any) -> tuple[str, str | None, dict[str, Any]]:
        """Time both backends. Returns stock PyTorch's file, the fused one if any, and a report."""
        files, report = answer(values, against_stock=True)
        return files["torch"], files.get("fused"), report

    with gr.Group(visible=False):
        inputs = _inputs(with_cpu=first.cpu_fallback is not None)
        for endpoint, files in ((stylize, ["painting"]), (compare, ["torch", "fused"])):
            vars(endpoint)["__signature__"] = _signature(inputs)
            outputs = [*(gr.File(label=label) for label in files), gr.JSON(label="report")]
            gr.Button().click(
                endpoint, inputs, outputs, api_name=endpoint.__name__, **service.queue(first)
            )


def _blend(text: Any, picture: str | None, runner: Runner) -> Blend:
    """The text may name the picture's style as `style_image`, and does so if it is left out."""
    if len(str(text)) > MAX_STYLE_TEXT:
        raise StyleForgeError(f"A style or a blend is up to {MAX_STYLE_TEXT} characters.")
    if picture is None:
        if text is None:
            raise StyleForgeError("Give a style, or a picture as style_image.")
        # `named_style` takes no paths, so a visitor cannot open the server's files.
        return parse_blend(text, named_style)
    own = runner.run_here(partial(style_from, picture, device=runner.media_device))
    blend = parse_blend(text or PICTURE, lambda name: own if name == PICTURE else named_style(name))
    if all(style is not own for style, _ in blend.shares):
        raise StyleForgeError(f'Leave out style, or blend the two as in "{PICTURE}:2,kiss".')
    return blend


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
