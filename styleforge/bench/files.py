"""Times one photo from file to file, beside the plain script that people run today."""

import io
import itertools
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from styleforge.api import stylize, stylize_files
from styleforge.bench import samples
from styleforge.engine.reference.stock import Stock
from styleforge.engine.stylizer import Painter
from styleforge.errors import StyleForgeError
from styleforge.files import write_atomically
from styleforge.media import JPEG_QUALITY, nvjpeg
from styleforge.media.pixels import decibels, psnr, to_batch
from styleforge.media.reading import Size, read_image
from styleforge.media.writing import encode_image
from styleforge.pipeline.batch import paint_files
from styleforge.pipeline.controls import Controls
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.pipeline.jobs import plan_batch
from styleforge.runtime.threads import cores
from styleforge.styles.store import bundled_styles
from styleforge.timing.measure import time_requests
from styleforge.timing.stopwatch import Stopwatch

SIZES = [(1920, 1080), (4000, 3000)]
ROUNDS, RUNS = 3, 5
CONTROLS: dict[str, Any] = {"stroke": 1.1, "strength": 0.8, "keep_colors": True}
"""Larger strokes would save the network more time than the controls take."""
PLAIN_OPTIONS: dict[str, dict[str, Any]] = {
    ".jpg": {"format": "JPEG", "quality": JPEG_QUALITY, "subsampling": 0},
    ".png": {"format": "PNG", "compress_level": 1},
}


def time_files(device: torch.device, say: Callable[[str], None]) -> dict[str, Any]:
    """On a CPU the network is nearly all of a request, so there only the PNG encoder is timed."""
    found: dict[str, Any] = {"cores": cores()}
    if device.type == "cuda":
        say("Painting from file to file.")
        found["sizes"] = [time_size(size, device) for size in SIZES]
        found["controls"] = time_controls(SIZES[0], device)
    say("Encoding PNGs.")
    return found | {"png": time_png(SIZES[0], device)}


def time_size(size: Size, device: torch.device, rounds: int = ROUNDS) -> dict[str, Any]:
    style = bundled_styles()[0]
    stock, fused = (
        ImagePipeline(style, PaintOptions(backend=backend, device=device))
        for backend in ("torch", "fused")
    )
    ways: dict[str, Callable[[Path, Path], object]] = {
        "plain": partial(plain_script, Stock(style.weights().build(), device), device),
        "plain-fused": partial(plain_script, fused.stylizer, device),
        "torch": partial(apply, stock),
        "fused": partial(apply, fused),
        "stylize_files": partial(stylize_files, style=style.name, backend="fused", device=device),
    }
    found = {"width": size[0], "height": size[1], "nvjpeg": nvjpeg.decodes(device, size)}
    with tempfile.TemporaryDirectory() as folder:
        samples.photo(size).save(source := Path(folder, "photo.jpg"), quality=90)
        formats = {suffix: _time_ways(ways, source, suffix, rounds) for suffix in PLAIN_OPTIONS}
        runs = [_stages(fused, source) for _ in range(rounds * RUNS)]
    stages = {stage: statistics.median(run[stage] for run in runs) for stage in runs[0]}
    return {**found, "formats": formats, "stages_ms": stages}


def time_controls(size: Size, device: torch.device, rounds: int = ROUNDS) -> dict[str, Any]:
    """Times `stylize` from a JPEG file, without any control and with all of them."""
    ImageDraw.Draw(mask := Image.new("L", size)).ellipse((0, 0, *size), 255)
    samples.photo(size).save(file := io.BytesIO(), "JPEG", quality=90)
    paint = partial(stylize, file, bundled_styles()[0], device=device)
    calls = {"none": paint, "all": partial(paint, mask=mask, **CONTROLS)}
    return {name: each._asdict() for name, each in time_requests(calls, 3 * rounds, RUNS).items()}


def time_png(size: Size, device: torch.device, rounds: int = ROUNDS) -> list[dict[str, Any]]:
    """Times the encoders alone, from the pixels to the file's bytes in memory."""
    rows = []
    for keep_colors in (False, True):
        options = PaintOptions(controls=Controls(keep_colors=keep_colors), device=device)
        pipeline = ImagePipeline(bundled_styles()[0], options)
        painting = pipeline(pipeline.read(samples.photo(size)))
        calls = {
            "pillow": partial(_png_by_pillow, painting.image()),
            "ours": partial(encode_image, painting, "painting.png"),
        }
        encoders = {
            name: {**timing._asdict(), "bytes": len(calls[name]())}
            for name, timing in time_requests(calls, rounds, RUNS).items()
        }
        rows.append({"width": size[0], "height": size[1], "keep_colors": keep_colors, **encoders})
    return rows


def plain_script(network: Painter, device: torch.device, source: Path, target: Path) -> None:
    """Pillow decodes, the network paints, and Pillow encodes with our settings."""
    with Image.open(source) as photo:
        pixels = torch.from_numpy(np.array(photo))[None].to(device)
    Image.fromarray(network(pixels)[0].cpu().numpy()).save(target, **PLAIN_OPTIONS[target.suffix])


def apply(pipeline: ImagePipeline, source: Path, target: Path) -> None:
    for outcome in paint_files(plan_batch([source], target).jobs, pipeline, overwrite=True):
        if outcome.error:
            raise StyleForgeError(outcome.error)


def _time_ways(
    ways: dict[str, Callable[[Path, Path], object]], source: Path, suffix: str, rounds: int
) -> dict[str, Any]:
    """Every run writes a new file, since replacing one takes far longer on some file systems."""
    last: dict[str, Path] = {}
    numbers = itertools.count()

    def run(name: str) -> None:
        ways[name](source, target := Path(folder, f"{next(numbers)}{suffix}"))
        last[name] = target

    with tempfile.TemporaryDirectory() as folder:
        timings = time_requests({name: partial(run, name) for name in ways}, rounds, RUNS)
        plain = to_batch(read_image(last["plain"]))
        return {
            name: {
                **timing._asdict(),
                "bytes": last[name].stat().st_size,
                "psnr_db": decibels(psnr(to_batch(read_image(last[name])), plain)),
            }
            for name, timing in timings.items()
        }


def _stages(pipeline: ImagePipeline, source: Path) -> dict[str, float]:
    """Each stage waits for the GPU, so together they take longer than a request does."""
    with tempfile.TemporaryDirectory() as folder:
        watch = Stopwatch()
        lap = partial(watch.lap, device=pipeline.device)
        photo = pipeline.read(source)
        lap("decode")
        painted = pipeline(photo, lap)
        for stage in ("jpeg", "png"):
            write_atomically(Path(folder, stage), encode_image(painted, f"painted.{stage}"))
            lap(stage)
    return watch.stages_ms


def _png_by_pillow(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), **PLAIN_OPTIONS[".png"])
    return file.getvalue()
