"""Handles a request for the page or the API, from the upload to lossless files and a report."""

import contextlib
import errno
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
from styleforge.files import cause, slug, write_atomically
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
    """The PNG of each of "fused" and "torch" that ran. `save` fills this in."""

    @property
    def why_not_fused(self) -> str | None:
        return unavailable_reason(self.pipeline.device)

    @property
    def stem(self) -> str:
        return f"{photo_stem(self.upload)}-{slug(self.pipeline.blend.name, 'style')}"

    def preview(self, images: dict[str, Image.Image]) -> list[str]:
        """Writes previews to show until the lossless files are ready. The keys are file stems."""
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
            # With a key named "path", gradio_client would take the report for a file.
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
    """Returns the options of the queue for single pictures. Long jobs have their own queue."""
    return {"concurrency_id": "painting", "concurrency_limit": runner.concurrency_limit}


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
    watch.lap("download")  # Returning the result from a worker process takes a while.
    return Result(pipeline, upload, photo, comparison, watch)


def _timed(
    photo: Image.Image, pipeline: ImagePipeline, against: Sequence[str], watch: Stopwatch
) -> tuple[Comparison, Stopwatch]:
    return time_painting(photo, pipeline, against, watch), watch


def check_kept(upload: str) -> Path:
    """Checks that the upload still exists, and postpones its deletion.

    A page may stay open for longer than the server keeps its photo.
    """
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
    """Makes a randomly named folder in Gradio's, which serves a file to whoever knows its path."""
    folder = Path(get_upload_folder(), secrets.token_hex(16))
    folder.mkdir(parents=True)
    return folder


@contextlib.contextmanager
def as_messages(title: str = "Could not paint") -> Iterator[None]:
    try:
        with out_of_memory_explained():
            yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        message = f"The server cannot store the result: {cause(error)}."
        raise gr.Error(message, title=title, print_exception=False) from error
    except StyleForgeError as error:
        message = html.escape(str(error), quote=False)  # Gradio shows the message as HTML.
        raise gr.Error(message, title=title, print_exception=False) from error
