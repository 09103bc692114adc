"""Telling where one shot ends and the next begins."""

import math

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
MIN_CONTRAST = 8
"""The cells' standard deviation. The norms magnify a blank shot so much that, with moments that
lag, the least change of light would flash. Each of its frames counts as a shot of its own."""
FADING_SECONDS = 12
"""A shot that fades out turns blank only as slowly as its moments follow."""


def thumbnail(picture: Image.Image) -> np.ndarray:
    """Shrinks an RGB or RGBX frame to the grid of cells that `CutDetector` compares."""
    cells = picture.resize(GRID, Image.Resampling.BOX, reducing_gap=2)
    return np.asarray(cells, np.int16)[..., :3]


class CutDetector:
    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._change = self._contrast = 0.0

    def is_cut(self, cells: np.ndarray, seconds: float) -> bool:
        """Call it with the `thumbnail` of each frame in turn, and the time since the last."""
        is_cut = self._is_sudden(cells) or self._contrast < MIN_CONTRAST
        kept = 0 if is_cut else self._contrast * math.exp(-seconds / FADING_SECONDS)
        self._contrast = max(kept, float(cells.std((0, 1)).max()))
        return is_cut

    def _is_sudden(self, cells: np.ndarray) -> bool:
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
