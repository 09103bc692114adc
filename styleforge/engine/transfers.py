"""Pictures to a GPU and back, without holding up the thread that feeds it."""

from collections.abc import Callable

import torch
from PIL import Image
from torch import Tensor


def stage(image: Image.Image, device: torch.device) -> Tensor:
    """An RGB image as (1, H, W, 4) on the host, ready for `upload`. Any thread may do this.

    Four bytes a pixel is how Pillow holds it, and it would keep the GIL while it packed them.
    """
    pinned = device.type == "cuda"
    staged = torch.empty(1, image.height, image.width, 4, dtype=torch.uint8, pin_memory=pinned)
    view = Image.frombuffer("RGBA", image.size, staged.numpy(), "raw", "RGBA", 0, 1)
    view.readonly = False  # or it would paste into a copy
    view.paste(image)
    return staged


def upload(staged: Tensor, device: torch.device) -> Tensor:
    return staged.to(device, non_blocking=device.type == "cuda")[..., :3]


def download(pixels: Tensor) -> Callable[[], Tensor]:
    """Starts the copy. Any thread may call the result, which waits for it."""
    if not pixels.is_cuda:
        return pixels.cpu
    host, arrived = pixels.to("cpu", non_blocking=True), torch.cuda.Event(blocking=True)
    arrived.record(torch.cuda.current_stream(pixels.device))

    def wait() -> Tensor:
        arrived.synchronize()
        return host

    return wait
