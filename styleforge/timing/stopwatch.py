"""Times a whole request, or a whole job, by the wall clock."""

import time
from collections.abc import Callable
from typing import TypeVar

import torch

T = TypeVar("T")

STAGES = {
    "decode": "Decoding",
    "recall": "Photo, already decoded",
    "wait": "Waiting for a turn",
    "upload": "To the device",
    "prepare": "Preparing",
    "network": "Network",
    "ahead": "The other styles, ahead",
    "download": "From the device",
    "finish": "Finishing",
    "jpeg": "JPEG",
    "png": "PNG",
    "preview": "Previews",
}
"""The stages of a request in order, with their labels."""


class Stopwatch:
    """Splits a request's whole time into stages, each of which begins where the last one ended."""

    def __init__(self) -> None:
        self.stages_ms: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str, device: torch.device | None = None) -> None:
        """Ends a stage. With a `device`, it first waits for the work that this thread queued."""
        if device is not None and device.type == "cuda":
            torch.cuda.current_stream(device).synchronize()
        else:
            wait_for(device)  # Apple's mps cannot wait for a single stream.
        before, self._last = self._last, time.perf_counter()
        self.stages_ms[stage] = round(
            self.stages_ms.get(stage, 0) + 1000 * (self._last - before), 2
        )


def wall_clock(action: Callable[[], T], device: torch.device | None = None) -> tuple[T, float]:
    """Returns the result of `action`, and its milliseconds until `device` has finished too."""
    wait_for(device)
    start = time.perf_counter()
    result = action()
    wait_for(device)
    return result, 1000 * (time.perf_counter() - start)


def wait_for(device: torch.device | None) -> None:
    if device is not None and device.type != "cpu":
        torch.accelerator.synchronize(device)
