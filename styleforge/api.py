"""What the library exports, and the commands and the web app call. docs/python.md describes it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from PIL import Image

from styleforge.bench.comparison import Comparison, rivals, time_painting
from styleforge.engine.easel import Easel
from styleforge.engine.folders import Outcome, paint_files
from styleforge.engine.video import Progress as VideoProgress
from styleforge.engine.video import paint_video
from styleforge.errors import StyleForgeError
from styleforge.media.batch import plan_jobs
from styleforge.media.controls import FEATHER, Controls, read_mask
from styleforge.media.reading import ImageLike
from styleforge.media.sheet import lay_out
from styleforge.runtime.devices import DeviceLike
from styleforge.styles.store import BlendLike, styles_on
from styleforge.styles.style import Style
from styleforge.training.lesson import Progress, plan_lesson

__all__ = ["Comparison", "compare", "learn", "sheet", "stylize", "stylize_files", "stylize_video"]

PathLike = str | os.PathLike[str]

SHEET_SIDE = 480


def stylize(
    image: ImageLike, style: BlendLike, *, network: str | None = None, backend: str = "auto",
    device: DeviceLike = None, strength: float = 1.0, stroke: float = 1.0,
    keep_colors: bool = False, mask: ImageLike | None = None, invert_mask: bool = False,
    feather: float = FEATHER, max_side: int | None = None,
) -> Image.Image:  # fmt: skip
    """`image` painted in `style`, upright and at its own size unless `max_side` shrinks it."""
    controls = Controls(strength, stroke, keep_colors, read_mask(mask, invert_mask), feather)
    easel = Easel(style, controls, network, backend, device, max_side)
    return easel.paint(easel.read(image))


def compare(
    image: ImageLike, style: BlendLike, *, network: str | None = None, backend: str = "auto",
    device: DeviceLike = None, strength: float = 1.0, stroke: float = 1.0,
    keep_colors: bool = False, mask: ImageLike | None = None, invert_mask: bool = False,
    feather: float = FEATHER, max_side: int | None = None, layer_swap: bool = False,
) -> Comparison:  # fmt: skip
    """Paint `image` on the fused kernels and in stock PyTorch, and time both.

    Where the kernels cannot run, only stock PyTorch does; `backend="fused"` raises instead.
    Where they can, `layer_swap` also times "torch-fp16" after `fuse`, as "fuse-fp16".
    """
    controls = Controls(strength, stroke, keep_colors, read_mask(mask, invert_mask), feather)
    easel = Easel(style, controls, network, backend, device, max_side)
    return time_painting(easel.read(image, "torch"), easel, rivals(easel, layer_swap))


def sheet(
    image: ImageLike, styles: Iterable[BlendLike] | None = None, *, network: str | None = None,
    backend: str = "auto", device: DeviceLike = None, strength: float = 1.0, stroke: float = 1.0,
    keep_colors: bool = False, mask: ImageLike | None = None, invert_mask: bool = False,
    feather: float = FEATHER, max_side: int | None = SHEET_SIDE,
) -> Image.Image:  # fmt: skip
    """`image` in each of `styles`, by default all, in a grid. `max_side` is a tile's."""
    controls = Controls(strength, stroke, keep_colors, read_mask(mask, invert_mask), feather)
    if isinstance(styles, str | os.PathLike | Style):
        styles = [styles]
    easels = [
        Easel(style, controls, network, backend, device, max_side)
        for style in (styles_on(network) if styles is None else styles)
    ]
    return lay_out(list(paint_tiles(image, easels)))


def paint_tiles(image: ImageLike, easels: list[Easel]) -> Iterator[tuple[str, Image.Image]]:
    if not easels:
        raise StyleForgeError("A sheet needs at least one style.")
    photo = easels[0].read(image)
    for easel in easels:
        yield easel.blend.caption, easel.paint(photo)


def stylize_files(
    inputs: PathLike | Iterable[PathLike], out: PathLike, style: BlendLike, *,
    network: str | None = None, backend: str = "auto", device: DeviceLike = None,
    strength: float = 1.0, stroke: float = 1.0, keep_colors: bool = False,
    mask: ImageLike | None = None, invert_mask: bool = False, feather: float = FEATHER,
    max_side: int | None = None, format: str | None = None, overwrite: bool = False,
    progress: Callable[[Outcome], object] | None = None, videos: bool = False,
) -> list[Outcome]:  # fmt: skip
    """Paint files and folders into `out`, as `styleforge apply` does. A bad file does not raise."""
    controls = Controls(strength, stroke, keep_colors, read_mask(mask, invert_mask), feather)
    easel = Easel(style, controls, network, backend, device, max_side)
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    masks = [Path(mask)] if isinstance(mask, str | os.PathLike) else []
    jobs = plan_jobs([Path(each) for each in paths], Path(out), format, masks, videos)
    outcomes = []
    for outcome in paint_files(jobs, easel, overwrite):
        outcomes.append(outcome)
        if progress:
            progress(outcome)
    return outcomes


def stylize_video(
    source: PathLike, target: PathLike, style: BlendLike, *, network: str | None = None,
    backend: str = "auto", device: DeviceLike = None, strength: float = 1.0, stroke: float = 1.0,
    keep_colors: bool = False, mask: ImageLike | None = None, invert_mask: bool = False,
    feather: float = FEATHER, max_side: int | None = None,
    progress: Callable[[VideoProgress], object] | None = None,
) -> VideoProgress:  # fmt: skip
    """Paint a video or an animation into `target`, with its timing and its sound.

    To cancel, raise from `progress`; `target` is then left as it was.
    """
    for path in (source, target):
        if not isinstance(path, str | os.PathLike):
            raise StyleForgeError(f"A video is named by its path, not by {type(path).__name__}.")
    controls = Controls(strength, stroke, keep_colors, read_mask(mask, invert_mask), feather)
    easel = Easel(style, controls, network, backend, device, max_side)
    with contextlib.closing(paint_video(Path(source), Path(target), easel)) as reports:
        for report in reports:
            if progress:
                progress(report)
    return report


def learn(
    painting: ImageLike, *, name: str, photos: ImageLike | Iterable[ImageLike] | None = None,
    network: str | None = None, steps: int | None = None, backend: str = "auto",
    device: DeviceLike = None, loss_weights: PathLike | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Style:  # fmt: skip
    """A new style after any picture. To cancel, raise from `progress`.

    It practises on the example photos and on `photos`, which may name folders. `loss_weights` is a
    local copy of the loss network.
    """
    lesson = plan_lesson(painting, name, photos, network, steps, backend, device, loss_weights)
    for report in lesson:
        if progress:
            progress(report)
    return report.style
