"""One request, from the upload's bytes to lossless files and a report. Page and API share it."""

import contextlib
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
import torch
from gradio.processing_utils import save_bytes_to_cache
from gradio.utils import get_upload_folder
from PIL import Image

from styleforge.api import Comparison, time_painting
from styleforge.bench.timing import wall_clock
from styleforge.errors import StyleForgeError
from styleforge.media.pixels import decibels
from styleforge.media.reading import read_image
from styleforge.media.writing import encode_image
from styleforge.runtime.backends import obstacle
from styleforge.styles.store import named_style

DEFAULT_SIDE = 1024
QUEUE = "painting"
"""All painting shares one queue, so that no request slows another's stopwatch."""


@dataclass(frozen=True)
class Result:
    style: str
    photo: Image.Image
    comparison: Comparison
    files: dict[str, str]
    """A PNG for each of "fused" and "torch" that ran."""
    stages_ms: dict[str, float]
    why_not_fused: str | None

    def report(self) -> dict[str, Any]:
        comparison = self.comparison
        return {
            "backend": comparison.backend,
            "device": comparison.device,
            "why_not_fused": self.why_not_fused,
            "style": self.style,
            "width": self.photo.width,
            "height": self.photo.height,
            "timings": comparison.timings,
            "spreads": {name: timing._asdict() for name, timing in comparison.spreads.items()},
            "speedups": comparison.speedups,
            "psnr": decibels(comparison.psnr),
            "stages_ms": self.stages_ms,
        }


def paint(
    upload: str | None, style: str, max_side: int | None, backend: str, device: torch.device,
    *, against_stock: bool, layer_swap: bool = False,
) -> Result:  # fmt: skip
    with _as_messages():
        if upload is None:
            raise StyleForgeError("Choose a photo first.")
        chosen = named_style(style)  # by name only: a visitor may not open the server's files
        photo, decode_ms = wall_clock(lambda: read_image(upload, max_side))
        comparison = time_painting(
            photo, chosen, None, backend, device, against_stock=against_stock, layer_swap=layer_swap
        )
        stem = re.sub(r"[^\w-]+", "-", Path(upload).stem)[:40].strip("-") or "photo"
        files, encode_ms = wall_clock(lambda: _publish_all(comparison, f"{stem}-{style}"))
    stages = {"decode": round(decode_ms, 1), "encode": round(encode_ms, 1)}
    return Result(style, photo, comparison, files, stages, obstacle(device))


def publish(image: Image.Image, name: str) -> str:
    """Save into Gradio's cache, from which it is served as it is and later deleted."""
    return save_bytes_to_cache(encode_image(image, name), name, get_upload_folder())


def _publish_all(comparison: Comparison, stem: str) -> dict[str, str]:
    alone = len(comparison.images) == 1
    return {
        name: publish(image, f"{stem}.png" if alone else f"{stem}-{name}.png")
        for name, image in comparison.images.items()
        if name in ("fused", "torch")
    }


@contextlib.contextmanager
def _as_messages() -> Iterator[None]:
    try:
        yield
    except StyleForgeError as error:
        message = html.escape(str(error), quote=False)  # Gradio shows it as HTML
        raise gr.Error(message, title="Could not paint", print_exception=False) from error
