"""The defaults of training and learning. The command line's help shows them, without torch."""

from typing import NamedTuple

from styleforge import networks

PHOTO_SIDE = 288
"""Training photos are held as squares of this side. A larger crop mirrors them at the edge."""
MAX_CROP = 1024


class Settings(NamedTuple):
    """The settings of a training run."""

    steps: int = 17_000
    batch: int = 16
    crop: int = 256
    seed: int = 0
    network: str = networks.DEFAULT
    freeze: bool = False
    """Whether the convolutions stay as the run found them."""
    compile: bool = False


class Schedule(NamedTuple):
    """The settings for fitting one more style."""

    steps: int
    batch: int
    crop: int
    report_every: int


GPU_SCHEDULE = Schedule(steps=100, batch=4, crop=256, report_every=20)
CPU_SCHEDULE = Schedule(steps=40, batch=1, crop=192, report_every=2)
"""In the same time, one large crop improves a style more than two small ones."""


def default_schedule(device_type: str) -> Schedule:
    return GPU_SCHEDULE if device_type == "cuda" else CPU_SCHEDULE
