"""Answers a program's call, whether it came through Gradio's API or by plain HTTP."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

from styleforge.errors import StyleForgeError
from styleforge.pipeline.controls import CONTROLS
from styleforge.pipeline.from_picture import style_from
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.styles.blend import Blend
from styleforge.styles.store import named_style, parse_blend
from styleforge.timing.comparison import GPU_TIMING_SECONDS, baselines
from styleforge.web import photos, service
from styleforge.web.actions import Actions
from styleforge.web.hosting.fair_queue import address_of
from styleforge.web.hosting.runner import Runner

MAX_STYLE_TEXT = 2000
PICTURE = "style_image"
FIELDS: dict[str, tuple[type, Any]] = {
    "image": (Path, None),
    "style": (str, None),
    PICTURE: (Path, None),
    "format": (str, "png"),
    "max_side": (int, service.DEFAULT_SIDE),
    "network": (str, None),
    "backend": (str, "auto"),
    "on_cpu": (bool, False),
    **{name: (control.kind, control.default) for name, control in CONTROLS.items()},
}
"""Each field's type and default. A `Path` is an uploaded file."""


class Answer(NamedTuple):
    files: dict[str, str]
    """The file of each backend that ran."""
    report: dict[str, Any]


async def answer_call(
    actions: Actions,
    given: dict[str, Any],
    caller: gr.Request | None,
    *,
    against_stock: bool = False,
    timing_seconds: float = GPU_TIMING_SECONDS,
) -> Answer:
    """Waits in the page's own queue. `given` has every parameter, and names a file by its path."""
    runner = actions.runner.chosen(given.get("on_cpu", False))
    work = partial(
        _paint, service.Visit(runner, timing_seconds=timing_seconds), given, against_stock
    )
    return await asyncio.wrap_future(actions.pictures.submit(address_of(caller), work))


def _paint(visit: service.Visit, given: dict[str, Any], against_stock: bool) -> Answer:
    visit.watch.lap("wait")
    runner, format = visit.runner, given["format"] or "png"
    blend = _blend(given["style"], given[PICTURE], runner)
    if given["mask"] is not None:
        given["mask"] = photos.coverage(visit.memo, given["mask"], runner.limits.side)
    where = {"device": runner.device, "is_borrowed": runner.borrows}
    pipeline = ImagePipeline(blend, PaintOptions.from_arguments(given | where))
    against = baselines(pipeline, False) if against_stock else ()
    if given["image"] is None:
        raise StyleForgeError("Choose a photo first.")
    result = service.Request(visit, given["image"]).paint(pipeline, [format], against)
    return Answer({name: files[format] for name, files in result.files.items()}, result.report())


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
