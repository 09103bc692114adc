"""Telling where one shot ends and the next begins."""

import numpy as np
from PIL import Image

GRID = (16, 12)
BLACK = 20
"""Cells that stay darker than this may be bars beside the picture, and have no vote."""
MIN_CHANGE = 12
"""In levels of 255, of the median cell: something that enters the frame changes less than half."""
SUDDEN = 2.5
"""Times the change before it. A quick pan changes much too, but in every frame."""
MIN_PALETTE_CHANGE = 6
"""The same colours in other places, as after a jolt, are no reason to forget anything."""


def glance(picture: Image.Image) -> np.ndarray:
    """All that `Cuts` needs of an RGB frame."""
    return np.asarray(picture.resize(GRID, Image.Resampling.BOX, reducing_gap=2), np.int16)


class Cuts:
    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._change = 0.0

    def is_cut(self, cells: np.ndarray) -> bool:
        """Call it with the `glance` of each frame in turn. The first begins a shot."""
        last, self._last = self._last, cells
        if last is None:
            return True
        lit = np.maximum(cells, last).max(2) > BLACK
        if not lit.any():
            self._change = 0.0
            return False
        new, old = cells[lit], last[lit]
        before, self._change = self._change, float(np.median(abs(new - old).max(1)))
        palette = abs(np.sort(new, 0) - np.sort(old, 0)).mean()
        return bool(
            self._change > max(MIN_CHANGE, SUDDEN * before) and palette > MIN_PALETTE_CHANGE
        )
