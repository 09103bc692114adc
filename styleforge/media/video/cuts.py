"""Detects the cuts between shots."""

import math

import numpy as np
from torch import Tensor

from styleforge.media import resampling, transfers

GRID = (16, 12)
BLACK = 20
"""Cells that stay darker than this may be letterbox bars, and are ignored."""
MIN_CHANGE = 12
"""The least change of the median cell at a cut, in levels of 255. The median ignores something that
enters the frame, which changes less than half of the cells."""
MIN_CHANGE_RATIO = 2.5
"""A cut's change is over this many times the previous frame's. A quick pan changes much too, but
does so in every frame."""
MIN_PALETTE_CHANGE = 6
"""A cut must change the colours by this much. The same colours in other places, as after a jolt,
are no reason to reset the running moments."""
MIN_CONTRAST = 8
"""A shot is blank if its cells' standard deviation is below this. The norms magnify a blank shot so
much that, with moments that lag, the least change of light would flash. So each of its frames
counts as a cut."""
FADING_SECONDS = 12
"""The time constant with which the remembered contrast decays, so that a shot that fades out counts
as blank only once its running moments have followed."""


def start_thumbnail(rgb: Tensor) -> transfers.Pending[np.ndarray]:
    """Shrinks a uint8 (H, W, 3) frame to the grid of cells that `CutDetector` compares."""
    cells = transfers.download(resampling.resize(rgb, GRID, resampling.BOX))
    return lambda: cells().numpy().astype(np.int16)


class CutDetector:
    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._change = self._contrast = 0.0

    def is_cut(self, cells: np.ndarray, seconds: float) -> bool:
        """Takes each frame's thumbnail in order, and the seconds since the previous frame."""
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
            self._change > max(MIN_CHANGE, MIN_CHANGE_RATIO * before)
            and palette > MIN_PALETTE_CHANGE
        )
