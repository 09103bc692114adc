"""The seconds that a job asks ZeroGPU for.

A visitor is charged what the job takes, but it is refused if it asks for more than is left of
their quota, and may be ended if it takes more than it asked for. So each is a few times what
benchmarks/h100-zerogpu.json has for it, which leaves room for a slower card. None is
over 80: `spaces` adds a half, and a visitor who is not signed in has 120 a day.
"""

from collections.abc import Iterable

from styleforge import networks

START = 8
"""A fresh worker: starting CUDA, and loading the kernels and cuDNN."""
PER_MEGAPIXEL = {"fused": 0.02, "torch": 0.08}
"""One run of either network, with the copies."""
PER_NEW_SIZE = 0.2
"""Planning the convolutions, or setting a style's network up."""
TIMED_RUNS = 8
MEASURING = 75


def painting(pixels: int, backend: str, sizes: int = 1) -> float:
    return START + sizes * PER_NEW_SIZE + pixels / 1e6 * PER_MEGAPIXEL[backend]


def timing(pixels: int, contenders: Iterable[str]) -> float:
    each = [PER_MEGAPIXEL.get(name, PER_MEGAPIXEL["torch"]) for name in contenders]
    return START + len(each) + TIMED_RUNS * pixels / 1e6 * sum(each)


def learning(steps: int, network: str) -> float:
    return 2 * START + steps * networks.spec(network).learning_step_seconds
