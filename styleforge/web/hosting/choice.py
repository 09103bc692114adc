"""Chooses the runner for the machine that the server runs on."""

import os

import torch

from styleforge import paths
from styleforge.engine.registry import painting_launches
from styleforge.media import nvjpeg
from styleforge.media.reading import read_picture
from styleforge.media.video.yuv import conversion_launches
from styleforge.media.writing import encode_image
from styleforge.pipeline.launches import layer_swap_launches
from styleforge.runtime import cache
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.devices import DeviceLike, architecture, choose_device
from styleforge.runtime.dry_run import kernels_of
from styleforge.web.hosting import worker
from styleforge.web.hosting.runner import Runner


def choose_runner(device: DeviceLike, is_public: bool) -> Runner:
    """A Space is always public. A public server compiles its kernels before any visitor comes."""
    nvjpeg.stop_decoding()  # No visitor's picture may depend on another's.
    runner: Runner
    if _is_zerogpu():
        # This imports `spaces`, which must happen before torch is asked about GPUs.
        from styleforge.web.hosting.zerogpu import ZeroGpu

        runner = ZeroGpu()
    else:
        runner = Runner(choose_device(device), is_public or "SPACE_ID" in os.environ)
    if (
        runner.limits.is_public
        and runner.device.type == "cuda"
        and not unavailable_reason(runner.device)
    ):
        arch = architecture(runner.device)
        listings = [painting_launches, layer_swap_launches]
        listings += [conversion_launches] if runner.media_device.type == "cuda" else []
        kernels = kernels_of(each for listing in listings for each in worker.run(listing, arch))
        list(cache.fetch_all((kernel, arch) for kernel in kernels))
    worker.run(_start_encoder, runner.media_device)
    return runner


def _start_encoder(device: torch.device) -> None:
    """nvJPEG's first call takes half a second, which would be a visitor's, and in their time."""
    if device.type == "cuda":
        encode_image(read_picture(paths.PHOTOS / "bridge.jpg", device).to(device), "start.jpg")


def _is_zerogpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
