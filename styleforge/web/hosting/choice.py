"""The runner for the machine that the server finds itself on."""

import os

from styleforge.engine.catalogue import painting_kernels
from styleforge.runtime import cache
from styleforge.runtime.backends import obstacle
from styleforge.runtime.devices import DeviceLike, architecture, choose_device
from styleforge.web.hosting import worker
from styleforge.web.hosting.runner import Runner


def choose_runner(device: DeviceLike, is_public: bool) -> Runner:
    """A Space is always public. A public server compiles its kernels before any visitor comes."""
    runner: Runner
    if _is_zerogpu():
        from styleforge.web.hosting.zerogpu import ZeroGpu  # before torch is asked about GPUs

        runner = ZeroGpu()
    else:
        runner = Runner(choose_device(device), is_public or "SPACE_ID" in os.environ)
    if runner.limits.is_public and runner.device.type == "cuda" and not obstacle(runner.device):
        arch = architecture(runner.device)
        list(cache.fetch_all((kernel, arch) for kernel in worker.run(painting_kernels, arch)))
    return runner


def _is_zerogpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
