"""Times whole jobs by the wall clock: painting a folder of JPEGs, and learning a style."""

import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from styleforge import paths
from styleforge.bench import samples
from styleforge.bench.files import apply, plain_script
from styleforge.engine.reference.stock import Stock
from styleforge.media.finding import find_images
from styleforge.media.reading import Size
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.runtime.backends import reason_against
from styleforge.runtime.threads import cores
from styleforge.styles.store import bundled_styles
from styleforge.timing.stopwatch import wall_clock
from styleforge.training.features import Vgg16
from styleforge.training.fitter import FitOptions, StyleFitter
from styleforge.training.pretrained import find_learning_network, load_loss_network
from styleforge.training.settings import default_schedule

FOLDER_SIZE = (1920, 1080)
FOLDER_FILES = 192
ROUNDS = 3
PAINTING = paths.PHOTOS / "citrus.jpg"
"""Any picture takes the same time."""


def time_jobs(device: torch.device, say: Callable[[str], None]) -> dict[str, Any]:
    say("Learning a style.")
    results = {"learning": time_learning(device)}
    if device.type == "cuda":  # On a CPU, decoding cannot overlap with painting.
        say("Painting a folder.")
        results["folder"] = time_folder(device)
    return results


def time_folder(
    device: torch.device, size: Size = FOLDER_SIZE, files: int = FOLDER_FILES
) -> dict[str, Any]:
    """Measures pictures a second from JPEG files to JPEG files, in each round."""
    ways: dict[str, Callable[[Path, Path], None]] = {"loop": partial(_plain_loop, device)}
    ways |= {backend: partial(_apply, backend, device) for backend in _backends(device)}
    rates: dict[str, list[float]] = {name: [] for name in ways}
    with tempfile.TemporaryDirectory() as temporary:
        few, many, out = (Path(temporary, name) for name in ("few", "many", "out"))
        _fill(few, size, max(3, files // 4))
        _fill(many, size, files)
        for way in ways.values():
            way(few, out)
        for _ in range(ROUNDS):
            for name, way in ways.items():
                shutil.rmtree(out)
                rates[name].append(round(1000 * files / wall_clock(partial(way, many, out))[1], 1))
    return {"width": size[0], "height": size[1], "files": files, "cores": cores(), "rates": rates}


def time_learning(device: torch.device, steps: int | None = None) -> dict[str, Any]:
    """Times a whole `learn`: the first in this process, and on a GPU the median of later ones."""

    def seconds(backend: str) -> float:
        options = FitOptions(steps=steps, backend=backend, device=device)
        _, ms = wall_clock(lambda: list(StyleFitter(PAINTING, "bench", options)), device)
        return round(ms / 1000, 2)

    backends = _backends(device)[::-1]
    first = {backends[0]: seconds(backends[0])}
    warm = {
        backend: statistics.median(seconds(backend) for _ in range(ROUNDS))
        for backend in (backends if device.type == "cuda" else [])
    }
    schedule = default_schedule(device.type)
    shape = {"steps": steps or schedule.steps, "batch": schedule.batch, "crop": schedule.crop}
    network = load_loss_network(find_learning_network(), Vgg16).name
    return {**shape, "loss_network": network, "first_s": first, "warm_s": warm}


def _backends(device: torch.device) -> list[str]:
    return ["torch"] if reason_against("auto", device, trains=True) else ["torch", "fused"]


def _fill(folder: Path, size: Size, files: int) -> None:
    folder.mkdir()
    photos = [samples.photo(size, file) for file in find_images(paths.PHOTOS)]
    for index in range(files):
        photos[index % len(photos)].save(folder / f"{index}.jpg", quality=90)


def _plain_loop(device: torch.device, source: Path, out: Path) -> None:
    network = Stock(bundled_styles()[0].weights().build(), device)
    out.mkdir(exist_ok=True)
    for file in source.iterdir():
        plain_script(network, device, file, out / file.name)


def _apply(backend: str, device: torch.device, source: Path, out: Path) -> None:
    options = PaintOptions(backend=backend, device=device)
    apply(ImagePipeline(bundled_styles()[0], options), source, out)
