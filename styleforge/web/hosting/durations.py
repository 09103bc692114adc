"""The seconds that a job asks ZeroGPU for.

A visitor is charged the time that a job takes. But a job is refused if it asks for more than is
left of their quota, and may be killed if it takes more than it asked for. So each estimate is a few
times the time in benchmarks/h200-zerogpu.json, which leaves room for a slower card. No estimate is
over 80 s, because `spaces` adds 50%, and a visitor who is not signed in has 120 s a day.

`pixels` is the total over all of a job's passes, and `sizes` is the number of their sizes.
"""

from collections.abc import Iterable

from styleforge import networks

START = 8
"""The time for a fresh worker to start CUDA, and to load the kernels and cuDNN."""
PER_MEGAPIXEL = {"fused": 0.02, "torch": 0.08}
"""The time for one run of either network, including the copies to and from the GPU."""
PER_NEW_SIZE = 0.2
"""The time to plan the convolutions, or to set up a style's network."""
TIMED_RUNS = 8
MEASURING = 75
AHEAD = 15
"""The most that painting other styles ahead may add. It allows four at the largest size."""


def painting(pixels: int, backend: str, sizes: int) -> float:
    return START + sizes * PER_NEW_SIZE + pixels / 1e6 * PER_MEGAPIXEL[backend]


def timing(pixels: int, contenders: Iterable[str], sizes: int) -> float:
    each = [PER_MEGAPIXEL.get(name, PER_MEGAPIXEL["torch"]) for name in contenders]
    return START + sizes * len(each) + TIMED_RUNS * pixels / 1e6 * sum(each)


def ahead(pixels: int, backend: str, sizes: int) -> float:
    """Returns what each further style adds to a loan."""
    return sizes * PER_NEW_SIZE + TIMED_RUNS * pixels / 1e6 * PER_MEGAPIXEL[backend]


def learning(steps: int, network: str) -> float:
    return 2 * START + steps * networks.spec(network).learning_step_seconds
