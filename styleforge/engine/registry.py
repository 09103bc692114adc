"""The registry of paths, and the choice among them."""

import functools
import itertools
import math
import os
from typing import NamedTuple

import torch

from styleforge import networks
from styleforge.engine import cpu, cuda, sm80, sm90, tuning
from styleforge.engine.path import Engine, EnginePath
from styleforge.errors import StyleForgeError
from styleforge.runtime.devices import Limits, architecture
from styleforge.runtime.dry_run import Launch
from styleforge.styles.convolutions import Convolutions

PATHS = (sm90.PATH, sm80.PATH, cuda.PATH, cpu.PATH)
"""`portable` must be the last GPU path: it is the fallback, and `tuning`'s reference picture."""


class Choice(NamedTuple):
    path: EnginePath
    reason: str
    """What `styleforge kernels` says of it."""
    passed_over: list[EnginePath]
    """The other paths, which the benchmark times beside it."""


def paths_on(device: torch.device) -> list[EnginePath]:
    if device.type == "cuda":
        return gpu_paths(architecture(device))
    return [path for path in PATHS if path.device_type == device.type]


def gpu_paths(arch: int) -> list[EnginePath]:
    return [path for path in PATHS if path.device_type == "cuda" and path.supports(arch)]


def choose_path(device: torch.device) -> EnginePath:
    return choose(device).path


def choose(device: torch.device) -> Choice:
    """Takes the fastest of the paths that are allowed. On most GPUs the first call times them."""
    paths = paths_on(device)
    if device.type != "cuda":
        return Choice(paths[0], "it is the only one", [])
    first, *others = allowed = _allowed(paths)
    if not others:
        return Choice(first, "it is forced", paths[paths.index(first) + 1 :])
    if first is sm90.PATH:
        return Choice(first, "it is the fastest on Hopper", others)
    times = tuning.path_times(tuple(allowed), device)
    if times is None:
        return Choice(
            allowed[-1], "the GPU has too little free memory to time its paths", allowed[:-1]
        )
    fastest, *slower = ranked = sorted(allowed, key=lambda path: times[path.name])
    timings = ", ".join(f"{path.name} {_outcome(times[path.name])}" for path in ranked)
    return Choice(fastest, f"it was timed on this GPU at {tuning.HEIGHT}p: {timings}", slower)


def _outcome(ms: float) -> str:
    return "painted wrongly" if math.isinf(ms) else f"{ms:.2f} ms"


def _allowed(paths: list[EnginePath]) -> list[EnginePath]:
    """STYLEFORGE_PATH names one path, or several with commas between them."""
    text, portable = os.environ.get("STYLEFORGE_PATH"), os.environ.get("STYLEFORGE_PORTABLE") or "0"
    if portable not in ("0", "1"):
        raise StyleForgeError(f"STYLEFORGE_PORTABLE must be 0 or 1, not {portable!r}.")
    if portable == "1":
        if text and text != cuda.PATH.name:
            raise StyleForgeError(f"STYLEFORGE_PORTABLE=1 contradicts STYLEFORGE_PATH={text}.")
        return [cuda.PATH]
    known = [path.name for path in paths]
    names = text.replace(" ", "").split(",") if text else known
    if not {*names} <= {*known}:
        choices = " or ".join(known)
        raise StyleForgeError(f"STYLEFORGE_PATH must be {choices} on this GPU, not {text!r}.")
    return [path for path in paths if path.name in names]


@functools.lru_cache(maxsize=4)
def shared_engine(convolutions: Convolutions, device: torch.device, path: EnginePath) -> Engine:
    """Styles on the same convolutions share an engine, so a change of style keeps its graphs."""
    return path.engine(path, convolutions.build(), device)


def painting_launches(arch: int) -> list[Launch]:
    """Lists the launches of any photo or clip, on any network and any GPU of this architecture."""
    return [
        launch
        for path, name in itertools.product(gpu_paths(arch), networks.NAMES)
        for launch in path.launches(networks.network_class(name), Limits.of(arch), video=True)
    ]
