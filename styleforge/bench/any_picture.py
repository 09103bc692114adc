"""Times a picture's way to a style, and on to a painting, beside AdaIN's architecture."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from PIL import Image

from styleforge import paths
from styleforge.bench import samples
from styleforge.bench.adain import AdaIN
from styleforge.media.finding import find_images
from styleforge.media.reading import Size
from styleforge.pipeline.from_picture import style_from
from styleforge.pipeline.style_image import read_style_image
from styleforge.pipeline.styles import Stylizer
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.devices import tuned_convolutions
from styleforge.timing.measure import time_requests
from styleforge.timing.stopwatch import wait_for

PICTURE_SIZES = [(1024, 768), (820, 1024), (1024, 1024), (1024, 576), (700, 1024), (1024, 683)]
"""The pictures take turns, so that no call has the picture or the shape of the one before."""
LARGE_PICTURE, PHOTO_SIZE = (4000, 3000), (1920, 1080)
ROUNDS = {"cuda": 5, "cpu": 3}
RUNS = 12


def time_any_picture(
    device: torch.device, size: Size = PHOTO_SIZE, large: Size = LARGE_PICTURE
) -> dict[str, Any]:
    """Every time begins with a decoded picture on the host. The photo is on the device."""
    pictures = itertools.cycle(map(samples.photo, PICTURE_SIZES, find_images(paths.PHOTOS)))
    pixels, large_picture = samples.pixels(size, device), samples.photo(large)

    def ours(backend: str, picture: Image.Image) -> object:
        return Stylizer(picture, backend=backend, device=device)(pixels)

    def adain(model: AdaIN, picture: Image.Image) -> object:
        return model(pixels, read_style_image(picture, device))

    def times(ways: dict[str, Callable[[Image.Image], object]]) -> dict[str, Any]:
        def call(way: Callable[[Image.Image], object]) -> None:
            way(next(pictures))
            wait_for(device)

        calls = {name: partial(call, way) for name, way in ways.items()}
        timings = time_requests(calls, ROUNDS.get(device.type, ROUNDS["cpu"]), RUNS)
        return {name: timing._asdict() for name, timing in timings.items()}

    encode = partial(style_from, device=device)
    styles = times({"ordinary": encode, "large": lambda _: encode(large_picture)})
    forms = {"adain": (torch.float32, torch.contiguous_format)}
    if device.type == "cuda":
        forms["adain-fp16"] = torch.float16, torch.contiguous_format
        forms["adain-fp16-cl"] = torch.float16, torch.channels_last
    else:
        forms["adain-cl"] = torch.float32, torch.channels_last
    ways = {name: partial(adain, AdaIN(*form).to(device)) for name, form in forms.items()}
    backends = ["torch"] if unavailable_reason(device) else ["torch", "fused"]
    with tuned_convolutions(device):
        paintings = times({**ways, **{backend: partial(ours, backend) for backend in backends}})
    return {"width": size[0], "height": size[1], "style": styles, "painting": paintings}
