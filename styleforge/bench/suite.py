"""What `styleforge bench` measures, as plain data. docs/performance.md gives the method."""

import datetime
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps

from styleforge import paths
from styleforge.bench import ladder
from styleforge.bench.operators import time_operators
from styleforge.bench.timing import race, wall_clock
from styleforge.engine.catalogue import engine_kernels
from styleforge.media.pixels import decibels, from_batch, psnr, to_batch
from styleforge.media.reading import find_images, read_image
from styleforge.media.writing import write_image
from styleforge.networks import check_network
from styleforge.runtime.backends import obstacle
from styleforge.runtime.compiler import compile_kernel
from styleforge.runtime.devices import architecture, device_name, limits, tuned_convolutions
from styleforge.styles.store import bundled_styles

Size = tuple[int, int]
"""Width and height."""

SIZES = [(512, 512), (1920, 1080), (3840, 2160)]
ODD_SIZES = [(1023, 767), (641, 338), (334, 1001), (1917, 1079)]
"""With SIZES, they leave every remainder by four on each axis."""
PHOTO = paths.PHOTOS / "bridge.jpg"
RACE_SECONDS = 20


def run_suite(
    sizes: Sequence[Size], device: torch.device, with_compile: bool, say: Callable[[str], None],
    with_operators: bool = False, network: str = "classic",
) -> dict[str, Any]:  # fmt: skip
    check_network(network)
    why_not_fused = obstacle(device)
    names = [
        name
        for name in (ladder.LABELS if device.type == "cuda" else ["torch"])
        if (with_compile or not name.startswith("compile"))
        and (name not in ladder.ON_KERNELS or why_not_fused is None)
    ]
    results: dict[str, Any] = {
        "date": datetime.date.today().isoformat(),
        "device": device_name(device),
        "torch": torch.__version__,
        "cuda": torch.version.cuda,
        "cudnn": torch.backends.cudnn.version() if device.type == "cuda" else None,
        "why_not_fused": why_not_fused,
        "network": network,
        "sizes": [],
    }
    for size in sizes:
        say(f"Timing {size[0]}×{size[1]}.")
        results["sizes"].append(_time_size(size, names, network, device))
    if sizes and why_not_fused is None:
        say("Timing first calls, and comparing every style with stock PyTorch.")
        results["set_up"] = _time_set_up(network, device)
        results["parity_db"] = _parity(network, device)
    if with_operators and why_not_fused is None:
        results["operators"] = time_operators(device, with_compile, say)
    return results


def _time_size(size: Size, names: list[str], network: str, device: torch.device) -> dict[str, Any]:
    photo = _photo(PHOTO, size)
    torch.compiler.reset()
    painters = ladder.contenders(names, bundled_styles()[0], network, device)
    with tuned_convolutions(device):  # stock PyTorch at its best; the engine ignores this
        outputs, timings = race(painters, to_batch(photo).to(device), RACE_SECONDS)
    rows = {
        name: {**timings[name]._asdict(), "psnr_db": decibels(psnr(output, outputs["torch"]))}
        for name, output in outputs.items()
    }
    stages = _time_stages(photo, outputs[names[-1]])
    return {"width": size[0], "height": size[1], "contenders": rows, "stages_ms": stages}


def _time_stages(photo: Image.Image, painted: torch.Tensor) -> dict[str, float]:
    """What a request costs besides the network, which is the same for every contender."""
    with tempfile.TemporaryDirectory() as folder:
        jpeg, png = Path(folder, "photo.jpg"), Path(folder, "painted.png")
        photo.save(jpeg, quality=90)
        stages: dict[str, Callable[[], object]] = {
            "decode JPEG": lambda: to_batch(read_image(jpeg)),
            "upload": partial(to_batch(photo).to, painted.device),
            "download": painted.cpu,
            "encode PNG": partial(write_image, from_batch(painted), png),
        }
        return {
            name: round(statistics.median(wall_clock(act, painted.device)[1] for _ in range(3)), 2)
            for name, act in stages.items()
        }


def _time_set_up(network: str, device: torch.device) -> dict[str, Any]:
    arch, kernels = architecture(device), engine_kernels(network, limits(device).shared_bytes)
    _, compile_ms = wall_clock(lambda: [compile_kernel(each, arch) for each in kernels])
    painters = ladder.contenders(["torch", "fused"], bundled_styles()[0], network, device)
    new_sizes = {}
    for width, height in ODD_SIZES:
        _, timings = race(painters, to_batch(_photo(PHOTO, (width, height))).to(device), 0)
        new_sizes[f"{width}x{height}"] = {n: round(t.first_call_ms, 1) for n, t in timings.items()}
    return {"compile_kernels_ms": round(compile_ms), "first_call_at_a_new_size_ms": new_sizes}


def _parity(network: str, device: torch.device) -> dict[str, float | None]:
    """Each style's worst PSNR of fused against stock fp32, over the example photos and sizes."""
    photos = [
        to_batch(_photo(file, size)).to(device)
        for file in find_images(paths.PHOTOS)
        for size in [SIZES[0], *ODD_SIZES]
    ]
    worst = {}
    for style in bundled_styles():
        stock, fused = ladder.contenders(["torch", "fused"], style, network, device).values()
        worst[style.name] = decibels(min(psnr(fused(photo), stock(photo)) for photo in photos))
    return worst


def _photo(file: Path, size: Size) -> Image.Image:
    return ImageOps.fit(read_image(file), size)
