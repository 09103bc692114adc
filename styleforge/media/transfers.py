"""Copies pixels to a GPU and back, without blocking the thread that feeds it.

One thread queues all of a job's tensor work, so that it is ordered on that thread's stream, and so
that a CPU has one OpenMP pool. The other threads run the codecs, and wait for what is `Pending`.
"""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")

Pending = Callable[[], T]
"""Waits for the tensor work that has been queued, and does the rest. Any thread may call it."""


def staging(*shape: int, device: torch.device) -> Tensor:
    """Returns bytes on the host, from which `upload` is quick. For a GPU this starts CUDA."""
    return torch.empty(shape, dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")


def upload(pixels: Tensor, device: torch.device) -> Tensor:
    if pixels.is_cuda:  # A decoder's stream must not reuse the memory while ours reads it.
        pixels.record_stream(torch.cuda.current_stream(pixels.device))
    is_there = pixels.device == device  # `to` would release the GIL even with nothing to do.
    return pixels if is_there else pixels.to(device, non_blocking=device.type == "cuda")


def download(pixels: Tensor) -> Pending[Tensor]:
    return when_ready(pixels.to("cpu", non_blocking=pixels.is_cuda), pixels.device)


def when_ready(result: T, device: torch.device) -> Pending[T]:
    """Holds `result` back until the work that this thread has queued on `device` is done."""
    if device.type != "cuda":
        return lambda: result
    done = torch.cuda.Event(blocking=True)
    done.record(torch.cuda.current_stream(device))

    def wait() -> T:
        done.synchronize()
        return result

    return wait
