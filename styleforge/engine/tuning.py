"""Times a GPU's paths against each other, once for each machine.

The times are kept beside the compiled kernels, so no later process repeats this, and neither does
a ZeroGPU worker. Other kernel sources, another PyTorch or another card are timed anew.
"""

import contextlib
import functools
import hashlib
import json
import logging
import math
import statistics
import threading
from pathlib import Path

import torch
from torch import Tensor

from styleforge import networks, paths
from styleforge.engine.path import Engine, EnginePath
from styleforge.errors import StyleForgeError
from styleforge.files import hash_tree, write_atomically
from styleforge.runtime import cache
from styleforge.runtime.devices import between_events, device_name, gpu_limits
from styleforge.runtime.memory import gpu_room, out_of_memory_as
from styleforge.styles.store import bundled_styles

log = logging.getLogger(__name__)

WIDTH, HEIGHT = 1920, 1080
WARM_UP_RUNS, RUNS = 3, 7
"""The second run captures a graph, so the host's time to launch is not counted."""

NEEDED_BYTES = 2**30
"""With less free memory a path might paint in strips, and its time would mislead."""
MAX_MEAN_ERROR = 4
"""In levels of 255. The pictures of two correct paths differ by less than one."""

_lock = threading.Lock()


def path_times(candidates: tuple[EnginePath, ...], device: torch.device) -> dict[str, float] | None:
    """Returns the milliseconds that each path takes for the default network, by name.

    They are infinite for a path whose picture is not that of the last candidate. If the GPU has too
    little free memory, it returns None for as long as this process lives.
    """
    with _lock:  # Two threads would disturb each other's times, and might choose differently.
        return _stored_or_measured(candidates, device)


@functools.cache
def _stored_or_measured(
    candidates: tuple[EnginePath, ...], device: torch.device
) -> dict[str, float] | None:
    file = _file(device)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(file.read_bytes())
        return {path.name: float(stored[path.name]) for path in candidates}
    if gpu_room(device, NEEDED_BYTES) < NEEDED_BYTES:
        return None
    with out_of_memory_as(
        "The GPU filled up as its paths were timed; name one in STYLEFORGE_PATH."
    ):
        times = _measure(candidates, device)
    try:
        write_atomically(file, json.dumps(times).encode())
    except StyleForgeError:
        cache.warn_unwritable(paths.kernel_cache())
    return times


def _file(device: torch.device) -> Path:
    facts = (
        device_name(device),
        gpu_limits(device),
        torch.__version__,
        hash_tree(paths.CUDA_SOURCES),
    )
    key = hashlib.sha256(repr(facts).encode()).hexdigest()
    return paths.kernel_cache() / "paths" / f"{key}.json"


def _measure(candidates: tuple[EnginePath, ...], device: torch.device) -> dict[str, float]:
    """Alternates between the paths. It uses real weights and noise, since zeros run faster."""
    weights = bundled_styles()[0].weights(networks.DEFAULT)
    noise = torch.Generator().manual_seed(0)
    shape = 1, HEIGHT, WIDTH, 3
    pixels = torch.randint(256, shape, generator=noise, dtype=torch.uint8, device="cpu").to(device)
    engines = [path.engine(path, weights.convolutions.build(), device) for path in candidates]
    style = engines[0].plan.pack_style(weights.norms)
    with torch.cuda.device(device):
        turns = [
            [_time(engine, pixels, style) for engine in engines] for _ in range(WARM_UP_RUNS + RUNS)
        ]
    *pictures, expected = (engine(pixels, style).cpu().float() for engine in engines)
    del engines
    torch.cuda.empty_cache()  # Until then nothing can reuse the graphs' memory.
    medians = map(statistics.median, zip(*turns[WARM_UP_RUNS:], strict=True))
    times = {path.name: round(ms, 3) for path, ms in zip(candidates, medians, strict=True)}
    for path, picture in zip(candidates, pictures, strict=False):
        if (picture - expected).abs().mean() > MAX_MEAN_ERROR:
            log.warning("The %s path paints wrongly on this GPU, and is not used.", path.name)
            times[path.name] = math.inf
    return times


def _time(engine: Engine, pixels: Tensor, style: Tensor) -> float:
    return between_events(lambda: engine(pixels, style), torch.cuda.current_stream())[1]
