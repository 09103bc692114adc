"""One request, from the upload's bytes to lossless files and a report. Page and API share it."""

import contextlib
import html
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder
from PIL import Image

from styleforge.engine.registry import choose_path
from styleforge.errors import StyleForgeError
from styleforge.files import slug, write_atomically
from styleforge.media.pixels import decibels
from styleforge.media.writing import encode_image, encode_preview
from styleforge.pipeline.image import ImagePipeline
from styleforge.runtime.backends import unavailable_reason
from styleforge.timing.comparison import Comparison, time_painting
from styleforge.timing.stopwatch import Stopwatch
from styleforge.web.hosting import durations
from styleforge.web.hosting.runner import Runner, out_of_memory_explained

DEFAULT_SIDE = 1024


@dataclass
class Result:
    pipeline: ImagePipeline
    upload: str
    photo: Image.Image
    comparison: Comparison
    watch: Stopwatch
    files: dict[str, str] = field(default_factory=dict)
    """Once saved, a PNG for each of "fused" and "torch" that ran."""

    @property
    def why_not_fused(self) -> str | None:
        return unavailable_reason(self.pipeline.device)

    @property
    def stem(self) -> str:
        return f"{photo_stem(self.upload)}-{slug(self.pipeline.blend.name, 'style')}"

    def preview(self, images: dict[str, Image.Image]) -> list[str]:
        """Files to show while the lossless ones are written, from pictures by their stems."""
        with ThreadPoolExecutor(len(images)) as pool:
            files = list(pool.map(publish_preview, images.values(), images))
        self.watch.lap("preview")
        return files

    def save(self) -> "Result":
        images = {n: each for n, each in self.comparison.images.items() if n in ("fused", "torch")}
        alone = len(self.comparison.images) == 1
        self.files = {
            name: publish(image, f"{self.stem}.png" if alone else f"{self.stem}-{name}.png")
            for name, image in images.items()
        }
        self.watch.lap("encode")
        return self

    def report(self) -> dict[str, Any]:
        comparison = self.comparison
        return {
            "backend": comparison.backend,
            # Not "path": gradio_client would take the report for a file.
            "engine": choose_path(self.pipeline.device).name
            if "fused" in comparison.images
            else None,
            "device": comparison.device,
            "why_not_fused": self.why_not_fused,
            "style": self.pipeline.blend.name,
            "network": self.pipeline.network,
            "width": self.photo.width,
            "height": self.photo.height,
            "timings": comparison.timings,
            "spreads": {name: timing._asdict() for name, timing in comparison.spreads.items()},
            "speedups": comparison.speedups,
            "psnr": decibels(comparison.psnr),
            "stages_ms": self.watch.stages_ms,
            "total_ms": round(sum(self.watch.stages_ms.values()), 2),
        }


def queue(runner: Runner) -> dict[str, Any]:
    """Single pictures share one queue. Long jobs have another, so that they hold none up."""
    return {"concurrency_id": "painting", "concurrency_limit": runner.at_once}


def paint(
    runner: Runner, upload: str | None, pipeline: ImagePipeline, against: Sequence[str] = ()
) -> Result:
    if upload is None:
        raise StyleForgeError("Choose a photo first.")
    watch = Stopwatch()
    pixels = runner.limits.admit_photo(check_kept(upload), pipeline)
    photo = pipeline.read(upload, "torch" if against else None)
    watch.lap("decode")
    seconds = durations.timing(pixels, [pipeline.backend, *against])
    comparison, watch = runner.run(seconds, _timed, photo, pipeline, against, watch)
    watch.lap("download")  # from a worker in another process, that takes a while
    return Result(pipeline, upload, photo, comparison, watch)


def _timed(
    photo: Image.Image, pipeline: ImagePipeline, against: Sequence[str], watch: Stopwatch
) -> tuple[Comparison, Stopwatch]:
    return time_painting(photo, pipeline, against, watch), watch


def check_kept(upload: str) -> Path:
    """A page may stay open for longer than its photo is kept. Using the photo prolongs that."""
    try:
        os.utime(upload)
    except FileNotFoundError:
        raise StyleForgeError("The server no longer has your photo; upload it again.") from None
    return Path(upload)


def photo_stem(upload: str) -> str:
    return slug(Path(upload).stem, "photo")


def publish(image: Image.Image, name: str) -> str:
    return publish_bytes(encode_image(image, name), name)


def publish_preview(image: Image.Image, stem: str) -> str:
    data, suffix = encode_preview(image)
    return publish_bytes(data, f"{stem}-preview{suffix}")


def publish_bytes(data: bytes, name: str) -> str:
    write_atomically(file := _new_folder() / name, data)
    return str(file)


def publish_file(file: Path) -> str:
    return str(shutil.move(file, _new_folder() / file.name))


def _new_folder() -> Path:
    """Within Gradio's, which serves its files as they are to whoever knows their names."""
    folder = Path(get_upload_folder(), secrets.token_hex(16))
    folder.mkdir(parents=True)
    return folder


@contextlib.contextmanager
def as_messages(title: str = "Could not paint") -> Iterator[None]:
    try:
        with out_of_memory_explained():
            yield
    except StyleForgeError as error:
        message = html.escape(str(error), quote=False)  # Gradio shows it as HTML
        raise gr.Error(message, title=title, print_exception=False) from error
