"""Copies pixels to a GPU and back, without blocking the thread that feeds it.

One thread queues all of a job's tensor work, so that it is ordered on that thread's stream, and so
that a CPU has one OpenMP pool. The other threads run the codecs, and wait for what is `Pending`.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")

Pending = Callable[[], T]
"""Waits for the tensor work that has been queued, and does the rest. Any thread may call it."""
_STREAM_PRIORITY = -2
"""Torch pools its streams by priority. This keeps ours apart from any that captures a graph."""


def staging(*shape: int, device: torch.device) -> Tensor:
    """Returns an empty uint8 host tensor. For a GPU it is pinned, which starts CUDA."""
    return torch.empty(shape, dtype=torch.uint8, device="cpu", pin_memory=device.type == "cuda")


def upload(pixels: Tensor, device: torch.device) -> Tensor:
    if pixels.is_cuda:  # A decoder's stream must not reuse the memory while ours reads it.
        pixels.record_stream(torch.cuda.current_stream(pixels.device))
    is_there = pixels.device == device  # `to` would release the GIL even with nothing to do.
    return pixels if is_there else pixels.to(device, non_blocking=device.type == "cuda")


def upload_ahead(device: torch.device, *staged: Tensor) -> list[Tensor]:
    """Copies to a GPU while its network runs, and waits. Any thread may call this."""
    with torch.cuda.stream(stream := side_stream(device, "upload")):
        copies = [each.to(device, non_blocking=True) for each in staged]
    stream.record_event(torch.cuda.Event(blocking=True)).synchronize()
    return copies


def download(pixels: Tensor) -> Pending[Tensor]:
    """Starts a copy to the host, which the work that is queued next does not wait for."""
    if not pixels.is_cuda:
        return lambda: pixels
    stream = side_stream(pixels.device, "download")
    stream.wait_stream(torch.cuda.current_stream(pixels.device))
    pixels.record_stream(stream)
    with torch.cuda.stream(stream):
        result = pixels.to("cpu", non_blocking=True)
    done = stream.record_event(torch.cuda.Event(blocking=True))

    def wait() -> Tensor:
        done.synchronize()
        return result

    return wait


@functools.cache
def side_stream(device: torch.device, purpose: str) -> torch.cuda.Stream:
    """Returns a stream for copies or a codec, so that their work overlaps the network's."""
    return torch.cuda.Stream(device, _STREAM_PRIORITY)
