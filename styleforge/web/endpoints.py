"""The public API: /stylize and /compare."""

import inspect
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction

from styleforge.bench.comparison import rivals
from styleforge.engine.easel import Easel
from styleforge.errors import StyleForgeError
from styleforge.media.controls import FEATHER, Controls, read_mask
from styleforge.media.reading import shrink
from styleforge.networks import NETWORKS
from styleforge.runtime.backends import BACKENDS
from styleforge.styles.store import list_styles, named_style, parse_blend
from styleforge.web import service
from styleforge.web.hosting.guard import check_files
from styleforge.web.hosting.limits import Limits
from styleforge.web.hosting.runner import NoGpu, Runner

MAX_STYLE_TEXT = 2000


class Page(gr.Blocks):
    """Lets a plain HTTP call leave out its last arguments, so that an endpoint can gain more."""

    def __init__(self, limits: Limits, **options: Any) -> None:
        super().__init__(**options)
        self._limits = limits

    async def preprocess_data(
        self, block_fn: BlockFunction, inputs: list[Any], *more: Any, **options: Any
    ) -> Any:
        check_files(inputs, self._limits)
        defaults = [getattr(block, "value", None) for block in block_fn.inputs[len(inputs) :]]
        return await super().preprocess_data(block_fn, [*inputs, *defaults], *more, **options)


def add_endpoints(first: Runner) -> None:
    def answer(
        against_stock: bool, image: str, style: str, max_side: int | None, backend: str,
        strength: float, stroke: float, keep_colors: bool, mask: str | None, invert_mask: bool,
        feather: float, network: str | None, on_cpu: bool = False,
    ) -> service.Result:  # fmt: skip
        runner = first.spare if on_cpu and first.spare else first
        with service.as_messages():
            if len(str(style)) > MAX_STYLE_TEXT:
                raise StyleForgeError(f"A style or a blend is up to {MAX_STYLE_TEXT} characters.")
            blend = parse_blend(style, named_style)  # a visitor may not open the server's files
            coverage = read_mask(mask, invert_mask)
            coverage = coverage and shrink(coverage, runner.limits.side)
            controls = Controls(strength, stroke, keep_colors, coverage, feather)
            easel = Easel(blend, controls, network, backend, runner.device, max_side)
            against = rivals(easel, False) if against_stock else ()
            try:
                return service.paint(runner, image, easel, against).save()
            except NoGpu as error:
                raise NoGpu(f"{error} With on_cpu=True it is painted on the CPU.") from error

    def stylize(*arguments: Any) -> tuple[str, dict[str, Any]]:
        """Paint a photo. Returns a PNG, and a report of the backend, the device and the time."""
        result = answer(False, *arguments)
        return result.files[result.comparison.backend], result.report()

    def compare(*arguments: Any) -> tuple[str, str | None, dict[str, Any]]:
        """Time both backends. Returns stock PyTorch's PNG, the fused one if any, and a report."""
        result = answer(True, *arguments)
        return result.files["torch"], result.files.get("fused"), result.report()

    with gr.Group(visible=False):
        names = [style.name for style in list_styles()]
        inputs = [
            gr.File(label="image"),  # gr.Image would decode it first, and badly
            gr.Dropdown(names, value=None, allow_custom_value=True, label="style"),
            gr.Number(service.DEFAULT_SIDE, precision=0, label="max_side"),
            gr.Radio(BACKENDS, value="auto", label="backend"),
            gr.Number(1.0, label="strength"),
            gr.Number(1.0, label="stroke"),
            gr.Checkbox(False, label="keep_colors"),
            gr.File(label="mask"),
            gr.Checkbox(False, label="invert_mask"),
            gr.Number(FEATHER, label="feather"),
            gr.Radio(list(NETWORKS), value=None, label="network"),
            *([gr.Checkbox(False, label="on_cpu")] if first.spare else []),
        ]
        for endpoint, files in ((stylize, ["painting"]), (compare, ["torch", "fused"])):
            vars(endpoint)["__signature__"] = _signature(inputs)
            outputs = [*(gr.File(label=label) for label in files), gr.JSON(label="report")]
            gr.Button().click(
                endpoint, inputs, outputs, api_name=endpoint.__name__, **service.queue(first)
            )


def _signature(inputs: list[Any]) -> inspect.Signature:
    """From which Gradio takes the arguments' names. Only the first two are required."""
    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    return inspect.Signature([
        inspect.Parameter(each.label, kind, default=required if index < 2 else each.value)
        for index, each in enumerate(inputs)
    ])  # fmt: skip
