"""Copies pictures to a GPU and back, without blocking the thread that feeds it."""

from collections.abc import Callable

import torch
from PIL import Image
from torch import Tensor

Download = Callable[[], Tensor]
"""Waits for a copy to the host, and returns it. Any thread may call it."""


def stage(image: Image.Image, pinned: bool) -> Tensor:
    """Copies an RGB image into a (1, H, W, 4) tensor on the host, for `upload`.

    Pillow stores four bytes a pixel, and would hold the GIL while it packed them into three.
    """
    staged = torch.empty(1, image.height, image.width, 4, dtype=torch.uint8, pin_memory=pinned)
    view = as_image(staged, "RGBA")
    view.readonly = False  # Pillow would otherwise paste into a copy.
    view.paste(image)
    return staged


def as_image(staged: Tensor, mode: str = "RGBX") -> Image.Image:
    """Views a staged tensor as an image, without a copy."""
    size = staged.shape[2], staged.shape[1]
    return Image.frombuffer(mode, size, staged.numpy(), "raw", mode, 0, 1)


def upload(staged: Tensor, device: torch.device) -> Tensor:
    return staged.to(device, non_blocking=device.type == "cuda")[..., :3].contiguous()


def download(pixels: Tensor) -> Download:
    if not pixels.is_cuda:
        return pixels.cpu
    host, arrived = pixels.to("cpu", non_blocking=True), torch.cuda.Event(blocking=True)
    arrived.record(torch.cuda.current_stream(pixels.device))

    def wait() -> Tensor:
        arrived.synchronize()
        return host

    return wait
