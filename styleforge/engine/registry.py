"""The registry of paths, and the choice among them."""

import functools
import itertools
import os

import torch

from styleforge import networks
from styleforge.engine import cpu, cuda, sm90
from styleforge.engine.path import Engine, EnginePath
from styleforge.errors import StyleForgeError
from styleforge.runtime.devices import MIN_SHARED_BYTES, SM80_SHARED_BYTES, Limits, architecture
from styleforge.runtime.dry_run import Launch
from styleforge.styles.convolutions import Convolutions

PATHS = (sm90.PATH, cuda.PATH, cpu.PATH)
"""A device takes the first that it can run."""


def paths_on(device: torch.device) -> list[EnginePath]:
    if device.type == "cuda":
        return gpu_paths(architecture(device))
    return [path for path in PATHS if path.device_type == device.type]


def gpu_paths(arch: int) -> list[EnginePath]:
    return [path for path in PATHS if path.device_type == "cuda" and path.supports(arch)]


def choose_path(device: torch.device) -> EnginePath:
    if device.type == "cuda":
        forced = os.environ.get("STYLEFORGE_PORTABLE") or "0"
        if forced not in ("0", "1"):
            raise StyleForgeError(f"STYLEFORGE_PORTABLE must be 0 or 1, not {forced!r}.")
        if forced == "1":
            return cuda.PATH
    return paths_on(device)[0]


@functools.lru_cache(maxsize=4)
def shared_engine(convolutions: Convolutions, device: torch.device, path: EnginePath) -> Engine:
    """Styles on the same convolutions share an engine, so a change of style keeps its graphs."""
    return path.engine(path, convolutions.build(), device)


def painting_launches(arch: int) -> list[Launch]:
    """Lists the launches of any photo or clip, on any network and any GPU of this architecture.

    More shared memory than sm_80 guarantees would change no tile.
    """
    limits = [Limits.of(arch, shared) for shared in (SM80_SHARED_BYTES, MIN_SHARED_BYTES)]
    return [
        launch
        for path, name, each in itertools.product(gpu_paths(arch), networks.NAMES, limits)
        for launch in path.launches(networks.network_class(name), each, video=True)
    ]
