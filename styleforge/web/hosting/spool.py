"""Many pictures on one borrowed GPU, which is held only while the network runs.

The server decodes them all into a file, a worker paints that file in place, and the server
encodes the results.
"""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from styleforge.engine.easel import Easel
from styleforge.engine.frames import FrameStylizer
from styleforge.engine.reel import network_for_video
from styleforge.media.reading import Size, area


class Beat(NamedTuple):
    """A frame's place in its clip, as `FrameStylizer.advance` takes it."""

    seconds: float
    is_cut: bool


class Spool:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.sizes: list[Size] = []
        self.beats: list[Beat] = []
        """None at all for photos."""

    @property
    def pixels(self) -> int:
        return sum(map(area, self.sizes))

    def add(self, picture: Image.Image, beat: Beat | None = None) -> None:
        with self._file.open("ab") as file:
            file.write(picture.tobytes())
        self.sizes.append(picture.size)
        self.beats += [beat] if beat else []

    def __iter__(self) -> Iterator[Tensor]:
        """Each picture as uint8 (1, H, W, 3). Writing to one writes to the file."""
        shapes = [(1, height, width, 3) for width, height in self.sizes]
        starts = itertools.accumulate(map(math.prod, shapes), initial=0)
        for shape, start in zip(shapes, starts, strict=False):
            yield torch.from_numpy(np.memmap(self._file, np.uint8, "r+", start, shape))


def paint_photos(spool: Spool, easel: Easel) -> None:
    for pixels in spool:
        pixels.copy_(easel.stylizer(pixels))


def paint_frames(spool: Spool, easel: Easel) -> tuple[str, str]:
    """Returns the network and the backend that ran."""
    stylizer = FrameStylizer(
        easel.blend, network=network_for_video(easel), backend=easel.asked_for, device=easel.device
    )
    for pixels, beat in zip(spool, spool.beats, strict=True):
        stylizer.advance(*beat)
        pixels.copy_(stylizer(pixels))
    return stylizer.network, stylizer.backend
