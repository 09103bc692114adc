"""The library's functions for pictures, files, video and learning. See docs/python.md."""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from styleforge.errors import StyleForgeError
from styleforge.media import JPEG_QUALITY
from styleforge.media.reading import ImageLike, is_in_memory
from styleforge.pipeline.batch import paint_files
from styleforge.pipeline.clip import paint_video
from styleforge.pipeline.controls import CONTROLS, FEATHER, SHEET_SIDE, Stroke
from styleforge.pipeline.export import export_onnx
from styleforge.pipeline.from_picture import style_from
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.pipeline.jobs import plan_batch
from styleforge.pipeline.reports import Outcome, Outcomes
from styleforge.pipeline.reports import Progress as VideoProgress
from styleforge.pipeline.sheet import lay_out, paint_tiles
from styleforge.pipeline.styles import BlendLike, Stylizer, import_style
from styleforge.runtime.devices import DeviceLike
from styleforge.styles.store import list_styles, remove_style, styles_on
from styleforge.styles.style import Style
from styleforge.timing.comparison import Comparison, baselines, time_network
from styleforge.training.fitter import FitOptions, Progress, StyleFitter

__all__ = [
    "Comparison",
    "Style",
    "Stylizer",
    "compare",
    "export_onnx",
    "import_style",
    "learn",
    "list_styles",
    "remove_style",
    "sheet",
    "style_from",
    "stylize",
    "stylize_files",
    "stylize_video",
]

PathLike = str | os.PathLike[str]
F = TypeVar("F", bound=Callable[..., object])

_IMAGE = "A path, a binary file, a PIL image, or a uint8 array or tensor (H, W[, 3 or 4])."
_STYLE = "A style's name or file, any picture, a `Style`, or a blend as text or as a dict."
_OPTIONS = {
    "network": '"classic" or "steady". None means classic for photos, and steady for video.',
    "backend": '"fused" for our kernels, "torch" for stock PyTorch, or "auto".',
    "device": "Where to compute. None means the current GPU, or else the CPU.",
    **{name: control.help for name, control in CONTROLS.items()},
}


def _documented(function: F) -> F:
    """Fills in the parameters that the painting functions' docstrings have in common."""
    options = "\n        ".join(f"{name}: {text}" for name, text in _OPTIONS.items())
    function.__doc__ = (function.__doc__ or "").format(image=_IMAGE, style=_STYLE, options=options)
    return function


@_documented
def stylize(
    image: ImageLike,
    style: BlendLike,
    *,
    network: str | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    boldness: float | None = None,
    strength: float = 1.0,
    stroke: Stroke = 1.0,
    sharp: bool = False,
    keep_colors: bool = False,
    mask: ImageLike | None = None,
    invert_mask: bool = False,
    feather: float = FEATHER,
    keep_metadata: bool = False,
    max_side: int | None = None,
) -> Image.Image:
    """Paints a photo in a style.

    Args:
        image: {image}
        style: {style}
        {options}
        max_side: Shrinks a photo whose longer side is over this. None keeps its size.

    Returns:
        The painting, upright, as RGB or with the photo's alpha. Its `info` holds the `icc_profile`,
        `dpi` and `exif` to save it with.
    """
    pipeline = ImagePipeline(style, PaintOptions.from_arguments(locals()))
    return pipeline(pipeline.read(image)).image()


@_documented
def compare(
    image: ImageLike,
    style: BlendLike,
    *,
    network: str | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    boldness: float | None = None,
    strength: float = 1.0,
    stroke: Stroke = 1.0,
    sharp: bool = False,
    keep_colors: bool = False,
    mask: ImageLike | None = None,
    invert_mask: bool = False,
    feather: float = FEATHER,
    keep_metadata: bool = False,
    max_side: int | None = None,
    layer_swap: bool = False,
) -> Comparison[Image.Image]:
    """Paints a photo on the fused kernels and in stock PyTorch, and times both.

    Where the kernels cannot run, only stock PyTorch does; `backend="fused"` raises instead.

    Args:
        image: {image}
        style: {style}
        {options}
        max_side: Shrinks a photo whose longer side is over this. None keeps its size.
        layer_swap: Also times stock PyTorch after `fuse`, as "fuse-fp16" or on a CPU "fuse-fp32".

    Returns:
        A `Comparison` with each contender's picture and time, and the PSNR between the two.
    """
    pipeline = ImagePipeline(style, PaintOptions.from_arguments(locals()))
    photo, adjust = pipeline.read(image, "torch").to(pipeline.media_device), pipeline.adjustments
    timed = time_network(adjust.before_network(photo), pipeline, baselines(pipeline, layer_swap))
    return timed.map(lambda output: adjust.after_network(output, photo).image())


@_documented
def sheet(
    image: ImageLike,
    styles: Iterable[BlendLike] | None = None,
    *,
    network: str | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    boldness: float | None = None,
    strength: float = 1.0,
    stroke: Stroke = 1.0,
    sharp: bool = False,
    keep_colors: bool = False,
    mask: ImageLike | None = None,
    invert_mask: bool = False,
    feather: float = FEATHER,
    keep_metadata: bool = False,
    max_side: int | None = SHEET_SIDE,
) -> Image.Image:
    """Paints a photo in several styles, side by side.

    Args:
        image: {image}
        styles: Styles or blends, as `stylize` takes them. None means all that have the network.
        {options}
        max_side: The longer side of each tile. None keeps the photo's size.

    Returns:
        One picture, with the paintings in a grid and a caption for each.
    """
    options = PaintOptions.from_arguments(locals())
    is_one = isinstance(styles, str | os.PathLike | Style) or is_in_memory(styles)
    chosen: Any = styles_on(network) if styles is None else [styles] if is_one else styles
    return lay_out(list(paint_tiles(image, [ImagePipeline(each, options) for each in chosen])))


@_documented
def stylize_files(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    style: BlendLike,
    *,
    network: str | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    boldness: float | None = None,
    strength: float = 1.0,
    stroke: Stroke = 1.0,
    sharp: bool = False,
    keep_colors: bool = False,
    mask: ImageLike | None = None,
    invert_mask: bool = False,
    feather: float = FEATHER,
    keep_metadata: bool = False,
    max_side: int | None = None,
    format: str | None = None,
    overwrite: bool = False,
    progress: Callable[[Outcome], object] | None = None,
    videos: bool = False,
    quality: int = JPEG_QUALITY,
) -> Outcomes:
    """Paints files and folders as `styleforge apply` does.

    A bad file does not raise. Its outcome has the `status` "failed", and an `error`.

    Args:
        inputs: One or more photos, videos or folders.
        out: A folder, or for a single input a file.
        style: {style}
        {options}
        max_side: Shrinks pictures whose longer side is over this. None keeps their size.
        format: The results' format, such as "png" or "mp4". None keeps each file's own.
        overwrite: Whether to paint again where a result exists.
        progress: Is called with each outcome as it comes.
        videos: Whether to paint the videos in a folder too.
        quality: The quality of a JPEG result, from 1 to 100.

    Returns:
        A list of each file's outcome, with its `source`, `target`, `status`, `error` and
        `warnings`. The list's own `warnings` are all of those, and name what was passed over.
    """
    pipeline = ImagePipeline(style, PaintOptions.from_arguments(locals()))
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    masks = [Path(mask)] if isinstance(mask, str | os.PathLike) else []
    sources = [Path(each) for each in paths]
    also_read = [*masks, *pipeline.blend.files]
    jobs, passed_over = plan_batch(sources, Path(out), format, also_read, videos, overwrite)
    outcomes = []
    for outcome in paint_files(jobs, pipeline, overwrite):
        outcomes.append(outcome)
        if progress:
            progress(outcome)
    return Outcomes.of(outcomes, passed_over)


@_documented
def stylize_video(
    source: PathLike,
    target: PathLike,
    style: BlendLike,
    *,
    network: str | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    boldness: float | None = None,
    strength: float = 1.0,
    stroke: Stroke = 1.0,
    sharp: bool = False,
    keep_colors: bool = False,
    mask: ImageLike | None = None,
    invert_mask: bool = False,
    feather: float = FEATHER,
    keep_metadata: bool = False,
    max_side: int | None = None,
    progress: Callable[[VideoProgress], object] | None = None,
) -> VideoProgress:
    """Paints a video or an animation, and keeps its timing and its sound.

    Args:
        source: The clip's path.
        target: The result's path, which is replaced only once the new file is whole.
        style: {style}
        {options}
        max_side: Shrinks frames whose longer side is over this. None keeps their size.
        progress: Is called with a report after each frame. Raise from it to cancel.

    Returns:
        The last report, with `frames`, `seconds`, `total_seconds`, `network`, `backend` and
        `warnings`.
    """
    for path in (source, target):
        if not isinstance(path, str | os.PathLike):
            raise StyleForgeError(f"A video is named by its path, not by {type(path).__name__}.")
    pipeline = ImagePipeline(style, PaintOptions.from_arguments(locals()))
    with contextlib.closing(paint_video(Path(source), Path(target), pipeline)) as reports:
        for report in reports:
            if progress:
                progress(report)
    return report


def learn(
    painting: ImageLike,
    *,
    name: str,
    photos: ImageLike | Iterable[ImageLike] | None = None,
    network: str | None = None,
    steps: int | None = None,
    backend: str = "auto",
    device: DeviceLike = None,
    loss_weights: PathLike | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Style:
    """Refines the style that `style_from` makes. Like that, it stores nothing.

    Args:
        painting: The picture to learn from, in any form that `stylize` takes.
        name: The style's name, of 1 to 80 printable characters.
        photos: Pictures or folders to train on, besides the example photos.
        network: "classic" or "steady". None means classic.
        steps: The number of optimiser steps. None means a default for the device.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".
        device: Where to compute. None means the current GPU, or else the CPU.
        loss_weights: A local copy of the loss network. None fetches it from the hub, once.
        progress: Is called every few steps with the style so far. Raise from it to cancel.

    Returns:
        The learned `Style`, with weights for the one network.
    """
    options = FitOptions(
        photos=photos,
        network=network,
        steps=steps,
        backend=backend,
        device=device,
        loss_weights=loss_weights,
    )
    for report in StyleFitter(painting, name, options):
        if progress:
            progress(report)
    return report.style
