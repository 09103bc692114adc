"""Measures the time and the whole process's memory for ever larger photos on a CPU."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from styleforge.bench import samples
from styleforge.media.reading import Size
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.runtime.memory import peak_resident_memory
from styleforge.styles.store import bundled_styles
from styleforge.timing.stopwatch import wall_clock

SIZES = [(2000, 1500), (2828, 2121), (4000, 3000), (5656, 4242)]


def time_photos(network: str, sizes: Sequence[Size] = SIZES) -> list[dict[str, Any]]:
    """Times each size from a decoded photo to its painting, in a new process."""
    rows = []
    for size in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append(process.submit(_paint, network, size).result())
    return rows


def _paint(network: str, size: Size) -> dict[str, Any]:
    pipeline = ImagePipeline(
        bundled_styles()[0], PaintOptions(network=network, backend="fused", device="cpu")
    )
    pipeline(pipeline.read(samples.photo((64, 48))))
    photo = pipeline.read(samples.photo(size))
    _, ms = wall_clock(lambda: pipeline(photo))
    peak = peak_resident_memory()
    gib = peak and round(peak / 2**30, 2)
    return {"width": size[0], "height": size[1], "seconds": round(ms / 1000, 2), "gib": gib}
